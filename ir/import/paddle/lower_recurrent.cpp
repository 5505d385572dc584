// 2.x's recurrent layers over padded sequences, and 1.x's over ragged ones.
#include "ir/import/common/recurrent.h"
#include "ir/import/paddle/lowering.h"
#include "ir/import/paddle/ragged_rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static CellStep cellOfMode(const NodeContext &c, const StateWeights &own) {
  const auto mode = c.node.get<std::string>("mode");
  if (c.all("PreState").size() != (mode == "LSTM" ? 2 : 1))
    throw c.error("has {} first states in the mode '{}'", c.all("PreState").size(), mode);
  if (mode == "LSTM")
    return lstmCell(own, {});
  if (mode == "GRU")
    return gruCell(own, {.update = 1, .reset = 0, .resetsLast = true});
  if (mode != "RNN_TANH" && mode != "RNN_RELU")
    throw c.error("has the unknown mode '{}'", mode);
  return plainCell(own, squashBy(mode == "RNN_TANH" ? OpName("tanh") : OpName("relu")));
}

/// One direction of one layer. `WeightList` has each cell's two matrices, and then their biases.
static Unrolled unrolledCell(const NodeContext &c, const Term &steps, int64_t cell,
                             bool isBackward) {
  const Operands &list = c.all("WeightList");
  const auto weight = [&](int64_t index) { return Term(c, list[2 * cell + index]); };
  const int64_t biases = std::ssize(list) / 2;
  Terms states;
  for (const Operand &first : c.all("PreState"))
    states.push_back(Term(c, first).at(0, cell));
  const auto lengths =
      c.has("SequenceLength") ? std::optional(c.term("SequenceLength")) : std::nullopt;
  return unrolled(cellOfMode(c, {.weights = weight(1), .bias = weight(biases + 1)}),
                  timesRowsOf(steps, weight(0)) + weight(biases), states, lengths, isBackward);
}

static Operands lowerRnn(const NodeContext &c) {
  const int64_t layers = c.integer("num_layers", 1), directions = c.flag("is_bidirec") ? 2 : 1;
  const int64_t weights = std::ssize(c.all("WeightList"));
  if (layers < 1 || layers > weights || weights != 4 * layers * directions)
    throw c.error(
        "needs two matrices and two biases for each direction of {} layers, but has {} weights",
        layers, weights);
  Term steps = c.term("Input");
  std::vector<Terms> lasts(c.all("PreState").size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && !c.flag("is_test"))
      steps = Term(c, dropout(c, steps.value(), c.number("dropout_prob", 0),
                              fmt::format("{}.{}", c.drawName(), layer)));
    Terms outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const Unrolled run = unrolledCell(c, steps, layer * directions + direction, direction == 1);
      outputs.push_back(run.outputs);
      for (const auto [all, last] : llvm::zip(lasts, run.last))
        all.push_back(last.unsqueezed(0));
    }
    steps = joined(outputs, -1);
  }
  Operands results{steps};
  for (const Terms &all : lasts)
    results.emplace_back(Operand(joined(all, 0)));
  return results;
}

static Squash squashOf(const NodeContext &c, std::string_view attribute,
                       const std::string &fallback) {
  const auto name = c.node.get<std::string>(attribute, fallback);
  if (name == "identity")
    return [](const Term &x) { return x; };
  for (const OpName op : std::to_array<OpName>({"sigmoid", "tanh", "relu"}))
    if (op.text() == name)
      return squashBy(op);
  throw c.error("has the unknown {} '{}'", attribute, name);
}

/// The size of a state, of which `Input` and `Weight` must have one for each gate.
static int64_t stateWidth(const NodeContext &c, int64_t gates) {
  const int64_t width = c.term("Weight").extent(0);
  if (c.rank("Input") != 2 || c.shape("Weight") != Shape{width, gates * width} ||
      c.shape("Input").back() != Dim(gates * width))
    throw c.error("needs {} gates in the rows of {} and of {}", gates, toString(c.shape("Input")),
                  toString(c.shape("Weight")));
  return width;
}

/// Gives each state after each of the rows, which hold what the input adds to the gates.
static Operands unrolledOverRows(const NodeContext &c, const CellStep &step, const Term &rows,
                                 Slots firstStates) {
  const RaggedRows ragged(c, "Input");
  const Terms marks = ragged.marksOfPositions();
  Terms inputs, states;
  inputs.reserve(marks.size());
  for (const Term &mark : marks)
    inputs.push_back(ragged.marked(rows, mark).unsqueezed(0));
  for (const std::string_view slot : firstStates)
    states.push_back(c.has(slot) ? c.term(slot)
                                 : rows.like(0).broadcast({Dim::batch(), c.term("Weight").dim(0)}));
  const Unrolled run =
      unrolled(step, joined(inputs, 0), states, ragged.lengths(), c.flag("is_reverse"));

  Operands results;
  for (size_t state = 0; state < states.size(); ++state) {
    Term sum = rows.like(0);
    for (const auto [mark, after] : llvm::zip(marks, run.states))
      sum = sum + ragged.spread(after[state]).combine("keep", mark);
    results.emplace_back(Operand(sum));
  }
  return results;
}

static Operands lowerRaggedLstm(const NodeContext &c) {
  const int64_t width = stateWidth(c, 4);
  const Term bias = c.term("Bias");
  LstmForm form{.input = 1,
                .forget = 2,
                .candidate = 0,
                .output = 3,
                .ofGates = squashOf(c, "gate_activation", "sigmoid"),
                .ofCandidate = squashOf(c, "candidate_activation", "tanh"),
                .ofMemory = squashOf(c, "cell_activation", "tanh")};
  if (c.flag("use_peepholes", true))
    form.peepholes = bias.sliced(-1, 4 * width, 3 * width);
  return unrolledOverRows(c, lstmCell({.weights = c.term("Weight").moved(0, 1)}, form),
                          c.term("Input") + bias.sliced(-1, 0, 4 * width), {"H0", "C0"});
}

static Operands lowerRaggedGru(const NodeContext &c) {
  const int64_t width = stateWidth(c, 3);
  // Whatever its shape says, `Weight` is the matrix of two gates, and then that of the candidate.
  const Term flat = c.term("Weight").reshaped({3 * width * width});
  const Term gates = flat.sliced(0, 0, 2 * width * width).reshaped({width, 2 * width});
  const Term candidate = flat.sliced(0, 2 * width * width, width * width).reshaped({width, width});
  const CellStep step = gruCell({.weights = joined({gates, candidate}, 1).moved(0, 1)},
                                {.updateKeeps = c.flag("origin_mode"),
                                 .ofGates = squashOf(c, "gate_activation", "sigmoid"),
                                 .ofCandidate = squashOf(c, "activation", "tanh")});
  return unrolledOverRows(
      c, step, c.has("Bias") ? c.term("Input") + c.term("Bias") : c.term("Input"), {"H0"});
}

Lowerings recurrentLowerings() {
  return {
      {.type = "rnn",
       .lower = lowerRnn,
       .inputs = {"Input", "PreState", "WeightList", "SequenceLength"},
       .outputs = {"Out", "State"}},
      {.type = "lstm",
       .lower = lowerRaggedLstm,
       .inputs = {"Input", "Weight", "Bias", "H0", "C0"},
       .outputs = {"Hidden", "Cell"}},
      {.type = "gru",
       .lower = lowerRaggedGru,
       .inputs = {"Input", "Weight", "Bias", "H0"},
       .outputs = {"Hidden"}},
  };
}

} // namespace shardc::ir::paddle
