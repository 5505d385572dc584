// Recurrent layers, unrolled over a sequence of bounded length.
#pragma once

#include "ir/import/common/term.h"

#include <functional>

namespace shardc::ir {

/// What a cell's state adds to its gates. Both terms have the rows of one gate after another.
struct StateWeights {
  Term weights;
  std::optional<Term> bias;

  int64_t width() const { return weights.extent(1); }
  /// What `state` adds to `count` gates.
  Term applied(const Term &state, int64_t first, int64_t count) const;
  Term gate(const Term &gates, int64_t index) const {
    return gates.sliced(-1, index * width(), width());
  }
};

using Squash = std::function<Term(const Term &)>;
/// Applies this op of the IR.
Squash squashBy(OpName op);

/// A GRU's gates by their positions. The candidate is the third.
struct GruForm {
  int64_t update = 0, reset = 1;
  /// Whether the reset gate acts on the product with the weights, and not on the state.
  bool resetsLast = false;
  /// Whether an open update gate keeps the state, and does not replace it.
  bool updateKeeps = true;
  Squash ofGates = squashBy("sigmoid"), ofCandidate = squashBy("tanh");
};

/// An LSTM's gates by their positions.
struct LstmForm {
  int64_t input = 0, forget = 1, candidate = 2, output = 3;
  /// The memory's weights in the input, forget and output gates, end to end.
  std::optional<Term> peepholes;
  Squash ofGates = squashBy("sigmoid"), ofCandidate = squashBy("tanh"), ofMemory = squashBy("tanh");
};

/// From what the input adds to the gates, gives the next states. The first is also the output.
using CellStep = std::function<Terms(const Term &input, const Terms &states)>;

CellStep plainCell(const StateWeights &own, const Squash &squash);
CellStep gruCell(const StateWeights &own, const GruForm &form);
/// The second state is the memory.
CellStep lstmCell(const StateWeights &own, const LstmForm &form);

struct Unrolled {
  /// [length, batch, width], with zeros beyond an example's length.
  Term outputs;
  /// The states after each position of the sequence, and after the whole of it.
  std::vector<Terms> states;
  Terms last;
};

/// Throws if a sequence is too long to unroll.
void checkUnrollable(const NodeBuilder &c, int64_t length);
/// `inputs` is [length, batch, gates]. An example's states stand still beyond its length.
Unrolled unrolled(const CellStep &step, const Term &inputs, Terms states,
                  const std::optional<Term> &lengths, bool isBackward);

} // namespace shardc::ir
