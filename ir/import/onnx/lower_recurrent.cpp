// Recurrent layers, unrolled over a sequence of fixed length.
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

namespace {

enum RecurrentInput : uint8_t { Steps, InputWeights, StateWeights, Biases, Lengths, FirstState };

/// The weights of one direction. Each has the rows of all gates, one gate after another.
class Cell {
public:
  Cell(const NodeContext &c, int64_t direction)
      : context(c), direction_(direction), weights_(c.term(StateWeights).at(0, direction)),
        width_(weights_.extent(1)), gates_(weights_.extent(0) / width_) {}

  /// What each step's input adds to the gates.
  Term fromInputs(const Term &steps) const {
    return biased(timesRowsOf(steps, context.term(InputWeights).at(0, direction_)), 0, gates_);
  }
  /// What the state adds to `count` gates.
  Term fromState(const Term &state, int64_t first, int64_t count) const {
    return biased(timesRowsOf(state, weights_.sliced(0, first * width_, count * width_)),
                  gates_ + first, count);
  }
  Term gate(const Term &gates, int64_t index) const {
    return gates.sliced(-1, index * width_, width_);
  }
  int64_t width() const { return width_; }
  int64_t direction() const { return direction_; }

  const NodeContext &context;

private:
  Term biased(const Term &gates, int64_t first, int64_t count) const {
    if (!context.has(Biases))
      return gates;
    return gates + context.term(Biases).at(0, direction_).sliced(0, first * width_, count * width_);
  }

  int64_t direction_;
  Term weights_;
  int64_t width_, gates_;
};

/// Gives the next states, of which the first is also the step's output.
using CellStep = Terms (*)(const Cell &, const Term &input, const Terms &states);

} // namespace

static Terms plainStep(const Cell &cell, const Term &input, const Terms &states) {
  const Strings names = cell.context.get("activations", Strings(2, "Tanh"));
  const std::string name = cell.direction() < std::ssize(names) ? names[cell.direction()] : "";
  if (name != "Tanh" && name != "Relu")
    throw cell.context.error("has the activation '{}', and shardc has only Tanh and Relu", name);
  return {(input + cell.fromState(states[0], 0, 1))
              .apply(name == "Tanh" ? OpName("tanh") : OpName("relu"))};
}

static Terms gruStep(const Cell &cell, const Term &input, const Terms &states) {
  const Term &state = states[0];
  const bool resetsLast = cell.context.get<int64_t>("linear_before_reset", 0) != 0;
  const Term own = cell.fromState(state, 0, resetsLast ? 3 : 2);
  const auto gate = [&](int64_t index) {
    const Term fromInput = cell.gate(input, index);
    return (fromInput + cell.gate(own, index)).apply("sigmoid");
  };
  const Term update = gate(0), reset = gate(1);
  const Term memory = resetsLast ? reset * cell.gate(own, 2) : cell.fromState(reset * state, 2, 1);
  const Term candidate = (memory + cell.gate(input, 2)).apply("tanh");
  return {candidate + update * (state - candidate)};
}

static Terms lstmStep(const Cell &cell, const Term &input, const Terms &states) {
  if (cell.context.get<int64_t>("input_forget", 0) != 0)
    throw cell.context.error("couples its input and forget gates, which shardc does not do");
  const Term gates = input + cell.fromState(states[0], 0, 4);
  const auto opening = [&](int64_t index) { return cell.gate(gates, index).apply("sigmoid"); };
  const Term admits = opening(0), shows = opening(1), kept = opening(2) * states[1];
  const Term memory = kept + admits * cell.gate(gates, 3).apply("tanh");
  return {shows * memory.apply("tanh"), memory};
}

/// Gives the outputs as [length, batch, width], and then each last state as [batch, width].
static Terms unrolled(const Cell &cell, CellStep step, const Term &steps, Terms states,
                      bool isBackward) {
  const NodeContext &c = cell.context;
  const Term inputs = cell.fromInputs(steps);
  const int64_t length = steps.extent(0);
  Terms outputs;
  for (int64_t done = 0; done < length; ++done) {
    const int64_t time = isBackward ? length - 1 - done : done;
    Terms next = step(cell, inputs.at(0, time), states);
    Term output = next.front();
    if (c.has(Lengths)) {
      const Term isLive = isLess(Term::integer(c, time), c.term(Lengths)).unsqueezed(-1).floats();
      output = output.combine("keep", isLive);
      for (const auto [now, before] : llvm::zip(next, states))
        now = select(isLive, now, before);
    }
    states = std::move(next);
    outputs.insert(isBackward ? outputs.begin() : outputs.end(), output.unsqueezed(0));
  }
  states.insert(states.begin(), joined(outputs, 0));
  return states;
}

template <CellStep Step, size_t StateCount> static Operands lowerRecurrent(const NodeContext &c) {
  constexpr int64_t kMostSteps = 1024;
  const int64_t batchAxis = c.get<int64_t>("layout", 0) != 0 ? 0 : 1;
  const Term steps = c.term(Steps).moved(batchAxis, 1);
  if (steps.extent(0) > kMostSteps)
    throw c.error("has {} steps, and shardc unrolls at most {}", steps.extent(0), kMostSteps)
        .fix("shorten the sequence, with `max_length` under [data.inputs]");
  const std::string way = c.choice("direction", {"forward", "reverse", "bidirectional"});

  std::vector<Terms> results(1 + StateCount);
  for (int64_t direction = 0; direction < (way == "bidirectional" ? 2 : 1); ++direction) {
    const Cell cell(c, direction);
    Terms states;
    for (size_t input = FirstState; input < FirstState + StateCount; ++input)
      states.push_back(c.has(input) ? c.term(input).at(1 - batchAxis, direction)
                                    : steps.like(0).broadcast({steps.dim(1), cell.width()}));
    const Terms own = unrolled(cell, Step, steps, states, way == "reverse" || direction == 1);
    for (const auto [all, one] : llvm::zip(results, own))
      all.push_back(one.unsqueezed(-3));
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
