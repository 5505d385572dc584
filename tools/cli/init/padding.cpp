#include "tools/cli/init/padding.h"

#include "ir/core/element_flow.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::tools {
namespace {

class PaddingReader {
public:
  PaddingReader(const ir::Program &program, ir::ValueId input)
      : program_(program), flow_(program), length_(program.typeOf(input).shape.back().factor),
        reach_(program.values.size()) {
    reach_[input] = Reach::AsItIs;
  }

  ExpectedPadding run() {
    for (const ir::Op &op : program_.ops) {
      Reach most = Reach::None;
      for (const auto [index, operand] : llvm::enumerate(op.operands)) {
        const bool keeps = copiesElements(op, index) || op.is("to_float") || op.is("to_int");
        most = std::max(most, keeps ? reach_[operand] : std::min(reach_[operand], Reach::Derived));
      }
      if (most == Reach::None)
        continue;
      noteId(op);
      notePositions(op);
      for (const ir::ValueId result : op.results)
        reach_[result] = most;
    }
    return padding_;
  }

private:
  enum class Reach : uint8_t { None, Derived, AsItIs };

  void noteId(const ir::Op &op) {
    if (op.is("lookup") && reach_[op.operands[1]] == Reach::AsItIs &&
        !op.get<ir::Ints>("padding").empty()) {
      padding_.id = op.get<ir::Ints>("padding").front();
      padding_.isInLookup = true;
    }
    if (padding_.id || (!op.is("equal") && !op.is("less")))
      return;
    for (const size_t side : {0, 1})
      if (const std::optional<double> bound = flow_.numberIn(op.operands[1 - side]);
          bound && reach_[op.operands[side]] == Reach::AsItIs) {
        // `id < 1` and `id < 0` hold for the padding, and `id < rows` for the items.
        const bool isBelow = op.is("less") && side == 0 && *bound <= 1;
        const bool isAbove = op.is("less") && side == 1 && *bound > 1;
        padding_.id =
            std::llround(isBelow ? std::ceil(*bound) - 1 : std::floor(*bound)) + (isAbove ? 1 : 0);
      }
  }

  /// Any axis as long as the list is taken for the list's.
  void notePositions(const ir::Op &op) {
    if ((!op.is("slice") && !op.is("lookup") && !op.is("pick")) ||
        reach_[op.operands[0]] == Reach::None)
      return;
    const ir::Shape &shape = program_.typeOf(op.operands[0]).shape;
    if (op.is("slice")) {
      const auto start = op.get<int64_t>("start"), size = op.get<int64_t>("size");
      if (shape[op.get<int64_t>("axis")] == ir::Dim(length_) && size < length_)
        (start + size == length_ ? padding_.takesEnd : padding_.takesOthers) = true;
      return;
    }
    if ((op.is("lookup") ? shape.front() : shape.back()) != ir::Dim(length_))
      return;
    const std::optional<double> position = flow_.numberIn(op.operands[1]);
    if (flow_.dependsOnInput(op.operands[1]))
      padding_.computesPosition = true;
    else
      (position == -1 || position == length_ - 1 ? padding_.takesEnd : padding_.takesOthers) = true;
  }

  const ir::Program &program_;
  ir::ElementFlow flow_;
  int64_t length_;
  std::vector<Reach> reach_;
  ExpectedPadding padding_;
};

} // namespace

ExpectedPadding expectedPaddingOf(const ir::Program &program, ir::ValueId input) {
  return PaddingReader(program, input).run();
}

} // namespace shardc::tools
