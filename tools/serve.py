"""Usage: serve.py MODEL.onnx ROWS.csv [DELTA.safetensors...]

Scores plain CSV with a model from `shardc export`, and prints each row's outputs. It needs
onnxruntime and xxhash, but nothing of shardc: copy it into your server.

Deltas from `shardc export --since` are applied first, in order, which also needs onnx. A server
that keeps the weights itself needs only `apply_delta`.
"""

import ast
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
Tensors = dict[str, Any]
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-"}
BOOLEANS = {"true": 1, "false": 0}
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def without_zero_fraction(text: str) -> str:
    return re.sub(r"^([-+]?[0-9]+)\.0+$", r"\1", text)


def hash_id(namespace: str, text: str) -> int:
    seed = xxhash.xxh3_64_intdigest(namespace.encode())
    return int.from_bytes(xxhash.xxh3_64_digest(text.encode(), seed), "big", signed=True)


def value_of(spec: Spec, column: int, place: int, text: str) -> float:
    readings = spec.get("readings", ["by_entry"])
    reading = readings[place % len(readings)]
    if reading == "unread":
        return 0
    if reading == "by_entry" and "hash_namespaces" in spec:
        if "max_length" not in spec and is_pad(spec, text):
            return int(spec["pad"])
        return hash_id(spec["hash_namespaces"][column], without_zero_fraction(text))
    if "positive" in spec:
        if without_zero_fraction(text) in map(without_zero_fraction, spec["positive"]):
            return 1
        return text.lower() in MISSING and spec.get("missing", 0) != 0
    is_integer = spec["dtype"] == "int64"
    value: float
    if text.lower() in MISSING:
        value = int(spec["missing"]) if is_integer else spec["missing"]
    elif text.lower() in BOOLEANS:
        value = BOOLEANS[text.lower()]
    else:
        value = int(without_zero_fraction(text)) if is_integer else float(text)
    if reading == "by_entry":
        value = transformed(spec, column, place, value)
    # An id from 2**63 on keeps its bits.
    return (int(value) + 2**63) % 2**64 - 2**63 if is_integer else value


def transformed(spec: Spec, column: int, place: int, value: float) -> float:
    if "clip" in spec:
        value = min(max(value, spec["clip"][0]), spec["clip"][1])
    if spec.get("transform") == "log1p":
        value = math.log1p(value)
    if spec.get("transform") == "standardize":
        scales = spec["statistics"]
        is_by_column = [scale["column"] for scale in scales] == spec["columns"]
        fitted = scales[column if is_by_column else place % len(scales)]
        value = (value - fitted["mean"]) / fitted["deviation"] if fitted["deviation"] else 0
    return value


def is_pad(spec: Spec, text: str) -> bool:
    if not spec.get("knows_pad"):
        return False
    if "hash_namespaces" in spec:
        return without_zero_fraction(text) == str(int(spec["pad"]))
    return re.fullmatch(NUMBER, text) is not None and float(text) == spec["pad"]


def unquoted(text: str) -> str:
    if not re.fullmatch(QUOTED, text):
        return re.sub(r"^(-?[0-9]+)\.$", r"\1", text)
    value: str = ast.literal_eval(text.replace("\\/", "/") if text[0] == '"' else text)
    # Joins JSON's pairs of surrogates.
    return value.encode("utf-16", "surrogatepass").decode("utf-16").strip()


def printed_list(cell: str, split: str) -> list[str] | None:
    """The values of a list as Python, NumPy, JSON or Spark print it; None for other text."""
    cell = re.sub(rf"np\.\w+\(({QUOTED}|[^)]*)\)", r"\1", cell)
    cell = re.sub(r"(?s)^(?:array|list|tensor)\((\[.*\])[^]]*\)$", r"\1", cell)
    bare = re.sub(QUOTED, "", cell)
    if bare[:1] + bare[-1:] not in ("[]", "()", "{}") or re.match(r"[^[]*]", bare[1:-1]):
        return None
    inside, gap = cell[1:-1], re.escape(split or ",")
    found = re.findall(
        rf"{QUOTED}|(?:(?!{gap})[^\s,[\]])+", re.sub(rf"({QUOTED})|{gap}", r"\1 ", inside)
    )
    if all(
        re.fullmatch(f"{QUOTED}|{NUMBER}", x) or x.lower() in MISSING | BOOLEANS.keys()
        for x in found
    ):
        if cell[0] == "(" and len(found) == 1 and not inside.endswith(","):
            return None
    else:
        found = re.findall(rf"\s*({QUOTED}|[^,]+)", inside)
        is_cut_at_commas = split[:1] in ("", ",")
        if not is_cut_at_commas and len(found) == 1:
            found = inside.split(split)
        if cell[0] == "(" or (not is_cut_at_commas and len(found) == 1):
            return None
    return [unquoted(value.strip(" []")) for value in found]


