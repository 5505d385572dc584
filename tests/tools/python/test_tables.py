"""Tables that stay in the run."""

import resource

import numpy as np
import pytest
import torch
from support import IDS, INPUTS, Net, arguments, fit, frame, refusal, trained_by_pytorch
from torch import nn

import shardc

pytestmark = pytest.mark.filterwarnings("ignore::shardc.ShardcWarning")


def assert_rows_predict(run, module, rows, vectors):
    """The module's dense layers and the run's rows give the run's predictions."""
    module.table = nn.Embedding.from_pretrained(torch.tensor(vectors))
    given = arguments(frame()) | {"ids": torch.arange(2 * len(rows)).reshape(2, -1).T}
    np.testing.assert_allclose(run.predict(rows), module(**given).detach(), atol=1e-5)


def test_a_hashed_table_is_reachable_by_the_values_that_it_hashes():
    rows = frame().assign(user=lambda f: "u" + f.user.astype(str), item=lambda f: f.item * 1.0)
    module = Net(table=nn.Embedding(2, 3))
    before = module.table.weight.clone()
    with pytest.warns(shardc.ShardcWarning, match="cannot hold the trained rows of 'table.weight'"):
        run = fit(
            module,
            rows,
            inputs=INPUTS | {"ids": {"columns": ["user", "item"], "hash": True}},
            tables={"table.weight": {"kind": "hashed"}},
            servers=3,
        )
    assert torch.equal(module.table.weight, before)
    assert not run.rows("table.weight", ["unseen"], namespace="user").any()
    vectors = [run.rows("table.weight", rows[name], namespace=name) for name in ("user", "item")]
    assert_rows_predict(run, module, rows, np.concatenate(vectors))


def test_bytes_and_booleans_are_hashed_as_in_training():
    rows = frame().assign(
        user=lambda f: [bytes([120 + each * 9]) for each in f.user], item=lambda f: f.item > 5
    )
    module = Net(table=nn.Embedding(1000, 3))
    run = fit(module, rows, inputs=INPUTS | {"ids": {"columns": ["user", "item"], "hash": True}})
    vectors = [run.rows("table.weight", rows[name], namespace=name) for name in ("user", "item")]
    assert_rows_predict(run, module, rows, np.concatenate(vectors))


def test_hashed_ids_in_a_fixed_table_come_back_into_the_module():
    rows = frame().assign(user=lambda f: "u" + f.user.astype(str))
    module = Net(table=nn.Embedding(50, 3))
    run = fit(module, rows, inputs=INPUTS | {"ids": {"columns": ["user", "item"], "hash": True}})
    np.testing.assert_array_equal(run.rows("table.weight", range(50)), module.table.weight.detach())
    vectors = [run.rows("table.weight", rows[name], namespace=name) for name in ("user", "item")]
    assert_rows_predict(run, module, rows, np.concatenate(vectors))


def test_a_meta_table_is_never_allocated_here():
    count = 40_000_000
    rows = frame().assign(user=lambda f: count - 1 - f.user)
    fit(Net())
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    module = Net(table=nn.Embedding(count, 3, padding_idx=0, device="meta"))
    run = fit(module, rows, servers=2)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < count * 12 / 1024 / 4
    assert module.table.weight.is_meta
    assert run.rows("table.weight", range(100, 1100)).std() == pytest.approx(1, abs=0.05)
    vectors = run.rows("table.weight", [*rows.user, *rows.item])
    vectors[len(rows) :][rows.item == 0] = 0
    assert_rows_predict(run, module, rows, vectors)
    with pytest.raises(shardc.Error, match=f"has no row {count}"):
        run.rows("table.weight", [count])


def test_a_table_that_the_job_enlarges_starts_from_the_modules_rows():
    module = Net()
    expected = trained_by_pytorch(module)
    run = fit(module, tables={"table.weight": {"rows": 1000}})
    np.testing.assert_allclose(
        run.rows("table.weight", range(IDS)), expected.table.weight.detach(), atol=1e-5
    )
    torch.testing.assert_close(module.top.weight, expected.top.weight)


def test_a_large_table_of_the_module_trains_and_comes_back():
    module = Net(table=nn.Embedding(2_000_000, 3, padding_idx=1))
    module.table.weight.data[1] = 0.5
    expected = trained_by_pytorch(module)
    fit(module)
    torch.testing.assert_close(module.state_dict(), expected.state_dict())


def test_only_lookups_may_read_what_is_on_the_meta_device():
    module = Net(lambda net, x: x * net.table.weight[0, 0], nn.Embedding(IDS, 3, device="meta"))
    with pytest.raises(shardc.Error, match=r"'table\.weight' is on the meta device, but more"):
        fit(module)
    with pytest.raises(shardc.Error, match="only an embedding table may be"):
        fit(Net().to("meta"))


def test_an_unknown_table_is_refused():
    error = refusal(Net(), tables={"tabel.weight": {"kind": "hashed"}})
    assert error.fix == "did you mean 'table.weight'?"
