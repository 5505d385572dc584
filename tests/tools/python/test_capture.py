"""What only Python can see in a module trains as in PyTorch, or is refused by name."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import (
    IDS,
    INPUTS,
    Net,
    arguments,
    assert_predicts_as_pytorch,
    assert_same_state,
    assert_trains_as_pytorch,
    fit,
    frame,
    refusal,
    trained_by_pytorch,
)
from torch import nn
from torch.nn import functional

import shardc


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, strength):
        ctx.strength = strength
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -ctx.strength * gradient, None


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return (4 * x).round() / 4

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, gradient):
        return gradient


class ClipGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient.clamp(-10, 10)


reverse = Reverse.apply


def test_a_frozen_table_stays_as_it_is():
    vectors = torch.randn(IDS, 3)
    module = Net(table=nn.Embedding.from_pretrained(vectors.clone()))
    assert_trains_as_pytorch(module)
    assert torch.equal(module.table.weight, vectors)


def test_no_gradient_flows_through_no_grad_detach_or_data():
    class Teacher(Net):
        def forward(self, ids, dense):
            with torch.no_grad():
                hint = self.hints(ids).sum(1) + self.table(ids).sum((1, 2))[:, None]
            return super().forward(ids, dense) + hint

    module = Teacher(lambda net, x: x * x.detach() + x.data, hints=nn.Embedding(IDS, 1))
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module), module)


@pytest.mark.parametrize("row", [0.0, 0.5])
def test_the_padding_row_is_read_as_it_is_and_never_trained(row):
    module = Net(table=nn.Embedding(IDS, 3, padding_idx=5))
    module.table.weight.data[5] = row
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module, servers=2), module)
    assert module.table.weight[5].tolist() == [row] * 3


def test_a_backward_that_scales_the_gradient_is_followed():
    module = Net(lambda net, x: reverse(x, 0.5) + reverse(x * x, 2.0) + RoundThrough.apply(x))
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module), module)


@pytest.mark.parametrize("is_training", [True, False])
def test_each_mode_takes_its_own_branch_whichever_the_module_was_left_in(is_training):
    module = Net(lambda net, x: net.norm(x) * (2 if net.training else 0.5), norm=nn.BatchNorm1d(6))
    run = assert_trains_as_pytorch(module.train(is_training), trainers=3, servers=2)
    assert module.training == module.norm.training == is_training
    assert_predicts_as_pytorch(run, module)


def test_a_module_left_in_evaluation_mode_keeps_its_dropout():
    with_dropout, left = (Net(lambda net, x: net.drop(x), drop=nn.Dropout(0.5)) for _ in range(2))
    without = Net()
    fit(with_dropout), fit(without)
    assert_predicts_as_pytorch(fit(left.eval()), left)
    assert_same_state(left, with_dropout, tolerance=0)
    assert not torch.allclose(left.top.weight, without.top.weight, atol=1e-2)


def test_a_layer_that_was_put_in_evaluation_mode_stays_there():
    module = Net(lambda net, x: net.norm(x), norm=nn.BatchNorm1d(6).eval())
    with pytest.warns(shardc.ShardcWarning, match="'norm' will train in evaluation mode"):
        assert_trains_as_pytorch(module)


def test_batch_norm_in_its_other_forms():
    module = Net(
        lambda net, x: net.bare(x) + net.bare(x * x) + net.fresh(x.reshape(-1, 2, 3)).flatten(1),
        bare=nn.BatchNorm1d(6, affine=False, momentum=0.3),
        fresh=nn.BatchNorm1d(2, track_running_stats=False),
    )
    assert_trains_as_pytorch(module)


def test_a_sigmoid_that_only_serving_has_is_scored_as_a_probability():
    class Served(Net):
        def forward(self, ids, dense):
            logit = super().forward(ids, dense)
            return logit if self.training else logit.sigmoid()

    module, rows = Served(), frame(seed=1)
    run = assert_trains_as_pytorch(module, test=rows)
    assert_predicts_as_pytorch(run, module)
    chances = module(**arguments(rows))[:, 0]
    expected = functional.binary_cross_entropy(chances, torch.tensor(rows.click.values).float())
    assert run.metrics["test"]["loss"] == pytest.approx(expected.item(), abs=1e-5)


def test_tied_weights_and_buffers_come_back():
    module = Net(lambda net, x: net.b(net.a(x)) * net.gain, a=nn.Linear(6, 6), b=nn.Linear(6, 6))
    module.b.weight = module.a.weight
    module.register_buffer("gain", torch.tensor([0.5]).expand(6))
    assert_trains_as_pytorch(module)
    assert module.b.weight is module.a.weight


def test_dropout_inside_attention_and_recurrent_layers_passes_the_proof():
    def middle(net, x):
        x = net.encoder(net.gru(x.reshape(-1, 3, 2))[0])
        rate = 0.2 * net.training
        return functional.scaled_dot_product_attention(x, x, x, dropout_p=rate).flatten(1)

    module = Net(
        middle,
        gru=nn.GRU(2, 2, num_layers=2, dropout=0.3, batch_first=True),
        encoder=nn.TransformerEncoderLayer(2, 1, 4, batch_first=True),
    )
    assert_predicts_as_pytorch(fit(module), module)


def test_len_of_the_batch_is_the_size_of_each_batch():
    def middle(net, x):
        own = x.reshape(len(x), 2, 3).squeeze(1)[torch.arange(len(x)), x[:, 0].gt(0).long()]
        return own.repeat(1, 2) + x / len(x)

    assert_trains_as_pytorch(Net(middle), rows=frame(90), trainers=2)


@pytest.mark.parametrize(
    ("middle", "cause"),
    [
        (lambda net, x: x * (2 if x.shape[0] > 40 else 1), "depends on the size of the batch"),
        (lambda net, x: x * (2 if len(x) % 2 == 0 else 1), "depends on the size of the batch"),
        (lambda net, x: torch.stack([x[row] for row in range(len(x))]), "a Python number"),
        (lambda net, x: x + 1e-9 / int(x.size(0)), "a Python number"),
    ],
)
def test_a_batch_size_that_would_be_frozen_is_refused_at_its_line(middle, cause):
    error = refusal(Net(middle))
    assert cause in error.cause
    assert "test_capture.py:" in error.place


def test_a_last_batch_of_one_row_leaves_the_running_variance_alone():
    full, longer = (
        Net(lambda net, x: net.norm(x) if len(x) > 1 else x, norm=nn.BatchNorm1d(6))
        for _ in range(2)
    )
    with pytest.warns(shardc.ShardcWarning, match="a batch of one row will take the same branch"):
        fit(full, frame(97)[:96]), fit(longer, frame(97))
    torch.testing.assert_close(longer.norm.running_var, full.norm.running_var)


def test_a_padding_row_that_a_tied_layer_trains_is_read_as_trained():
    module = Net(
        lambda net, x: (x[:, :3] @ net.table.weight.T)[:, :6], nn.Embedding(IDS, 3, padding_idx=0)
    )
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module), module)
    assert module.table.weight[0].all()


def test_attention_over_no_keys_gives_zeros():
    class Attending(Net):
        def forward(self, ids, dense):
            rows, is_real = self.table(ids)[:, None], (ids > 6)[:, None, None]
            found = functional.scaled_dot_product_attention(rows, rows, rows, is_real)
            later = functional.scaled_dot_product_attention(rows, rows, found, is_causal=True)
            return super().forward(ids, dense) + later.flatten(1).sum(1, keepdim=True)

    module = Attending()
    assert_predicts_as_pytorch(assert_trains_as_pytorch(module), module)


def test_an_encoder_takes_a_causal_mask_that_it_is_not_told_about():
    layer = nn.TransformerEncoderLayer(2, 1, 4, dropout=0, batch_first=True)
    module = Net(
        lambda net, x: (
            x + net.encoder(x.reshape(-1, 3, 2), torch.ones(3, 3).triu(1) > 0).flatten(1)
        ),
        encoder=nn.TransformerEncoder(layer, 1, enable_nested_tensor=False),
    )
    assert_predicts_as_pytorch(fit(module), module)


def test_fit_works_under_no_grad_and_in_threads():
    expected, modules = trained_by_pytorch(Net()), [Net(), Net()]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(torch.no_grad()(fit), modules))
    for module in modules:
        assert_same_state(module, expected)


def test_a_constant_mask_may_select():
    def pairs(net, x):
        products = x[:, :4, None] * x[:, None, 2:]
        return torch.masked_select(products, net.upper).view(-1, 6)

    module = Net(pairs)
    module.register_buffer("upper", torch.ones(4, 4).triu(1).bool())
    assert_trains_as_pytorch(module)


def count_steps(net, x):
    net.steps = getattr(net, "steps", 0) + 1
    return x * min(net.steps / 1000, 1)


def keep_average(net, x):
    net.average.mul_(0.9).add_(0.1 * x.detach().mean())
    return x


def hook(net, x):
    x.register_hook(lambda gradient: gradient.clamp(-10, 10))
    return x


def clamp_weight(net, x):
    net.top.weight.data.clamp_(0)
    return x


def clamp_unseen(net, x):
    x = x * 2
    with torch.no_grad():
        x.clamp_(-9, 9)
    return x


@pytest.mark.parametrize(
    ("middle", "named"),
    [
        (lambda net, x: ClipGradient.apply(x), "ClipGradient"),
        (lambda net, x: functional.dropout(x, 0.5), "dropout in evaluation mode"),
        (lambda net, x: x * random.uniform(1, 2), "`random`"),
        (lambda net, x: x * np.random.rand(), "NumPy"),
        (lambda net, x: x * net.draws.uniform(1, 2), "NumPy"),
        (count_steps, "'steps'"),
        (lambda net, x: net.counts.update(n=net.counts["n"] + 1) or x, "counts['n']"),
        (lambda net, x: x * net.plain.add_(1), "'plain'"),
        (lambda net, x: x + functional.relu(net.top.bias.detach(), inplace=True), "'top.bias'"),
        (keep_average, "'average'"),
        (hook, "register_hook"),
        (clamp_weight, "'top.weight'"),
        (clamp_unseen, "no_grad"),
    ],
)
def test_what_an_export_would_lose_is_refused_by_name(middle, named):
    module = Net(middle, draws=np.random.default_rng(0), counts={"n": 0}, plain=torch.zeros(()))
    module.register_buffer("average", torch.zeros(()))
    assert named in refusal(module).cause
    assert not hasattr(module, "steps")
    assert module.counts["n"] == module.plain == 0


def test_parameters_that_only_share_memory_are_refused():
    module = Net(lambda net, x: net.b(net.a(x)), a=nn.Linear(6, 6), b=nn.Linear(6, 6))
    module.b.weight.data = module.a.weight.data
    assert "'a.weight' and 'b.weight'" in refusal(module).cause


def test_weights_outside_the_module_are_never_left_untrained_in_silence():
    assert "parameter of its own" in refusal(Net(), loss=nn.Bilinear(1, 1, 1)).cause
    outside = nn.Linear(6, 6)
    with pytest.warns(shardc.ShardcWarning, match="not among the module's parameters"):
        fit(Net(lambda net, x: outside(x)))
    assert outside.weight.grad is None


def test_an_input_that_only_training_reads_is_not_needed_to_predict():
    class Privileged(Net):
        def forward(self, ids, dense, hint):
            return super().forward(ids, dense) + (hint if self.training else 0)

    module = Privileged()
    run = fit(module, inputs=INPUTS | {"hint": ["buy"]})
    assert len(run.predict(frame().drop(columns="buy"))) == len(frame())


@pytest.mark.parametrize("option", ["max_norm", "scale_grad_by_freq"])
def test_options_of_a_lookup_that_we_lack_are_refused_at_their_line(option):
    error = refusal(Net(table=nn.Embedding(IDS, 3, **{option: True})))
    assert f"'table.weight' has `{option}`" in error.cause
    assert "support.py:" in error.place


def test_hooks_on_parameters_and_layers_are_refused():
    module = Net()
    handle = module.top.bias.register_hook(lambda gradient: -gradient)
    assert "'top.bias' has a gradient hook" in refusal(module).cause
    handle.remove()
    module.low.register_full_backward_hook(lambda *_: None)
    assert "'low' has a backward hook" in refusal(module).cause


def test_a_branch_on_values_and_an_op_that_we_lack_name_their_line():
    branching = refusal(Net(lambda net, x: x if x.sum() > 0 else -x))
    assert "depends on a tensor's values" in branching.cause
    assert "test_capture.py:" in branching.place

    class Curved(Net):
        def forward(self, ids, dense):
            return torch.atan(super().forward(ids, dense))

    lacking = refusal(Curved())
    assert "Atan" in lacking.cause
    assert "test_capture.py:" in lacking.place


def test_the_proof_refuses_outputs_that_differ():
    error = refusal(Net(lambda net, x: x * (2 if torch.compiler.is_exporting() else 1)))
    assert "the output 'output' differs from PyTorch's" in error.cause


def test_the_proof_names_the_parameter_whose_gradient_differs():
    error = refusal(Net(lambda net, x: x.detach() if torch.compiler.is_exporting() else x))
    assert "the gradient of 'low.bias' differs" in error.cause
    assert "shardc gives it none" in error.cause


def test_the_proof_misses_no_dropout():
    def middle(net, x):
        return functional.dropout(x, 0.1, net.training and not torch.compiler.is_exporting())

    assert "the gradient of" in refusal(Net(middle)).cause
