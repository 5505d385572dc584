"""PyTorch's side of the proof: one batch's outputs, gradients and running statistics."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from shardc.capture.feeds import Batch
from shardc.capture.graphs import Capture
from shardc.capture.model import Result
from shardc.capture.places import running_users_code
from shardc.capture.stillness import HeldStill
from shardc.capture.watcher import Watcher
from shardc.pytorch import functional, torch


class TouchedRows:
    """Stands in for a table that is too large to copy, or whose rows the module does not have."""

    def __init__(self, table: torch.Tensor, has_values: bool) -> None:
        self._table, self._known = table, len(table) if has_values else 0
        self.rows: dict[int, torch.Tensor] = {}

    def __call__(self, ids: torch.Tensor, padding: int | None) -> torch.Tensor:
        # An empty list of rows cannot be stacked, so row 0 comes last in any case.
        return torch.stack([self._row(each, padding) for each in [*ids.tolist(), 0]])

    def _row(self, index: int, padding: int | None) -> torch.Tensor:
        if index not in self.rows:
            generator = torch.Generator().manual_seed(index)
            row = torch.randn(self._table.shape[1:], generator=generator) * 0.1 * (index != padding)
            own = self._table[index].detach().clone() if 0 <= index < self._known else row
            self.rows[index] = own.requires_grad_(self._table.requires_grad)
        return self.rows[index]

    def values(self) -> torch.Tensor:
        return torch.stack([*self.rows.values()]).detach()

    def gradient(self) -> torch.Tensor:
        return torch.stack([_gradient_of(row) for row in self.rows.values()])


def _gradient_of(weight: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(weight) if weight.grad is None else weight.grad.to_dense()


@dataclass
class Step:
    """What one batch gives, in PyTorch or in shardc."""

    outputs: dict[str, torch.Tensor] = field(default_factory=dict)
    gradients: dict[str, torch.Tensor] = field(default_factory=dict)
    statistics: dict[str, torch.Tensor] = field(default_factory=dict)


class Reference:
    """Without a loss function, `scored` outputs get a squared error against random targets."""

    def __init__(
        self,
        captured: Capture,
        batch: Batch,
        scored: Collection[str],
        touched: Mapping[str, bool],
        noise_seed: int | None = None,
    ) -> None:
        self._captured, self._batch, self._scored = captured, batch, scored
        model = captured.model
        self._weights = model.weights()
        self._statistics = [name for name in model.statistics() if name in self._weights]
        self.tables = {
            name: TouchedRows(self._weights[name], known) for name, known in touched.items()
        }
        if noise_seed is not None:
            self._disturb(torch.Generator().manual_seed(noise_seed))
        self._watcher = Watcher(model, self._weights, batch, self.tables)
        self.targets: dict[str, torch.Tensor] = {}
        self.step = Step()
        cause = "the module or its loss fails on the first rows"
        with running_users_code(cause, "check those rows against what it expects"):
            self._run()
        self.has_id_out_of_range = self._watcher.has_id_out_of_range

    def _disturb(self, generator: torch.Generator) -> None:
        """Moves each weight by a few roundings."""
        for name in self._captured.file.read & self._weights.keys() - self.tables.keys():
            weight = self._weights[name]
            moved = weight.detach() * (1 + 1e-6 * torch.randn(weight.shape, generator=generator))
            self._weights[name] = moved.requires_grad_(weight.requires_grad)

    def _forward(self, training: bool) -> Result:
        model = self._captured.model
        with (
            HeldStill(lambda: self._watcher.last_name, self._captured.numbers_draws),
            self._watcher,
        ):
            model.set_mode(training)
            tensors = {name: tensor.clone() for name, tensor in self._batch.tensors.items()}
            return model.forward(self._captured.call, tensors, with_loss=training)

    def _objective_of(self, result: Result) -> torch.Tensor:
        if result.objective is not None:
            return result.objective
        generator, terms = torch.Generator().manual_seed(0), []
        for name in self._scored:
            output = result.outputs[name]
            if self._captured.survey.scorable[name]:
                self.targets[name] = torch.randn(output.shape, generator=generator)
                output = functional.mse_loss(output, self.targets[name])
            terms.append(output.sum())
        return torch.stack(terms).sum()

    def _run(self) -> None:
        model, survey = self._captured.model, self._captured.survey
        with model.installed(self._weights):
            outputs = self._forward(training=False).outputs
            self.step.outputs = {name: outputs[name].detach().double() for name in survey.predicted}
        with model.installed(self._weights):
            objective = self._objective_of(self._forward(training=True))
            rows = [row for table in self.tables.values() for row in table.rows.values()]
            objective.backward(
                inputs=[each for each in (*self._weights.values(), *rows) if each.requires_grad]
            )
        for name, weight in self._weights.items():
            if name in self.tables and self.tables[name].rows:
                self.step.gradients[name] = self.tables[name].gradient()
            elif weight.requires_grad and (
                weight.grad is not None or name in self._captured.file.read
            ):
                self.step.gradients[name] = _gradient_of(weight)
        self.step.statistics = {name: self._weights[name] for name in self._statistics}