def pieces_of(spec: Spec, cell: str) -> list[str]:
    pieces = printed_list(cell, spec.get("split", "")) if spec.get("printed_lists") else None
    if pieces is None and "split" in spec:
        pieces = [piece.strip(" \t") for piece in cell.split(spec["split"])]
    if pieces is None and "max_length" not in spec:
        return [cell]
    if pieces is None and cell:
        raise ValueError(f"{cell!r} is no list")
    pieces = [piece for piece in pieces or [] if piece]
    end = 0 if spec.get("pad_side") == "left" else -1
    while pieces and is_pad(spec, pieces[end]):
        pieces.pop(end)
    return pieces[-spec.get("max_length", 0) :]


def values_of(spec: Spec, row: dict[str, str]) -> list[float]:
    values: list[float] = []
    for column, name in enumerate(spec["columns"]):
        texts = pieces_of(spec, row[name].strip(" \t"))
        padding = (
            [int(spec["pad"]) if spec["dtype"] == "int64" else spec["pad"]] if "pad" in spec else []
        )
        padding *= spec.get("max_length", 1) - len(texts)
        is_left = spec.get("pad_side") == "left"
        values += padding if is_left else []
        for text in texts:
            values.append(value_of(spec, column, len(values), text))
        values += [] if is_left else padding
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


def read_delta(file: str | Path) -> tuple[Tensors, Spec]:
    """Returns a delta's tensors, and what its metadata says of them."""
    content = Path(file).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    about = json.loads(header.pop("__metadata__", {}).get("shardc.delta", "{}"))
    if about.get("version") != 1:
        raise ValueError(f"{file} is no delta of version 1: write one with `shardc export --since`")
    tensors = {}
    for name, entry in header.items():
        dtype, offset = {"F32": "<f4", "U64": "<u8"}[entry["dtype"]], entry["data_offsets"][0]
        flat = np.frombuffer(content, dtype, math.prod(entry["shape"]), start + offset)
        tensors[name] = flat.reshape(entry["shape"])
    return tensors, about


def checksum(tensor: Any) -> str:
    return str(xxhash.xxh3_64_hexdigest(np.ravel(tensor).view(np.uint8).data))


def apply_delta(weights: Tensors, file: str | Path) -> Tensors:
    """Returns the later export's tensors, given the earlier one's, which stay as they are.

    `weights` may leave out the tables that are not served. Any other weights are refused.
    """
    result, about = read_delta(file)
    for name, tensor in weights.items():
        if checksum(tensor) != about["base"].get(name):
            raise ValueError(
                f"{file} does not start from these weights, since '{name}' differs: apply each "
                "delta once and in order, or take a full export"
            )
    for table in about["tables"]:
        ids, rows, removed = (result.pop(f"{table}.{part}") for part in ("ids", "rows", "removed"))
        old_rows = weights.get(table, weights.get(f"{table}.rows"))
        if old_rows is None and {table, f"{table}.rows"} & about["base"].keys():
            continue
        if old_rows is not None and old_rows.ndim and old_rows.shape[1:] == rows.shape[1:]:
            old_ids = weights.get(f"{table}.ids", np.arange(len(old_rows))).astype(np.uint64)
            stays = ~np.isin(old_ids, np.concatenate([ids, removed]))
            places = np.searchsorted(old_ids[stays], ids)
            ids = np.insert(old_ids[stays], places, ids)
            rows = np.insert(old_rows[stays], places, rows, axis=0)
        is_fixed = table in about["result"]
        result |= {table: rows} if is_fixed else {f"{table}.ids": ids, f"{table}.rows": rows}
    if any(checksum(tensor) != about["result"][name] for name, tensor in result.items()):
        raise ValueError(f"{file} is damaged: copy or export it again")
    return result


