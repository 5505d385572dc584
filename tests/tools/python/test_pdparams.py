"""A .pdparams file is a plain pickle, so these tests need no Paddle."""

import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import Net, fit

import shardc
from shardc.command import run_command


def test_it_holds_what_safetensors_holds(tmp_path):
    run = fit(Net())
    for name in ("w.pdparams", "w.safetensors"):
        run.export(tmp_path / name)
    loaded = pickle.loads((tmp_path / "w.pdparams").read_bytes())
    expected = load_file(tmp_path / "w.safetensors")
    assert loaded.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(loaded[name], values, strict=True)
    with pytest.raises(shardc.Error, match="only whole parameters"):
        run.export(tmp_path / "delta.pdparams", since=run)


def test_a_hashed_table_is_refused_unless_it_is_left_out(tmp_path):
    with pytest.warns(shardc.ShardcWarning):
        run = fit(Net(), tables={"table.weight": {"kind": "hashed"}})
    file = tmp_path / "w.pdparams"
    with pytest.raises(shardc.Error, match="is a hashed table"):
        run.export(file)
    run_command("export", run.folder, "-o", file, "--parameter=top.bias")
    assert list(pickle.loads(file.read_bytes())) == ["top.bias"]
