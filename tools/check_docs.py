"""Usage: check_docs.py BUILD_FOLDER

Runs the `sh` blocks of the README and the manual, and checks the links between pages. A page's
blocks run in order, in a copy of samples/shop that also shows the source root's folders. A block
that needs a cluster, a GPU, another package or a build of its own is marked `sh no-run`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)")
SECONDS_FOR_A_PAGE = 300


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for name, anchor in LINK.findall(page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"a link leads nowhere: {name}#{anchor}")
    return broken


def failed_commands(page: Path, build: Path) -> list[str]:
    script = "".join(BLOCK.findall(page.read_text()))
    if not script:
        return []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "samples/shop", folder, dirs_exist_ok=True)
        for name, target in [("build", build), *((n, ROOT / n) for n in ("samples", "tests"))]:
            (Path(folder) / name).symlink_to(target)
        result = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", script],
            cwd=folder,
            env={**os.environ, "PATH": f"{build / 'bin'}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            timeout=SECONDS_FOR_A_PAGE,
            check=False,
        )
    return [f"a command failed:\n{result.stderr[-1000:]}"] if result.returncode else []


def main(build: str) -> int:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("samples/**/*.md")]
    problems = [
        f"{page.relative_to(ROOT)}: {problem}"
        for page in pages
        for problem in broken_links(page) + failed_commands(page, Path(build).resolve())
    ]
    print("\n".join(problems) or f"{len(pages)} pages checked")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
