"""Writes model.onnx with PyTorch's exporter, and each parameter's first values as NAME.f32."""

import argparse
from pathlib import Path

import torch

from tools.benchmark.torch_models import make_model
from tools.benchmark.torch_training import batch_of
from tools.benchmark.workloads import TABLE_BOUND, Workload, parse_task

EXAMPLES = 3  # The exporter would take a batch of 1 for a constant.


def export(workload: Workload, folder: Path) -> None:
    torch.manual_seed(1)
    model = make_model(workload)
    for name in workload.tables:
        torch.nn.init.uniform_(model.get_parameter(f"{name}.weight"), -TABLE_BOUND, TABLE_BOUND)
    for name, parameter in model.named_parameters():
        parameter.detach().numpy().tofile(folder / f"{name}.f32")
    columns = len(workload.id_columns) + len(workload.dense_columns) + 1
    arguments = batch_of(workload, torch.ones(EXAMPLES, columns))[:-1]
    torch.onnx.export(
        model,
        arguments,
        folder / "model.onnx",
        input_names=list(workload.inputs)[:-1],
        dynamic_shapes=[{0: torch.export.Dim.DYNAMIC} for _ in arguments],
        dynamo=True,
        verbose=False,
        optimize=False,  # Which keeps every weight as it is.
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each is named for its workload")
    for folder in parser.parse_args().folders:
        export(parse_task(folder.name).workload, folder)


if __name__ == "__main__":
    main()
