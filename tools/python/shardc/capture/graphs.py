"""Captures a module's evaluation graph, its training graph, and its loss function."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from shardc.capture.feeds import Call, batch_of, names_in
from shardc.capture.model import Model
from shardc.capture.onnx_file import OnnxFile, name_inputs, part_of, take_rows_from
from shardc.capture.survey import Survey, survey_of
from shardc.capture.tracing import Trace, to_onnx, trace
from shardc.errors import Error, quoted, warn


@dataclass
class Capture:
    model: Model
    call: Call
    survey: Survey
    file: OnnxFile

    @property
    def numbers_draws(self) -> bool:
        """Whether shardc can number a draw's elements, as it cannot if the data decide how many."""
        return not self.file.selects and not any(feed.is_flat for feed in self.call.feeds)


class _Joiner:
    def __init__(self, model: Model, call: Call, outputs: Collection[str]) -> None:
        self.model, self.call = model, call
        self.feeds = [feed.name for feed in call.feeds]
        self.inputs = [*self.feeds, *model.weights()]
        self.reserved = {*self.inputs, *outputs}
        if clashes := set(self.inputs).intersection(outputs):
            cause = f"forward returns {quoted(clashes)}, which also names an input or a parameter"
            raise Error("module", cause, "return it under another key")

    def convert(self, traced: Trace) -> tuple[Any, dict[str, Any]]:
        exported = to_onnx(traced)
        name_inputs(exported.graph, self.inputs, self.reserved)
        labels = set(names_in(self.call.label))
        by_row = [
            feed.name
            for feed in self.call.feeds
            if not (feed.is_flat or feed.has_last_offset or feed.name in labels)
        ]
        if by_row:
            take_rows_from(exported.graph, by_row[0], labels)
        return exported, dict(zip(traced.outputs, exported.graph.output, strict=False))

    def with_loss(self, name: str, exported: Any, outputs: dict[str, Any]) -> Any:
        """Metrics need one prediction and one label."""
        graph = exported.graph
        results = {"loss:objective": graph.output[-1]}
        if len(outputs) == 1 and isinstance(self.call.label, str):
            results["loss:prediction"] = graph.output[0]
            results["loss:label"] = graph.input[self.feeds.index(self.call.label)]
        return part_of(graph, name, self.feeds, results)


def capture(model: Model, call: Call, rows: int) -> Capture:
    """Traces on a made-up batch of `rows` rows."""
    batch = batch_of(call.feeds, rows)
    survey = survey_of(model, call, batch)
    kept = model.kept_in_evaluation
    if pinned := [name for name in kept if name.rpartition(".")[0] not in kept]:
        warn(f"{quoted(pinned)} will train in evaluation mode, as left; module.train() undoes that")
    if survey.strays:
        warn(
            f"tensors of the shapes {survey.strays[:4]} require a gradient, but stay as they are, "
            "because they are not among the module's parameters"
        )
    training = trace(model, call, batch, survey.scalings, training=True, with_loss=True)
    evaluation = trace(model, call, batch, {}, training=False, with_loss=survey.scores_evaluation)
    for place in sorted(training.lone_row_branches | evaluation.lone_row_branches):
        warn(
            f"{place}: a batch of one row will take the same branch as any other; "
            "drop_last=True trains on none"
        )
    joiner = _Joiner(model, call, {*training.outputs, *evaluation.outputs})
    exported, outputs = joiner.convert(evaluation)
    is_one_graph = training.is_like(evaluation)
    trained, trained_outputs = (exported, outputs) if is_one_graph else joiner.convert(training)

    features = set(names_in((call.positional, call.named)))
    predicted = {name: outputs[name] for name in survey.predicted}
    forward = part_of(exported.graph, "forward", features, predicted or outputs)

    others = []
    if model.loss is not None:
        scored = (exported, outputs) if survey.scores_evaluation else (trained, trained_outputs)
        others.append(joiner.with_loss("loss", *scored))
        if not is_one_graph:
            others.append(joiner.with_loss("training", trained, trained_outputs))
    elif not is_one_graph:
        others.append(part_of(trained.graph, "training", features, trained_outputs))
    return Capture(model, call, survey, OnnxFile(exported, forward, others))
