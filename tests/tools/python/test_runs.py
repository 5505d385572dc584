"""What can be done with a run, a saved job and an exported model."""

import gc
import json
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
import torch
from support import (
    BATCH,
    INPUTS,
    Net,
    arguments,
    assert_same_state,
    fit,
    frame,
    sgd,
    trained_by_pytorch,
)
from torch import nn

import shardc
from shardc.command import executable


def command(*arguments, cwd=None):
    return subprocess.run(
        [executable(), *arguments], cwd=cwd, check=True, capture_output=True
    ).stdout


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    module = Net(lambda net, x: net.drop(x), drop=nn.Dropout(0.2))
    folder = tmp_path_factory.mktemp("runs") / "run1"
    sets = {"valid": frame(seed=1), "test": frame(seed=2)}
    return module, fit(module, epochs=3, trainers=2, servers=2, out=folder, **sets)


def test_the_export_is_served_with_the_numbers_of_predict(trained, tmp_path):
    run, rows = trained[1], frame(seed=3)
    run.export(tmp_path / "served.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "served.onnx")
    (served,) = session.run(None, {name: each.numpy() for name, each in arguments(rows).items()})
    np.testing.assert_allclose(served, run.predict(rows), atol=1e-6)
    with pytest.raises(shardc.Error, match="exists"):
        run.export(tmp_path / "served.onnx")


def test_predict_keeps_columns_and_the_index_as_they_are(trained):
    rows = frame(seed=3).assign(note="=1+1", when=np.datetime64("2020-01-02"))[::-2]
    found = trained[1].predict(rows, keep=["note", "when", "user"])
    assert found.drop(columns="output").equals(rows[["note", "when", "user"]])


def test_metrics_history_and_plot(trained):
    run = trained[1]
    assert run.metrics["steps"] == 18
    assert run.evaluate(frame(seed=2)) == pytest.approx(run.metrics["test"])
    assert run.history.dropna(subset="valid.auc").step.tolist() == [6, 12, 18]
    axes = {each.get_title(): each for each in run.plot()}
    assert {"loss", "auc"} <= axes.keys()
    assert axes["auc"].lines[0].get_ydata()[-1] == run.metrics["valid"]["auc"]


def test_explain_is_a_table(trained):
    explanation = trained[1].explain()
    table = explanation.parameters.set_index("name").loc["table.weight"]
    assert (table.kind, table["held by"]) == ("table", "servers 0-1")
    assert explanation.processes.process.tolist() == [
        "trainer 0",
        "trainer 1",
        "server 0",
        "server 1",
    ]
    assert explanation.recommended in explanation.modes["mode"].tolist()
    assert "<td>table.weight</td>" in explanation._repr_html_()


def test_weights_load_into_a_new_module_whole_or_not_at_all(trained):
    module, run = trained
    shardc.load_weights(fresh := Net(), run.folder)
    assert_same_state(fresh, module, tolerance=0)
    other, same = Net(), Net()
    other.top, same.top = nn.Linear(6, 2), None
    before = other.low.weight.clone()
    with pytest.raises(shardc.Error, match=r"'top\.weight' has the shape \[1, 6\] in the run"):
        shardc.load_weights(other, run)
    with pytest.raises(shardc.Error, match="and the module does not"):
        shardc.load_weights(same, run)
    assert torch.equal(other.low.weight, before)


def test_a_folder_with_a_checkpoint_is_not_overwritten(trained):
    with pytest.raises(shardc.Error, match="already holds a checkpoint"):
        fit(Net(), out=trained[1].folder)


def test_a_run_resumes_in_mid_epoch_with_the_same_bits(tmp_path):
    whole, part = (Net(lambda net, x: net.norm(x), norm=nn.BatchNorm1d(6)) for _ in range(2))
    keywords = {"optimizer": {"rule": "adagrad"}, "shuffle": True, "epochs": 2}
    fit(whole, **keywords)
    fit(part, out=tmp_path, steps=4, **keywords)
    fit(part, out=tmp_path, resume=True, **keywords)
    assert_same_state(part, whole, tolerance=0)


def test_a_run_without_a_folder_cleans_up_and_shows_progress(capsys):
    state = torch.get_rng_state() if (module := Net()) else None
    run = fit(module, progress=True)
    assert torch.equal(state, torch.get_rng_state())
    assert "100%" in capsys.readouterr().err
    folder = run.folder
    assert folder.exists()
    del run
    gc.collect()
    assert not folder.exists()


def test_a_saved_job_moves_and_trains_without_python(tmp_path):
    module = Net(lambda net, x: net.norm(x), nn.Embedding(100_000, 3), norm=nn.BatchNorm1d(6))
    expected = trained_by_pytorch(module)
    keywords = {"inputs": INPUTS, "label": "click", "optimizer": sgd(module)}
    shardc.save_job(module, frame(), tmp_path / "job", batch=BATCH, shuffle=False, **keywords)
    with pytest.raises(shardc.Error, match="not empty"):
        shardc.save_job(module, frame(), tmp_path / "job", **keywords)
    with pytest.raises(shardc.Error, match="belongs to a run"):
        shardc.save_job(module, frame(), tmp_path / "other", trainers=2, **keywords)
    moved = shutil.move(tmp_path / "job", tmp_path / "moved")
    assert "norm.weight" in shardc.explain(moved, servers=2).parameters["name"].tolist()
    command("run", "job.toml", "--trainers=2", "--servers=2", "--out=run", cwd=moved)
    shardc.load_weights(module, moved / "run")
    module.norm.num_batches_tracked = expected.norm.num_batches_tracked
    assert_same_state(module, expected)


def test_an_exported_model_holds_what_other_exports_lose(tmp_path):
    class Bags(nn.Module):
        def __init__(self):
            super().__init__()
            self.bag, self.top = nn.EmbeddingBag(5, 2, mode="sum"), nn.Linear(2, 1)
            self.top.bias.requires_grad = False

        def forward(self, ids, offsets, weights):
            return self.top(self.bag(ids, offsets, weights))

    example = (torch.tensor([1, 4, 2]), torch.tensor([0, 2]), torch.tensor([1.0, 2.0, 3.0]))
    shardc.export_model(module := Bags(), example, tmp_path / "model.onnx")
    assert [each.name for each in tmp_path.iterdir()] == ["model.onnx"]
    with pytest.raises(shardc.Error, match="exists"):
        shardc.export_model(module, example, tmp_path / "model.onnx")
    (tmp_path / "job.toml").write_text(
        'model.file = "model.onnx"\nloss.kind = "mse"\noptimizer.rule = "sgd"\n[data.inputs]\n'
        'ids = { columns = "a", split = "|" }\nweights = { columns = "b", split = "|" }\n'
        'offsets.offsets_of = "ids"\nlabel.columns = "y"\n'
    )
    found = json.loads(command("explain", tmp_path / "job.toml", "--json"))["parameters"]
    assert [each["name"] for each in found if each["update"] == "frozen"] == ["top.bias"]
    feeds = {
        name: each.numpy()
        for name, each in zip(("ids", "offsets", "weights"), example, strict=True)
    }
    (served,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feeds)
    np.testing.assert_allclose(served, module(*example).detach(), atol=1e-6)
