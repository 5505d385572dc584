"""Writes model.onnx: will this user, who has seen these items, buy this one at this price?"""

from pathlib import Path

import torch
from torch import Tensor, nn

WIDTH = 8
HISTORY = 4


class Shop(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The job makes both tables hashed, so only their width matters here.
        self.users = nn.Embedding(2, WIDTH)
        self.items = nn.Embedding(2, WIDTH)
        self.head = nn.Sequential(nn.Linear(3 * WIDTH + 1, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, user: Tensor, item: Tensor, seen: Tensor, price: Tensor) -> Tensor:
        offered = self.items(item)
        taste = self.users(user) + self.items(seen).sum(dim=1)
        return self.head(torch.cat([taste, offered, taste * offered, price], dim=1))


def main() -> None:
    torch.manual_seed(1)
    ids = torch.zeros(2, dtype=torch.int64)
    inputs = {
        "user": ids,
        "item": ids.clone(),
        "seen": torch.zeros(2, HISTORY, dtype=torch.int64),
        "price": torch.zeros(2, 1),
    }
    torch.onnx.export(
        Shop(),
        tuple(inputs.values()),
        Path(__file__).with_name("model.onnx"),
        input_names=list(inputs),
        output_names=["logit"],
        dynamic_axes={name: {0: "batch"} for name in [*inputs, "logit"]},
        dynamo=False,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
    )


if __name__ == "__main__":
    main()
