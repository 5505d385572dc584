"""Writes a folder for each model, with what ONNX Runtime and PyTorch make of its rows.

Usage: PYTHONPATH=$SHARDC_TEST_DATA/zoo make_cases.py [MODEL...]

MODEL/job.toml trains on MODEL/rows.csv. MODEL/*.onnx are the recipe's exports with a dropout of 0,
and expected.safetensors has the weights that PyTorch trains them to. predictions.json has ONNX
Runtime's outputs for those files, and for those beside export_zoo.py, which defines most models.
"""

import json
import logging
import math
import sys
import warnings
from pathlib import Path

import export_zoo
import more_models
import onnx
import onnxruntime
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

HERE, ZOO = Path(__file__).parent, Path(export_zoo.__file__).parent
MODELS = export_zoo.MODELS | more_models.MODELS
# The last batch is short, and leaves one of three trainers without an example.
ROWS, BATCH, EPOCHS, RATE = 18, 8, 2, 0.1
# In place of the rows of offsets that end with the total.
CLOSED = "closed"
WITH_DROPOUT = {"dcn_v2": "script_train", "attention": "dynamo_train"}


def without_dropout(model):
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
    return model


def make_columns(make_inputs):
    """Each input's rows. Those of a flat list differ in length, and one is empty."""
    inputs = make_inputs(ROWS, export_zoo.LENGTH)
    if "offsets" not in inputs:
        return {name: list(rows) for name, rows in inputs.items()}
    lengths = [(row * 3 + 2) % 4 + 1 if row != 5 else 0 for row in range(ROWS)]
    inputs = make_inputs(2 * ROWS, export_zoo.LENGTH)
    return {
        name: [] if name == "offsets" else list(flat[: sum(lengths)].split(lengths))
        for name, flat in inputs.items()
    }


def batch_of(columns, rows):
    if "offsets" not in columns:
        return {name: torch.stack(values[rows]) for name, values in columns.items()}
    lengths = torch.tensor([len(ids) for ids in columns["ids"][rows]])
    bounds = functional.pad(lengths.cumsum(0), (1, 0))
    offsets = bounds if columns["offsets"] == CLOSED else bounds[:-1]
    return {
        name: offsets if name == "offsets" else torch.cat(values[rows])
        for name, values in columns.items()
    }


def batches():
    return [slice(start, start + BATCH) for start in range(0, ROWS, BATCH)]


def first_output(model, inputs):
    result = model(*inputs.values())
    return result[0] if isinstance(result, tuple) else result


