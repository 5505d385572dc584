"""Usage: serve.py MODEL.onnx ROWS.csv

Scores plain CSV with a model from `shardc export`, and prints each row's outputs. It needs
onnxruntime and xxhash, but nothing of shardc: copy it into your server.
"""

import csv
import json
import math
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import xxhash

Spec = dict[str, Any]
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "?", "-"}


def without_zero_fraction(text: str) -> str:
    return re.sub(r"^([-+]?[0-9]+)\.0+$", r"\1", text)


def hash_id(namespace: str, text: str) -> int:
    seed = xxhash.xxh3_64_intdigest(namespace.encode())
    return int.from_bytes(xxhash.xxh3_64_digest(text.encode(), seed), "big", signed=True)


def value_of(spec: Spec, column: int, place: int, text: str) -> float:
    if "hash_namespaces" in spec:
        return hash_id(spec["hash_namespaces"][column], without_zero_fraction(text))
    if "positive" in spec:
        return without_zero_fraction(text) in map(without_zero_fraction, spec["positive"])
    is_integer = spec["dtype"] == "int64"
    value: float
    if text.lower() in MISSING:
        value = int(spec["missing"]) if is_integer else spec["missing"]
    else:
        value = int(without_zero_fraction(text)) if is_integer else float(text)
    if "clip" in spec:
        value = min(max(value, spec["clip"][0]), spec["clip"][1])
    if spec.get("transform") == "log1p":
        value = math.log1p(value)
    if spec.get("transform") == "standardize":
        scales = spec["statistics"]
        is_by_column = [scale["column"] for scale in scales] == spec["columns"]
        fitted = scales[column if is_by_column else place % len(scales)]
        value = (value - fitted["mean"]) / fitted["deviation"] if fitted["deviation"] else 0
    # An id from 2**63 on keeps its bits.
    return (int(value) + 2**63) % 2**64 - 2**63 if is_integer else value


def values_of(spec: Spec, row: dict[str, str]) -> list[float]:
    values: list[float] = []
    for column, name in enumerate(spec["columns"]):
        texts = [row[name].strip(" \t")]
        if "split" in spec:
            pieces = (piece.strip(" \t") for piece in texts[0].split(spec["split"]))
            texts = [piece for piece in pieces if piece][-spec.get("max_length", 0) :]
        for text in texts:
            values.append(value_of(spec, column, len(values), text))
        if "pad" in spec:
            values += [spec["pad"]] * (spec["max_length"] - len(texts))
    return values


def inputs_of(features: Spec, rows: list[dict[str, str]]) -> dict[str, Any]:
    inputs = {}
    for spec in features["inputs"]:
        lists = [values_of(spec, row) for row in rows]
        flat = np.array([value for values in lists for value in values], spec["dtype"])
        inputs[spec["name"]] = flat.reshape(spec["shape"])
        if "lengths" in spec:
            width = math.prod(spec["shape"][1:])
            inputs[spec["lengths"]] = np.array([len(values) // width for values in lists], "int64")
    return inputs


def main(model: str, rows_file: str) -> None:
    features = json.loads(Path(model).with_suffix(".features.json").read_text(encoding="utf-8"))
    for vector in features["hash"]["test_vectors"]:
        assert hash_id(vector["namespace"], vector["text"]) == int(vector["id"])
    with Path(rows_file).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    session = onnxruntime.InferenceSession(model)
    inputs = inputs_of(features, rows)
    outputs = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
    table = np.hstack(
        [
            output.reshape(len(rows), -1)
            if spec["shape"][:1] == [-1]
            else np.tile(output.ravel(), (len(rows), 1))
            for spec, output in zip(features["outputs"], outputs, strict=True)
        ]
    )
    np.savetxt(sys.stdout, table, fmt="%.9g", delimiter=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