def search_nodes(keys: str, count: int, ids: str, found: str) -> list[Any]:
    """A binary search for the last of `count` ascending unsigned keys that is not above each id."""
    import onnx

    nodes: list[Any] = []

    def add(op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{found}/{len(nodes)}"
        nodes.append(onnx.helper.make_node(op, inputs, [output], **attributes))
        return output

    zero, last = add("Constant", value_int=0), add("Constant", value_int=count - 1)
    position, is_id_high = add("Mul", ids, zero), add("Less", ids, zero)
    for bit in reversed(range(count.bit_length())):
        ahead = add("Add", position, add("Constant", value_int=1 << bit))
        probe = add("Where", add("Less", last, ahead), last, ahead)
        key = add("Gather", keys, probe)
        signs_differ = add("Xor", is_id_high, add("Less", key, zero))
        position = add("Where", add("Xor", add("Less", ids, key), signs_differ), position, probe)
    nodes[-1].output[0] = found
    return nodes


def resize_lookups(graph: Any, old: Tensors, new: Tensors) -> None:
    """Changes the nodes that depend on the number of a table's rows."""
    import onnx

    makers = {node.output[0]: node for node in graph.node}
    searches = {}
    for node in graph.node:
        first = makers.get(node.input[0]) if node.input else None
        # A hashed table's lookup compares each id with the key that its search has found.
        if node.op_type == "Equal" and first and first.op_type == "Gather":
            keys, found = first.input
            if keys in old and old[keys].dtype == np.int64:
                searches[found] = search_nodes(keys, len(new[keys]), node.input[1], found)
        # A fixed table's lookup refuses a negative id by sending it past the last row.
        if node.op_type == "Gather" and node.input[0] in old:
            table, guard = node.input[0], makers.get(node.input[1])
            end = makers.get(guard.input[1]) if guard and guard.op_type == "Where" else None
            if end and end.op_type == "Constant":
                value = end.attribute[0].t
                if onnx.numpy_helper.to_array(value).tolist() == len(old[table]):
                    value.CopyFrom(onnx.numpy_helper.from_array(np.array(len(new[table]))))
    nodes = [each for node in graph.node for each in searches.get(node.output[0], [node])]
    needed, kept = {port.name for port in graph.output}, []
    for node in reversed(nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            kept.append(node)
    del graph.node[:]
    graph.node.extend(reversed(kept))


def updated_session(model_file: str, deltas: tuple[str, ...]) -> Any:
    import onnx

    model = onnx.load(model_file)
    weights = old = {
        each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer
    }
    for delta in deltas:
        if not read_delta(delta)[1]["same_model"]:
            raise ValueError(f"more than weights has changed in {delta}: export the .onnx again")
        weights = apply_delta(weights, delta)
    weights = {name: weights[name].astype(old[name].dtype, copy=False) for name in old}
    resize_lookups(model.graph, old, weights)
    # The weights go to the runtime beside the model, which could hold only 2 GiB of them.
    for each in model.graph.initializer:
        each.ClearField("raw_data")
        each.dims[:] = weights[each.name].shape
        each.data_location = onnx.TensorProto.EXTERNAL
        each.external_data.add(key="location", value="memory")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensor) for tensor in weights.values()]
    options = onnxruntime.SessionOptions()
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def main(model: str, rows_file: str, *deltas: str) -> None:
    features = json.loads(Path(model).with_suffix(".features.json").read_text(encoding="utf-8"))
    if features["version"] > 2:
        raise ValueError("features.json is of a newer version than this script")
    for vector in features["hash"]["test_vectors"]:
        assert hash_id(vector["namespace"], vector["text"]) == int(vector["id"])
    with Path(rows_file).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    session = updated_session(model, deltas) if deltas else onnxruntime.InferenceSession(model)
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