def write_rows(folder, columns, labels):
    """Gives the entries of [data.inputs]."""
    cells, entries = {}, []
    for name, rows in (columns | labels).items():
        if name == "offsets":
            entries.append('offsets = { offsets_of = "ids" }')
        elif "offsets" in columns and name in columns:
            cells[name] = ["|".join(f"{x:.9g}" for x in row.tolist()) for row in rows]
            entries.append(f'{name} = {{ columns = ["{name}"], split = "|" }}')
        else:
            own = {
                f"{name}{index}": [f"{row.flatten()[index].item():.9g}" for row in rows]
                for index in range(rows[0].numel())
            }
            cells |= own
            entries.append(f"{name} = {{ columns = {json.dumps(list(own))} }}")
    lines = [cells, *zip(*cells.values(), strict=True)]
    (folder / "rows.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    return entries


def write_job(folder, model, output, entries):
    kind = {"loss": "model", "pooled": "mse"}.get(output, "bce_with_logits")
    sections = [
        '[model]\nfile = "model.onnx"',
        f'[loss]\nkind = "{kind}"\noutput = "{output}"',
        f'[optimizer]\nrule = "sgd"\nlr = {RATE}',
        *(
            f'[tables."{name}.weight"]\npadding_id = {module.padding_idx}'
            for name, module in model.named_modules()
            if isinstance(module, nn.Embedding) and module.padding_idx is not None
        ),
        '[data]\ntrain = ["rows.csv"]',
        "\n".join(["[data.inputs]", *entries]),
        f"[train]\nbatch = {BATCH}\nepochs = {EPOCHS}\nshuffle = false",
    ]
    (folder / "job.toml").write_text("\n\n".join(sections) + "\n")


def export(model, make_inputs, outputs, path, variant):
    inputs = make_inputs(export_zoo.BATCH, export_zoo.LENGTH)
    try:
        export_zoo.export(model, inputs, outputs, path, export_zoo.VARIANTS[variant][1])
    except Exception as error:  # Each exporter refuses some of these models.
        print(path, "not exported:", str(error.__cause__ or error)[:200])
        return
    # Stack traces would be most of the file. shardc reads only an embedding's recorded call.
    proto = onnx.load(path)
    for node in export_zoo.all_nodes(proto.graph.node):
        kept = [entry for entry in node.metadata_props if "aten.embedding.default](" in entry.value]
        del node.metadata_props[:]
        node.metadata_props.extend(kept)
        node.name = ""
    described = {tensor.name for tensor in proto.graph.initializer}
    kept = [info for info in proto.graph.value_info if info.name in described]
    del proto.graph.value_info[:]
    proto.graph.value_info.extend(kept)
    path.write_bytes(proto.SerializeToString())
    Path(f"{path}.data").unlink(missing_ok=True)


def rounded(number):
    """None where the export is at fault: TorchScript's maximum of an empty bag is -inf, not 0."""
    return float(f"{number:.8g}") if math.isfinite(number) else None


def predict(path, columns):
    """A row of numbers for each example, with dropout and batch norm in evaluation mode."""
    proto = onnx.load(path)
    for node in proto.graph.node:
        if node.op_type == "Dropout":
            del node.input[2:]
        if node.op_type == "BatchNormalization":
            del node.output[1:]
            for attribute in node.attribute:
                if attribute.name == "training_mode":
                    attribute.i = 0
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its optimizer crashes on the loop that dynamo writes for a bag.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    lines = []
    for rows in batches():
        inputs = batch_of(columns, rows)
        count = len(range(ROWS)[rows])
        results = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        # A loss is one number for the batch, which each of its rows shows.
        parts = [torch.tensor(x if x.ndim else [[x.item()]] * count) for x in results]
        lines += [[rounded(x) for x in row] for row in torch.cat(parts, 1).tolist()]
    return lines


def train(model, columns, output, labels):
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    criterion = (
        functional.mse_loss if output == "pooled" else functional.binary_cross_entropy_with_logits
    )
    for rows in batches() * EPOCHS:
        result = first_output(model, batch_of(columns, rows))
        optimizer.zero_grad()
        (criterion(result, torch.stack(labels["label"][rows])) if labels else result).backward()
        optimizer.step()
    return {name: weight.detach().contiguous() for name, weight in model.named_parameters()}


def make_case(name):
    factory, make_inputs, outputs = MODELS[name]
    folder = HERE / name
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    model = factory().train()
    start = {key: value.clone() for key, value in model.state_dict().items()}
    if name in WITH_DROPOUT:
        export(model, make_inputs, outputs, folder / "dropout.onnx", WITH_DROPOUT[name])
    without_dropout(model)
    columns = make_columns(make_inputs)
    if any(getattr(module, "include_last_offset", False) for module in model.modules()):
        columns["offsets"] = CLOSED
    shape = first_output(model, batch_of(columns, slice(None))).shape
    labels = {"label": list(torch.rand(shape).round())} if shape else {}
    write_job(folder, model, outputs[0], write_rows(folder, columns, labels))
    for exporter in ["script", "dynamo"]:
        model.load_state_dict(start)
        export(model, make_inputs, outputs, folder / f"{exporter}.onnx", f"{exporter}_train")

    predictions = {}
    for path in sorted([*folder.glob("*.onnx"), *ZOO.glob(f"{name}.*.onnx")]):
        try:
            predictions[path.name] = predict(path, columns)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            print(path, "not run:", str(error)[-200:])
    (folder / "predictions.json").write_text(json.dumps(predictions, separators=(",", ":")) + "\n")
    model.load_state_dict(start)
    save_file(train(model.train(), columns, outputs[0], labels), folder / "expected.safetensors")


def main():
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in sys.argv[1:] or MODELS:
        make_case(name)


if __name__ == "__main__":
    main()
