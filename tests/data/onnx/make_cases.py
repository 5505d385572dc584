"""Writes the ONNX test cases in this folder. Needs torch, onnx, onnxscript and onnxruntime.

Beside each NAME.onnx goes NAME.json, with inputs and the outputs that ONNX Runtime computes.
In the cases named across_*, an example's outputs depend on the rest of its batch.
"""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import torch
from torch import nn

FOLDER = Path(__file__).parent
BATCH = 3
END = 2**63 - 1

Arrays = dict[str, np.ndarray[Any, Any]]


def describe(arrays: Arrays) -> dict[str, Any]:
    # str() gives the fewest digits that read back as the same float32.
    return {
        name: {"shape": list(array.shape), "values": [json.loads(str(x)) for x in array.ravel()]}
        for name, array in arrays.items()
    }


def save(name: str, model: onnx.ModelProto, inputs: Arrays, *, external: bool = False) -> None:
    for node in model.graph.node:  # Stack traces, with this machine's paths.
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    path = FOLDER / f"{name}.onnx"
    data = FOLDER / f"{name}.onnx.data"
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location=data.name, size_threshold=64)
    onnx.checker.check_model(path)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, inputs), strict=True))
    case = {"inputs": describe(inputs), "outputs": describe(outputs)}
    path.with_suffix(".json").write_text(json.dumps(case, separators=(",", ":")) + "\n")


def written(name: str, opset: int, inputs: str, body: str, **weights: tuple[int, ...]) -> None:
    """A case in ONNX's text syntax. Each tensor whose name starts with out_ is an output."""
    random = np.random.default_rng(list(name.encode()))
    header = f'<ir_version: 8, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} {name} ({inputs}) => () {{ {body} }}")
    graph = model.graph
    for key, shape in weights.items():
        values = np.asarray(random.uniform(-1, 1, shape), np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(values, key))

    feeds: Arrays = {}
    for declared in graph.input:
        tensor = declared.type.tensor_type
        dims = [dim.dim_value or BATCH for dim in tensor.shape.dim]
        is_float = tensor.elem_type == onnx.TensorProto.FLOAT
        drawn = random.uniform(-2, 2, dims).round(2) if is_float else random.integers(-4, 4, dims)
        feeds[declared.name] = drawn.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))

    # The checker wants each output's rank, which only a run can tell for all of them.
    names = [each for node in graph.node for each in node.output if each.startswith("out_")]
    graph.output.extend(onnx.ValueInfoProto(name=each) for each in names)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for output, result in zip(graph.output, results, strict=True):
        output.type.CopyFrom(
            onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [None] * result.ndim)
        )
    save(name, model, feeds)


def ints(**constants: int | list[int]) -> str:
    """Constant nodes for integer scalars and lists."""
    return "".join(
        f"{name} = Constant <value_ints: ints = {value}> ()\n"
        if isinstance(value, list)
        else f"{name} = Constant <value_int = {value}> ()\n"
        for name, value in constants.items()
    )


def elementwise_cases() -> None:
    body = """
        out_add = Add (x, row)
        out_sub = Sub (column, x)
        out_mul = Mul (x, y)
        out_exp = Exp (x)
        out_div = Div (y, out_exp)
        out_neg = Neg (y)
        half = Constant <value_float = 0.5> ()
        positive = Add (out_exp, half)
        out_log = Log (positive)
        out_sqrt = Sqrt (positive)
        out_sigmoid = Sigmoid (x)
        out_tanh = Tanh (x)
        out_relu = Relu (x)
        out_identity = Identity (y)
        listed = Constant <value_floats = [1.0, -2.0, 4.0]> ()
        out_scaled = Mul (listed, y)
    """
    written("elementwise", 17, "float[N,2,3] x, float[N,1,3] y", body, row=(3,), column=(2, 1))

    body = (
        ints(three=3, minus_two=-2, zero=0)
        + """
        two = Constant <value = float[1,1] {2.0}> ()
        half = Constant <value_float = 0.5> ()
        positive = Exp (x)
        out_square = Pow (x, two)
        out_cube = Pow (x, three)
        out_inverse_square = Pow (positive, minus_two)
        out_ones = Pow (x, zero)
        out_root = Pow (positive, half)
        out_same = Cast <to = 1> (x)
        three_float = CastLike (three, x)
        out_tripled = Mul (x, three_float)
        almost_three = Constant <value_float = 2.9> ()
        truncated = Cast <to = 7> (almost_three)
        out_truncated = Pow (x, truncated)
    """
    )
    written("pow_and_cast", 21, "float[N,4] x", body)


