// Ops whose result depends on the order of an axis' elements.
#include "ir/import/common/positions.h"
#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

/// The input with the chosen axis last, turned so that the wanted elements are the largest.
static Term searchedRows(const NodeContext &c, int64_t axis, bool wantsLargest) {
  Term rows = c.term(0).detached().moved(axis, -1);
  if (wantsLargest)
    return rows;
  return rows.isFloat() ? -rows : -1 - rows;
}

static Operands lowerArgExtreme(const NodeContext &c) {
  const auto axis = c.get<int64_t>("axis", 0);
  const Term rows = searchedRows(c, axis, c.node.type == "ArgMax");
  const Term position =
      markedPosition(isEqual(rows, rows.max(-1)), c.get<int64_t>("select_last_index", 0) != 0);
  return {c.get<int64_t>("keepdims", 1) == 0 ? position.squeezed(-1) : position.moved(-1, axis)};
}

static Operands lowerTopK(const NodeContext &c) {
  const auto axis = c.get<int64_t>("axis", -1);
  const Term rows = searchedRows(c, axis, c.get<int64_t>("largest", 1) != 0);
  const double count = c.has(1) ? c.constant(1) : static_cast<double>(c.require<int64_t>("k"));
  const Term chosen = positionsOfLargest(rows, count);
  return {c.term(0).moved(axis, -1).picked(chosen).moved(-1, axis), chosen.moved(-1, axis)};
}

static Operands lowerCumSum(const NodeContext &c) {
  const Term sums = c.term(0);
  const Ints axes = c.require(c.intsFrom(1, "axis"), "axis");
  if (axes.size() != 1)
    throw c.error("needs one axis, but has {}", axes.size());
  const int64_t forward = c.get<int64_t>("reverse", 0) == 0 ? 1 : -1;
  const bool isExclusive = c.get<int64_t>("exclusive", 0) != 0;
  // The TorchScript exporter numbers a diagonal's elements by adding up ones, even along the batch.
  if (const std::optional<Term> each = sums.source("broadcast"); each && each->rank() == 0 &&
                                                                 sums.rank() == 1 && forward == 1 &&
                                                                 !sums.dim(axes[0]).isStatic()) {
    const Term counts = Term::positions(c, sums.dim(0)) + (isExclusive ? 0 : 1);
    return {(each->isFloat() ? counts.floats() : counts) * *each};
  }
  return {runningSums(sums, axes[0], forward, isExclusive)};
}

Lowerings orderLowerings() {
  const std::vector<std::string_view> search{"axis", "keepdims", "select_last_index"};
  return {
      {.type = "ArgMax", .lower = lowerArgExtreme, .attributes = search},
      {.type = "ArgMin", .lower = lowerArgExtreme, .attributes = search},
      // The result is sorted whether or not it has to be.
      {.type = "TopK",
       .lower = lowerTopK,
       .maxInputs = 2,
       .attributes = {"axis", "k", "largest", "sorted"}},
      {.type = "CumSum",
       .lower = lowerCumSum,
       .maxInputs = 2,
       .attributes = {"exclusive", "reverse"}},
  };
}

} // namespace shardc::ir::onnx
