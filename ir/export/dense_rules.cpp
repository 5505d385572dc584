// ONNX for the ops that work on whole tensors.
#include "ir/core/axes.h"
#include "ir/export/graph_writer.h"
#include "ir/ops/random.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>

namespace shardc::ir::serving {
namespace {

Strings operandsOf(const GraphWriter &g, const OpView &op) {
  Strings names;
  for (const ValueId operand : op.op.operands)
    names.push_back(g.nameOf(operand));
  return names;
}

std::string sameOperator(GraphWriter &g, const OpView &op) {
  return g.add(std::string(op.op.def->onnxName), operandsOf(g, op));
}

std::string comparison(GraphWriter &g, const OpView &op) {
  return g.cast(g.add(op.op.is("less") ? "Less" : "Equal", operandsOf(g, op)),
                elementOf(op.result().dtype));
}

std::string unchanged(GraphWriter &g, const OpView &op) { return operandOf(g, op); }

std::string conversion(GraphWriter &g, const OpView &op) {
  return g.cast(operandOf(g, op), elementOf(op.result().dtype));
}

std::string wrap(GraphWriter &g, const OpView &op) {
  static const std::map<int64_t, std::pair<ElementType, ElementType>> byBits{
      {8, {ElementType::Int8, ElementType::Uint8}},
      {16, {ElementType::Int16, ElementType::Uint16}},
      {32, {ElementType::Int32, ElementType::Uint32}}};
  const auto [withSign, without] = byBits.at(op.get<int64_t>("bits"));
  return g.cast(g.cast(operandOf(g, op), op.get<int64_t>("signed") != 0 ? withSign : without),
                ElementType::Int64);
}

std::string floatRemainder(GraphWriter &g, const OpView &op) {
  return g.add("Mod", operandsOf(g, op), {{"fmod", int64_t{1}}});
}

std::string literal(GraphWriter &g, const OpView &op) {
  return g.constant(op.get<Literal>("value"));
}

std::string keep(GraphWriter &g, const OpView &op) {
  const std::string zero = g.real(0);
  return g.add("Where", {g.add("Less", {zero, operandOf(g, op, 1)}), operandOf(g, op), zero});
}

std::string clip(GraphWriter &g, const OpView &op) {
  return g.add("Clip",
               {operandOf(g, op), g.real(op.get<double>("low")), g.real(op.get<double>("high"))});
}

std::string rowMax(GraphWriter &g, const OpView &op) {
  return g.add("ReduceMax", {operandOf(g, op)}, {{"axes", Ints{op.operand(0).rank() - 1}}});
}

// ONNX has an operator for it only from opset 20.
std::string gelu(GraphWriter &g, const OpView &op) {
  const std::string x = operandOf(g, op);
  const std::string erf = g.add("Erf", {g.add("Div", {x, g.real(std::numbers::sqrt2)})});
  const std::string step = g.add("Add", {erf, g.real(1)});
  return g.add("Mul", {g.add("Mul", {x, g.real(0.5)}), step});
}

std::string layerNorm(GraphWriter &g, const OpView &op) {
  const auto meanOf = [&](const std::string &terms) {
    return g.add("ReduceMean", {terms}, {{"axes", Ints{op.operand(0).rank() - 1}}});
  };
  const std::string centred = g.add("Sub", {operandOf(g, op), meanOf(operandOf(g, op))});
  const std::string variance = meanOf(g.add("Mul", {centred, centred}));
  return g.add("Div", {centred, g.add("Sqrt", {g.add("Add", {variance, g.real(op.get<double>("epsilon"))})})});
}

std::string reduceSum(GraphWriter &g, const OpView &op) {
  const Ints &axes = op.get<Ints>("axes");
  if (axes.empty())
    return operandOf(g, op);
  return g.add("ReduceSum", {operandOf(g, op), g.integers(axes)}, {{"keepdims", int64_t{0}}});
}

std::string matmul(GraphWriter &g, const OpView &op) {
  const auto factor = [&](size_t index, const char *flag) {
    if (op.get<int64_t>(flag) == 0)
      return operandOf(g, op, index);
    const size_t rank = op.operand(index).rank();
    return g.add("Transpose", {operandOf(g, op, index)},
                 {{"perm", orderSwapping(rank, rank - 2, rank - 1)}});
  };
  return g.add("MatMul", {factor(0, "transpose_a"), factor(1, "transpose_b")});
}

std::string reshape(GraphWriter &g, const OpView &op) {
  Shape shape = op.result().shape;
  const auto varies = [](const Dim &dim) { return !dim.isStatic(); };
  if (llvm::count_if(shape, varies) == 1)
    *llvm::find_if(shape, varies) = -1;
  return g.add("Reshape", {operandOf(g, op), g.sizesOf(shape)});
}

std::string broadcast(GraphWriter &g, const OpView &op) {
  return g.add("Expand", {operandOf(g, op), g.sizesOf(op.result().shape)});
}

std::string transpose(GraphWriter &g, const OpView &op) {
  return g.add("Transpose", {operandOf(g, op)}, {{"perm", op.get<Ints>("order")}});
}

std::string concat(GraphWriter &g, const OpView &op) {
  return g.add("Concat", operandsOf(g, op), {{"axis", op.get<int64_t>("axis")}});
}

std::string slice(GraphWriter &g, const OpView &op) {
  const auto start = op.get<int64_t>("start"), step = op.get<int64_t>("step");
  const int64_t end = start + step * op.get<int64_t>("size");
  // To ONNX, an end of -1 is the last position and not the one before the first.
  return g.add("Slice", {operandOf(g, op), g.integers({start}),
                         g.integers({end < 0 ? std::numeric_limits<int64_t>::min() : end}),
                         g.integers({op.get<int64_t>("axis")}), g.integers({step})});
}

std::string batchSize(GraphWriter &g, const OpView &) {
  return g.cast(g.sizeOf(Dim::batch()), ElementType::Float32);
}

/// An export applies no dropout, and leaves other draws to the runtime's own generator.
std::string unusedKeys(GraphWriter &g, const OpView &) { return g.integer(0); }

std::string iota(GraphWriter &g, const OpView &op) {
  return g.add("Range", {g.integer(0), g.sizeOf(op.result().shape.front()), g.integer(1)});
}

std::string pick(GraphWriter &g, const OpView &op) {
  return g.add("GatherElements", operandsOf(g, op), {{"axis", op.operand(0).rank() - 1}});
}

std::string zeros(GraphWriter &g, DType dtype, const Shape &shape) {
  return g.add("Expand", {dtype == DType::F32 ? g.real(0) : g.integer(0), g.sizesOf(shape)});
}

std::string randomNumbers(GraphWriter &g, const OpView &op) {
  const std::string like = zeros(g, DType::F32, op.result().shape);
  const Distribution kind = distributionOf(op);
  if (kind != Distribution::Integer)
    return g.add(kind == Distribution::Normal ? "RandomNormalLike" : "RandomUniformLike", {like});
  // A float32 has too few values for a large range, and any float may round up to the count.
  const std::string &count = operandOf(g, op, 1);
  const std::string fraction =
      g.add("RandomUniformLike", {like}, {{"dtype", static_cast<int64_t>(ElementType::Float64)}});
  const std::string scaled = g.add("Mul", {fraction, g.cast(count, ElementType::Float64)});
  return g.add("Min", {g.cast(scaled, ElementType::Int64), g.add("Sub", {count, g.integer(1)})});
}

std::string scatter(GraphWriter &g, const OpView &op) {
  const Type &type = op.result();
  return g.add("ScatterElements",
               {zeros(g, type.dtype, type.shape), operandOf(g, op, 1), operandOf(g, op)},
               {{"axis", type.rank() - 1}, {"reduction", "add"}});
}

std::string spread(GraphWriter &g, const OpView &op) {
  const auto axis = op.get<int64_t>("axis");
  Shape gap = op.operand(0).shape;
  const int64_t count = std::exchange(gap[axis], 1).factor;
  Ints sources(op.get<int64_t>("size"), count);
  for (int64_t index = 0; index < count; ++index)
    sources[op.get<int64_t>("start") + index * op.get<int64_t>("step")] = index;
  const std::string withGap =
      g.add("Concat", {operandOf(g, op), zeros(g, op.result().dtype, gap)}, {{"axis", axis}});
  return g.add("Gather", {withGap, g.integers(sources)}, {{"axis", axis}});
}

std::string bceWithLogits(GraphWriter &g, const OpView &op) {
  // As softplus(x) - x * label, a confident logit's loss would cancel to 0, or to NaN.
  const auto term = [&](const std::string &logit, const std::string &weight) {
    return g.add("Where", {g.add("Equal", {weight, g.real(0)}), g.real(0),
                           g.add("Mul", {weight, g.add("Softplus", {logit})})});
  };
  const std::string &logit = operandOf(g, op), &label = operandOf(g, op, 1);
  const std::string miss = term(logit, g.add("Sub", {g.real(1), label}));
  return g.add("Add", {miss, term(g.add("Neg", {logit}), label)});
}

std::string bce(GraphWriter &g, const OpView &op) {
  const auto term = [&](const std::string &chance, const std::string &label) {
    return g.add("Mul", {label, g.add("Max", {g.add("Log", {chance}), g.real(-100)})});
  };
  const auto other = [&](const std::string &x) { return g.add("Sub", {g.real(1), x}); };
  const std::string &chance = operandOf(g, op), &label = operandOf(g, op, 1);
  return g.add("Neg", {g.add("Add", {term(chance, label), term(other(chance), other(label))})});
}

std::string crossEntropy(GraphWriter &g, const OpView &op) {
  const int64_t last = op.operand(0).rank() - 1;
  const std::string picked =
      g.add("GatherElements",
            {g.add("LogSoftmax", {operandOf(g, op)}), g.widen(operandOf(g, op, 1), last, last + 1)},
            {{"axis", last}});
  return g.add("Neg", {g.add("Squeeze", {picked, g.integers({last})})});
}

} // namespace

Rules denseRules() {
  Rules rules{{"batch_size", batchSize},
              {"bce", bce},
              {"bce_with_logits", bceWithLogits},
              {"broadcast", broadcast},
              {"clip", clip},
              {"concat", concat},
              {"constant", literal},
              {"equal", comparison},
              {"example_keys", unusedKeys},
              {"fmod", floatRemainder},
              {"gelu", gelu},
              {"step_count", unusedKeys},
              {"iota", iota},
              {"keep", keep},
              {"layer_norm", layerNorm},
              {"less", comparison},
              {"matmul", matmul},
              {"pick", pick},
              {"pick_grad", scatter},
              {"random", randomNumbers},
              {"slice_grad", spread},
              {"reduce_sum", reduceSum},
              {"reshape", reshape},
              {"row_max", rowMax},
              {"slice", slice},
              {"softmax_cross_entropy", crossEntropy},
              {"to_float", conversion},
              {"to_int", conversion},
              {"transpose", transpose},
              {"wrap", wrap},
              {"align_segments", unchanged},
              {"dropout", unchanged},
              {"limit_batch", unchanged},
              {"observe", unchanged},
              {"stop_gradient", unchanged}};
  for (const OpDef &def : allOps())
    if (!def.onnxName.empty())
      rules[def.name] = sameOperator;
  return rules;
}

} // namespace shardc::ir::serving