def product_cases() -> None:
    body = """
        out_plain = Gemm (x, w, row)
        out_no_bias = Gemm <transB = 1> (x, wt)
        out_scaled = Gemm <alpha = 0.5, beta = -2.0, transB = 1> (x, wt, one)
        out_column_bias = Gemm (x, w, c)
        xt = Transpose (x)
        out_trans_a = Gemm <transA = 1> (xt, w)
        wtt = Transpose (wt)
        out_transposed = Gemm (x, wtt)
        product = Gemm <transA = 1, transB = 1> (w, wt_square)
        out_weights = Gemm <transB = 1> (x, product)
    """
    inputs = "float[N,4] x, float[N,1] c"
    written("gemm", 13, inputs, body, w=(4, 2), wt=(2, 4), wt_square=(4, 4), row=(2,), one=())

    body = (
        ints(second=[1])
        + """
        out_matrix = MatMul (x, w)
        out_stack = MatMul (s, w)
        out_vector_right = MatMul (x, v)
        out_stack_vector = MatMul (s, v)
        st = Transpose <perm = [0, 2, 1]> (s)
        out_vector_left = MatMul (v, st)
        out_gram = MatMul (s, st)
        out_outer = MatMul (st, s)
        out_matrix_left = MatMul (left, s)
        out_transposed_stack = MatMul (st, narrow)
        s4 = Unsqueeze (s, second)
        out_broadcast = MatMul (s4, heads)
        dot = MatMul (v, v)
        out_dot = Mul (x, dot)
    """
    )
    weights = {"w": (4, 5), "v": (4,), "left": (5, 2), "narrow": (2, 1), "heads": (2, 4, 1)}
    written("matmul", 17, "float[N,4] x, float[N,2,4] s", body, **weights)


def shape_cases() -> None:
    body = (
        ints(copy=[0, -1], rows=[-1, 2, 2], literal=[-1, 4], ends=[-1, 1], last=[-2])
        + """
        out_copy = Reshape (x, copy)
        out_rows = Reshape (x, rows)
        out_allowzero = Reshape <allowzero = 1> (x, literal)
        out_flatten = Flatten (x)
        out_flatten_last = Flatten <axis = -1> (x)
        out_flatten_rank = Flatten <axis = 4> (x)
        out_squeeze_all = Squeeze (x)
        out_squeeze = Squeeze (x, last)
        out_unsqueeze = Unsqueeze (x, ends)
        out_transpose = Transpose <perm = [0, 3, 1, 2]> (x)
    """
    )
    written("reshape", 17, "float[N,2,1,4] x", body)

    body = (
        ints(zero=0, first=[0], minus_one=[-1], two=[2], wide=[1, 1, 2])
        + """
        shape = Shape (x)
        batch = Gather (shape, zero)
        batch_list = Unsqueeze (batch, first)
        flat = Concat <axis = 0> (batch_list, minus_one)
        out_view = Reshape (x, flat)
        tail = Shape <start = -1> (x)
        halved = Div (tail, two)
        doubled = Mul (batch_list, two)
        grown = Add (halved, two)
        negated = Neg (two)
        same = Sub (halved, negated)
        three_axes = Concat <axis = 0> (doubled, halved, minus_one)
        out_arithmetic = Reshape (x, three_axes)
        leading = Slice (shape, first, two)
        rebuilt = Concat <axis = -1> (leading, same)
        out_expand = Expand (row, rebuilt)
        head = Shape <end = 1> (x)
        filled_shape = Concat <axis = 0> (head, grown)
        out_filled = ConstantOfShape <value = float[1] {1.5}> (filled_shape)
        out_widened = Expand (y, wide)
    """
    )
    written("shape_arithmetic", 21, "float[N,2,4] x, float[N,2,1] y", body, row=(4,))


