"""Runs clang-tidy on all cores, skipping each source that has passed with the same inputs.

The inputs are clang-tidy's version and settings, the compile command, and the content of every
file that the source includes. Paths do not count, so all clones share one cache.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / ".clang-tidy"
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={CONFIG}", "--extra-arg=-Wno-error"]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Source:
    path: Path
    command: str
    reads: frozenset[Path]  # Empty if it could not be preprocessed.


@functools.cache
def resolved(path: str) -> Path:
    return Path(path).resolve()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def scan(entries: list[dict[str, str]]) -> list[Source]:
    """Asks clang itself what each source includes, since it may differ from what GCC does."""
    if not entries:
        return []
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(entries, database)
        database.flush()
        command = ["clang-scan-deps-22", "-format=experimental-full", "-j", str(CORES)]
        command.append(f"-compilation-database={database.name}")
        # It goes on past a source that it cannot preprocess, which clang-tidy will then report.
        scanned = subprocess.run(command, capture_output=True, text=True, check=False)
    if not scanned.stdout:
        sys.exit(f"error: {command[0]} failed:\n{scanned.stderr}")
    reads = {
        resolved(job["input-file"]): frozenset(map(resolved, job["file-deps"]))
        for unit in json.loads(scanned.stdout)["translation-units"]
        for job in unit["commands"]
    }
    paths = [resolved(entry["file"]) for entry in entries]
    return [
        Source(path, entry["command"], reads.get(path, frozenset()))
        for path, entry in zip(paths, entries, strict=True)
    ]


def sources_covering(files: set[Path], build: Path) -> list[Source]:
    """The sources among `files`, and one more for each file that none of those includes."""
    entries = json.loads((build / "compile_commands.json").read_text())
    chosen = scan([entry for entry in entries if resolved(entry["file"]) in files])
    headers = not_covered(files, chosen)
    if headers:
        ours = [entry for entry in entries if "_proto.dir" not in entry["command"]]
        for source in sorted(scan(ours), key=lambda source: len(source.reads)):
            if headers & source.reads:
                chosen.append(source)
                headers -= source.reads
    return chosen


def not_covered(files: set[Path], sources: list[Source]) -> set[Path]:
    return files.difference(*({source.path, *source.reads} for source in sources))


def cache_key(source: Source, build: Path, version: str) -> str:
    def portable(text: str) -> str:
        return text.replace(f"{build}/", "BUILD/").replace(str(ROOT), "ROOT")

    flags = [flag for flag in source.command.split() if flag != "-Werror"]
    # A batch only lists the sources that it includes, by paths that differ between clones.
    reads = (path for path in source.reads if path.parent.name != "Unity")
    contents = sorted(portable(f"{path} {digest(path)}") for path in reads)
    inputs = [version, digest(CONFIG), *map(portable, TIDY + flags), *contents]
    return hashlib.sha256("\n".join(inputs).encode()).hexdigest()


def lint(source: Source, build: Path, stamp: Path) -> bool:
    start = time.time()
    result = subprocess.run(
        [*TIDY, "-p", build, source.path], capture_output=True, text=True, check=False
    )
    passed = result.returncode == 0
    report = f"{time.time() - start:5.1f} s  {source.path.relative_to(ROOT)}\n"
    if not passed:
        report += result.stdout or result.stderr
    for link in build.glob("layers/*/*"):
        report = report.replace(f"{link}/", f"{link.name}/")
    print(report.replace(f"{ROOT}/", ""), end="", flush=True)
    if passed and source.reads and is_unchanged(source):
        stamp.touch()
    return passed


def is_unchanged(source: Source) -> bool:
    """Whether what was linted is still what the key was made from."""
    ours = [CONFIG, *(path for path in source.reads if path.is_relative_to(ROOT))]
    return all(path.exists() and digest(path) == digest.__wrapped__(path) for path in ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=resolved, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are recorded")
    parser.add_argument("files", type=resolved, nargs="+")
    arguments = parser.parse_args()
    build, cache, files = arguments.build, arguments.cache, set(arguments.files)

    sources = sources_covering(files, build)
    orphans = sorted(not_covered(files, sources))
    for path in orphans:
        print(f"{os.path.relpath(path, ROOT)}: error: no target compiles or includes this file")

    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    stamps = {source: cache / cache_key(source, build, version) for source in sources}
    pending = [source for source in sources if not stamps[source].exists()]
    # The slowest go first, so that no core idles at the end.
    pending.sort(key=lambda source: len(source.reads), reverse=True)
    with ThreadPoolExecutor(CORES) as pool:
        passes = list(pool.map(lambda source: lint(source, build, stamps[source]), pending))
    print(
        f"{len(pending)} linted, {passes.count(False)} with findings; "
        f"{len(sources) - len(pending)} unchanged since they passed"
    )
    return 0 if all(passes) and not orphans else 1


if __name__ == "__main__":
    sys.exit(main())
