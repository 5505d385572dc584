"""Builds a job file from keywords."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from shardc.command import CLUSTER_FLAGS, DEVICE_FLAGS
from shardc.errors import Error, suggest

Section = dict[str, Any]

JOB_FILE = "job.toml"
SECTION_KEYS = {
    "model": ("frozen", "fresh", "weights"),
    "optimizer": ("clip_global_norm", "schedule"),
    "data": (
        *("format", "columns", "separator", "quote", "escape", "decimal", "first_index"),
        *("slot_order", "shard", "on_bad_row", "max_bad_fraction"),
    ),
    "train": (
        *("batch", "epochs", "seed", "shuffle", "shuffle_window", "shuffle_lanes", "drop_last"),
        *("eval_every", "early_stop"),
    ),
    "eval": ("group_by",),
    "comm": ("push_dtype", "pull_dtype", "bucket_mb", "tls"),
}
SECTION_ORDER = (
    *("model", "loss", "optimizer", "tables", "data", "train", "eval", "retrieval", "comm"),
    "stage",
)
LOSS_KEYS = ("output", "reduction", "sample_weight")
WHOLE_SECTIONS = ("tables", "retrieval", "stage")
JOB_KEYS = (*(key for keys in SECTION_KEYS.values() for key in keys), *LOSS_KEYS, *WHOLE_SECTIONS)
RUN_FLAGS = (
    *CLUSTER_FLAGS,
    *DEVICE_FLAGS,
    *("steps", "checkpoint_every", "keep_checkpoints", "resume", "init_from", "max_restarts"),
    *("new_features", "timeout", "startup_timeout", "transport", "trust_network", "no_token"),
    *("server_endpoints", "trainer_endpoints", "trace", "metrics_endpoint"),
)
# Each derives an input from the one that it names.
DERIVING_KEYS = ("offsets_of", "negatives_of", "log_probability_of")
ENTRY_KEYS = frozenset(
    (
        *("columns", "split", "max_length", "pad", "pad_side", "hash", "namespace"),
        *("positive", "missing", "clip", "transform"),
    )
)


def plain(value: Any) -> Any:
    """Returns a copy in TOML's types, without the keys whose value is None."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def job_of(keywords: Mapping[str, Any]) -> Section:
    given = plain(keywords)
    if isinstance(given.get("weights"), str):
        given["weights"] = str(Path(given["weights"]).absolute())
    if isinstance(given.get("tls"), dict):
        given["tls"] = {key: str(Path(str(path)).absolute()) for key, path in given["tls"].items()}
    job = {
        name: {key: given[key] for key in keys if key in given}
        for name, keys in SECTION_KEYS.items()
    }
    return job | {name: given[name] for name in WHOLE_SECTIONS if name in given}


@dataclass
class Entries:
    """The entries of [data.inputs], by name."""

    # Names that parameters and outputs have.
    taken: set[str]
    by_name: dict[str, Section] = field(default_factory=dict)
    # Inputs that were given as a column's name, which makes one number for each example.
    scalars: set[str] = field(default_factory=set)
    # The negatives that are sampled for each example.
    negatives: int = 0

    def add(self, name: str, given: Any) -> Any:
        """Returns the entry's name, or a dict or a list of names where `given` nests entries."""
        if isinstance(given, dict) and not {"columns", *DERIVING_KEYS} & given.keys():
            if given and given.keys() <= ENTRY_KEYS:
                return self.add(name, given | {"columns": name.rpartition(".")[2]})
            return {key: self.add(f"{name}.{key}", item) for key, item in given.items()}
        if isinstance(given, list) and any(isinstance(item, dict | list) for item in given):
            return [self.add(f"{name}.{index}", item) for index, item in enumerate(given)]
        entry = dict(given) if isinstance(given, dict) else {"columns": given}
        while name in self.by_name or name in self.taken:
            name += "_"
        if "columns" in entry:
            if not isinstance(entry["columns"], list):
                self.scalars.add(name)
                entry["columns"] = [entry["columns"]]
            entry["columns"] = [str(column) for column in entry["columns"]]
            if not entry["columns"]:
                raise Error("inputs", f"'{name}' has no columns", "name one or more, or remove it")
        if not isinstance(length := entry.get("max_length", 1), int) or length < 1:
            raise Error("inputs", f"'{name}' has the `max_length` {length!r}", "give 1 or more")
        for key in DERIVING_KEYS:
            if not isinstance(of := entry.get(key, ""), str):
                raise Error("inputs", f"'{name}' has the `{key}` {of!r}", "give an input's name")
        self.by_name[name] = entry
        return name

    def sampled_from(self, name: str) -> str | None:
        """Returns the input that a sampled input goes with."""
        entry = self.by_name[name]
        source = entry.get("negatives_of", entry.get("log_probability_of"))
        if source is not None and (source not in self.by_name or source == name):
            cause = f"'{name}' goes with '{source}', which is no other input"
            raise Error("inputs", cause, suggest(source, self.by_name))
        if source is not None and not self.negatives:
            fix = "give retrieval={'items': items, 'key': 'item', 'negatives': {'count': 64}}"
            raise Error("inputs", f"'{name}' is filled by sampling, but nothing is sampled", fix)
        return None if source is None else str(source)

    def is_hashed(self, name: str) -> bool:
        return bool(self.by_name[self.by_name[name].get("negatives_of", name)].get("hash"))

    def columns(self, names: Any = None) -> list[str]:
        entries = [self.by_name[name] for name in (self.by_name if names is None else names)]
        return [column for entry in entries for column in entry.get("columns", [])]


def write_job(job: Section, path: Path) -> None:
    sections = {name: job[name] for name in SECTION_ORDER if job.get(name)}
    if len(sections.get("loss", ())) == 1:
        sections["loss"] = sections["loss"][0]
    try:
        text = tomli_w.dumps(sections)
    except TypeError as error:
        raise Error(
            "keywords", f"a job cannot hold one of the values: {error}", "give numbers and texts"
        ) from error
    path.write_text(text, encoding="utf-8")


def without_folder(text: str, folder: Path) -> str:
    """Names a temporary job's lines by their section, and its data files by their keyword."""

    def section_at(match: re.Match[str]) -> str:
        lines = (folder / match[1]).read_text(encoding="utf-8").splitlines()[: int(match[2] or 0)]
        headers = [line for line in lines if line.startswith("[")]
        keys = [line.partition(" =")[0] for line in lines if line[:1].isalpha()]
        return (headers or keys or ["the job"])[-1]

    prefix = re.escape(f"{folder}/")
    text = re.sub(prefix + r"(\w+\.toml)(?::(\d+))?", section_at, text)
    text = re.sub(prefix + r"(?:model/[^:\n]*|\w+)\.onnx\b", "the module", text)
    text = re.sub(prefix + r"(main|startup)\.(?:pdmodel|json)\b", r"the \1 program", text)
    text = re.sub(prefix + r"weights\b[^:\s]*", "Paddle's scope", text)
    return re.sub(prefix + r"(?:first_rows/)?(\w+)\.(?:arrow|parquet)", r"\1", text)