def indexing_cases() -> None:
    constants = ints(zero=[0], one=[1], two=[2], last=[-1], back=[-2], end=[END], start=[-END - 1])
    body = (
        constants
        + ints(starts=[1, -4], ends=[100, -1], axes=[-2, 2], corner=[0, 1])
        + """
        out_tail = Slice (x, one, end, last)
        out_two_axes = Slice (x, starts, ends, axes)
        out_strided = Slice (x, start, end, two, two)
        out_reversed = Slice (x, last, start, last, last)
        out_backwards = Slice (x, end, zero, two, back)
        out_one = Slice (x, one, end, two, end)
        out_whole = Slice (x, zero, end)
        limits = Concat <axis = 0> (end, two)
        out_default_axes = Slice (x, corner, limits)
    """
    )
    written("slice", 13, "float[N,2,5] x", body)

    body = (
        ints(sizes=[1, 4])
        + """
        out_narrow, out_wide = Split <axis = -1> (x, sizes)
        out_first, out_second, out_short = Split <axis = 2, num_outputs = 3> (x)
        out_joined = Concat <axis = -1> (out_wide, out_short, out_narrow)
        out_stacked = Concat <axis = 1> (x, x)
        out_alone = Concat <axis = 1> (x)
    """
    )
    written("split_and_concat", 18, "float[N,2,5] x", body)

    body = (
        ints(last=-1, one=1, picks=[2, -3, 2])
        + """
        out_rows = Gather (table, ids)
        out_narrow_ids = Gather (table, small)
        out_elements = Gather (vector, ids)
        shifted = Add (ids, one)
        out_shifted = Gather (table, shifted)
        negated = Neg (ids)
        out_negated = Gather (table, negated)
        column = Gather <axis = 1> (ids, last)
        out_column = Gather (table, column)
        out_scalar = Gather <axis = -1> (x, one)
        out_picks = Gather <axis = 2> (x, picks)
        grid = Constant <value = int64[2,1] {1, 0}> ()
        out_grid = Gather <axis = 1> (x, grid)
        columns = Gather <axis = 1> (wide, small)
        out_columns = Transpose (columns)
        row = Gather (table, last)
        out_row = Add (out_column, row)
    """
    )
    inputs = "int64[N,2] ids, int32[N] small, float[N,2,3] x"
    written("gather", 17, inputs, body, table=(5, 2), vector=(4,), wide=(2, 4))


