// Recurrent layers, unrolled over a sequence of fixed length.
#include "ir/import/common/recurrent.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

namespace {

enum RecurrentInput : uint8_t { Steps, InputWeights, OwnWeights, Biases, Lengths, FirstState };

using CellMaker = CellStep (*)(const NodeContext &, const StateWeights &, int64_t direction);

} // namespace

static CellStep plainStep(const NodeContext &c, const StateWeights &own, int64_t direction) {
  const Strings names = c.get("activations", Strings(2, "Tanh"));
  const std::string name = direction < std::ssize(names) ? names[direction] : "";
  if (name != "Tanh" && name != "Relu")
    throw c.error("has the activation '{}', and shardc has only Tanh and Relu", name);
  return plainCell(own, squashBy(name == "Tanh" ? OpName("tanh") : OpName("relu")));
}

static CellStep gruStep(const NodeContext &c, const StateWeights &own, int64_t) {
  return gruCell(own, {.resetsLast = c.get<int64_t>("linear_before_reset", 0) != 0});
}

static CellStep lstmStep(const NodeContext &c, const StateWeights &own, int64_t) {
  if (c.get<int64_t>("input_forget", 0) != 0)
    throw c.error("couples its input and forget gates, which shardc does not do");
  return lstmCell(own, {.input = 0, .forget = 2, .candidate = 3, .output = 1});
}

template <CellMaker Cell, size_t StateCount> static Operands lowerRecurrent(const NodeContext &c) {
  const int64_t batchAxis = c.get<int64_t>("layout", 0) != 0 ? 0 : 1;
  const Term steps = c.term(Steps).moved(batchAxis, 1);
  const std::string way = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const auto lengths = c.has(Lengths) ? std::optional(c.term(Lengths)) : std::nullopt;

  std::vector<Terms> results(1 + StateCount);
  for (int64_t direction = 0; direction < (way == "bidirectional" ? 2 : 1); ++direction) {
    StateWeights own{.weights = c.term(OwnWeights).at(0, direction)};
    Term inputs = timesRowsOf(steps, c.term(InputWeights).at(0, direction));
    if (c.has(Biases)) {
      const Term biases = c.term(Biases).at(0, direction);
      const int64_t gates = own.weights.extent(0);
      inputs = inputs + biases.sliced(0, 0, gates);
      own.bias = biases.sliced(0, gates, gates);
    }
    Terms states;
    for (size_t input = FirstState; input < FirstState + StateCount; ++input)
      states.push_back(c.has(input) ? c.term(input).at(1 - batchAxis, direction)
                                    : steps.like(0).broadcast({steps.dim(1), own.width()}));
    const Unrolled run = unrolled(Cell(c, own, direction), inputs, states, lengths,
                                  way == "reverse" || direction == 1);
    results.front().push_back(run.outputs.unsqueezed(-3));
    for (const auto [all, last] : llvm::zip(llvm::drop_begin(results), run.last))
      all.push_back(last.unsqueezed(-3));
  }
  Operands outputs;
  for (const Terms &directions : results)
    outputs.emplace_back(Operand(joined(directions, -3).moved(-2, batchAxis == 0 ? 0 : -2)));
  return c.listed(outputs);
}

static Lowering recurrent(std::string_view type, Operands (*lower)(const NodeContext &),
                          size_t stateCount, std::string_view ownAttribute) {
  return {.type = type,
          .lower = lower,
          .maxInputs = FirstState + stateCount,
          .attributes = {"direction", "hidden_size", "layout", ownAttribute}};
}

Lowerings recurrentLowerings() {
  return {recurrent("RNN", lowerRecurrent<plainStep, 1>, 1, "activations"),
          recurrent("GRU", lowerRecurrent<gruStep, 1>, 1, "linear_before_reset"),
          recurrent("LSTM", lowerRecurrent<lstmStep, 2>, 2, "input_forget")};
}

} // namespace shardc::ir::onnx
