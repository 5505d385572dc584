#include "tests/runtime/kernels/sequence_model.h"

#include "ir/core/axes.h"
#include "passes/pipeline.h"

namespace shardc::test {

using namespace ir;

Module stepFor(ModelBuilder &m, ValueId result) {
  Shape weights = m->shapeOf(result);
  for (Dim &dim : weights)
    dim = dim.isStatic() ? dim.factor : 1;
  const ValueId weighed = m->add("mul", {m->add("sigmoid", {result}), m.constant(weights, 1, 4)});
  const ValueId objective = m->sumTo(weighed, {});
  Module module = m.finish(result);
  module.programs[0].phase = phase::kStep;
  for (const char *name : {output::kObjective, "total"})
    module.programs[0].outputs.push_back({.name = name, .value = objective});
  return module;
}

void returnGradients(Module &module) {
  Program &step = module.programs[0];
  for (const Op &op : step.ops)
    if (op.is("gradient"))
      step.outputs.push_back({.name = op.get<std::string>("parameter"), .value = op.operands[0]});
}

static ValueId linear(ModelBuilder &m, ValueId x, int64_t outputs) {
  const ValueId weights = m.parameter({m->shapeOf(x).back(), outputs}, -0.2, 0.2);
  return m->add("add", {m->add("matmul", {x, weights}), m.parameter({outputs})});
}

static ValueId part(ModelBuilder &m, ValueId x, int64_t axis, int64_t index, int64_t size) {
  return m->add("slice", {x}, {{"axis", axis}, {"start", index * size}, {"size", size}});
}

static ValueId attended(ModelBuilder &m, ValueId x) {
  constexpr int64_t kHeads = 2;
  const ValueId packed = linear(m, x, 3 * kSequenceWidth);
  const auto heads = [&](int64_t index) {
    const Shape shape{m->shapeOf(x)[0], Dim(kHeads, kBatchSymbol), kSequenceWidth / kHeads};
    return swapAxes(*m, m->reshape(part(m, packed, 2, index, kSequenceWidth), shape), 0, 1);
  };
  const ValueId queries = heads(0), keys = swapAxes(*m, heads(1), 1, 2);
  const ValueId shares = m->add("softmax", {m->add("matmul", {queries, keys})});
  const ValueId mixed = swapAxes(*m, m->add("matmul", {shares, heads(2)}), 0, 1);
  return m->add("layer_norm", {m->add("add", {x, m->reshape(mixed, m->shapeOf(x))})},
                {{"epsilon", 1e-5}});
}

Module sequenceStep(int64_t length, bool hasAttention) {
  ModelBuilder m;
  const ValueId input = m->addInput("x", Type::f32({Dim::batch(), length, kSequenceWidth}));
  const ValueId x = m->add("transpose", {input}, {{"order", Ints{1, 0, 2}}});
  const ValueId fromInputs = linear(m, hasAttention ? attended(m, x) : x, 2 * kSequenceWidth);
  const ValueId weights = m.parameter({kSequenceWidth, 2 * kSequenceWidth}, -0.2, 0.2);
  const ValueId bias = m.parameter({2 * kSequenceWidth});
  ValueId state = m->broadcast(m->scalar(0), {Dim::batch(), kSequenceWidth});
  for (int64_t time = 0; time < length; ++time) {
    const ValueId fromState = m->add("add", {m->add("matmul", {state, weights}), bias});
    const ValueId now = m->reshape(part(m, fromInputs, 0, time, 1), m->shapeOf(fromState));
    const ValueId gates = m->add("add", {now, fromState});
    const ValueId opening = m->add("sigmoid", {part(m, gates, 1, 0, kSequenceWidth)});
    state = m->add("mul", {opening, m->add("tanh", {part(m, gates, 1, 1, kSequenceWidth)})});
  }
  Module module = stepFor(m, state);
  passes::runPasses(module, passes::passesNamed({"simplify", "derive-backward", "simplify"}));
  returnGradients(module);
  return module;
}

} // namespace shardc::test