def reduction_cases() -> None:
    body = (
        ints(last=[-1], both=[2, 1], none=[])
        + """
        out_sum = ReduceSum (x, last)
        out_sum_dropped = ReduceSum <keepdims = 0> (x, both)
        out_sum_noop = ReduceSum <noop_with_empty_axes = 1> (x)
        out_mean = ReduceMean (x, both)
        out_mean_dropped = ReduceMean <keepdims = 0> (x, last)
        out_mean_noop = ReduceMean <noop_with_empty_axes = 1> (x, none)
    """
    )
    written("reduce", 18, "float[N,2,4] x", body)

    body = """
        out_sum = ReduceSum <axes = [1], keepdims = 0> (x)
        out_mean = ReduceMean <axes = [2]> (x)
        out_unsqueeze = Unsqueeze <axes = [1, 4]> (x)
        out_squeeze = Squeeze <axes = [2]> (out_mean)
        out_slice = Slice <starts = [1], ends = [-1], axes = [2]> (x)
        out_narrow, out_wide = Split <axis = 2, split = [1, 3]> (x)
        out_top, out_bottom = Split <axis = 1> (x)
    """
    written("opset_9", 9, "float[N,2,4] x", body)

    body = (
        ints(first=[0], one=[1], outer=[0, 2], mixed=[2, -1])
        + """
        out_total = ReduceSum <keepdims = 0> (x)
        out_mean = ReduceMean (x)
        out_outer_mean = ReduceMean <keepdims = 0> (x, outer)
        mean = ReduceMean (x, first)
        out_centred = Sub (x, mean)
        batch = Shape <end = 1> (x)
        fewer = Sub (batch, one)
        divisor = Cast <to = 1> (fewer)
        out_divided = Div (x, divisor)
        size = Size (x)
        count = Cast <to = 1> (size)
        out_counted = Mul (x, count)
        shape = Shape (x)
        out_shape = Cast <to = 1> (shape)
        out_row = Flatten <axis = 0> (x)
        out_mixed = Reshape (x, mixed)
        out_reversed = Transpose (x)
        flat = Flatten (x)
        out_similarity = Gemm <transB = 1> (flat, flat)
    """
    )
    written("across_batch", 18, "float[N,2,4] x", body)


class Everyday(nn.Module):
    """What exporters lose: equal biases, transposed and folded weights, buffers and constants."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(9, 4)
        self.left = nn.Linear(4, 2)
        self.right = nn.Linear(4, 2)
        self.log_scale = nn.Parameter(torch.tensor(0.25))
        self.token = nn.Parameter(torch.randn(1, 2))
        self.register_buffer("centre", torch.randn(6))
        self.register_buffer("offsets", torch.tensor([0, 3, 6]))
        nn.init.constant_(self.left.bias, 0.5)
        nn.init.constant_(self.right.bias, 0.5)

    def forward(self, ids: torch.Tensor, dense: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rows = self.table(ids.long() + self.offsets)
        x = self.left(rows) * self.right(rows)
        x = (x.view(x.size(0), -1) - self.centre) ** 2 * self.log_scale.exp()
        scaled = dense * torch.tensor([1.5, -3.0]) + self.token.clone()
        joined = torch.cat([x, scaled, self.token.expand(x.size(0), -1)], dim=1)
        return joined, 0.5 * joined[:, 1:].mean(dim=1)


def exported(name: str, *, fixed: bool = False, external: bool = False, **options: Any) -> None:
    torch.manual_seed(0)
    inputs = {
        "ids": torch.randint(3, (BATCH, 3), dtype=torch.int32),
        "dense": torch.randn(BATCH, 2).round(decimals=2),
    }
    if not fixed:
        key = "dynamic_shapes" if options["dynamo"] else "dynamic_axes"
        options[key] = {each: {0: "batch"} for each in inputs}
    path = FOLDER / f"{name}.onnx"
    torch.onnx.export(
        Everyday(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["joined", "score"],
        external_data=False,
        verbose=False,
        **options,
    )
    feeds = {key: value.numpy() for key, value in inputs.items()}
    save(name, onnx.load(path), feeds, external=external)


def pytorch_cases() -> None:
    recipe = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    exported("script_recipe", dynamo=False, **recipe)
    exported("script_fixed_batch", fixed=True, dynamo=False, opset_version=13, **recipe)
    exported("script_default", dynamo=False)
    exported("dynamo_recipe", external=True, dynamo=True, optimize=False)
    exported("dynamo_fixed_batch", fixed=True, dynamo=True, optimize=False)
    exported("dynamo_default", dynamo=True)


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    elementwise_cases()
    product_cases()
    shape_cases()
    indexing_cases()
    reduction_cases()
    pytorch_cases()


if __name__ == "__main__":
    main()
