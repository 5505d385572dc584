"""Writes model.onnx, an untrained DeepFM, beside this script. Needs torch and onnx."""

from pathlib import Path

import torch
from torch import nn

ID_COLUMNS = 6
DENSE_COLUMNS = 3
ROWS = 12_000  # shardc takes a hashed id modulo this.
WIDTH = 4
HIDDEN = 32


class DeepFM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Embedding(ROWS, 1)
        self.factors = nn.Embedding(ROWS, WIDTH)
        self.deep = nn.Sequential(
            nn.Linear(ID_COLUMNS * WIDTH + DENSE_COLUMNS, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, 1),
        )
        nn.init.normal_(self.linear.weight, std=0.01)
        nn.init.normal_(self.factors.weight, std=0.01)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        factors = self.factors(ids)
        total = factors.sum(1)
        pairs = 0.5 * (total * total - (factors * factors).sum(1)).sum(1, keepdim=True)
        deep = self.deep(torch.cat([factors.flatten(1), dense], dim=1))
        logit: torch.Tensor = self.linear(ids).sum(1) + pairs + deep
        return logit


def main() -> None:
    torch.manual_seed(1)
    example = (torch.zeros(2, ID_COLUMNS, dtype=torch.int64), torch.zeros(2, DENSE_COLUMNS))
    torch.onnx.export(
        DeepFM(),
        example,
        Path(__file__).with_name("model.onnx"),
        input_names=["ids", "dense"],
        output_names=["logit"],
        dynamic_axes={name: {0: "batch"} for name in ("ids", "dense", "logit")},
        # These three keep every parameter as it is, under its own name.
        dynamo=False,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
    )


if __name__ == "__main__":
    main()
