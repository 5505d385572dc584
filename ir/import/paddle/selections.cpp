#include "ir/import/paddle/selections.h"

#include "ir/core/axes.h"
#include "ir/import/common/masks.h"
#include "ir/import/common/positions.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static bool worksByElement(const NodeContext &c) {
  static const std::set<std::string_view> types{
      "abs",      "assign", "bce_loss",      "cast",
      "clip",     "exp",    "fill_any_like", "huber_loss",
      "log",      "log1p",  "logsigmoid",    "pow",
      "relu",     "scale",  "sigmoid",       "sigmoid_cross_entropy_with_logits",
      "softplus", "sqrt",   "square",        "tanh"};
  return (c.node.type.starts_with("elementwise_") || types.contains(c.node.type)) &&
         !c.flag("normalize");
}

static Lowered lowerByElement(const NodeContext &c, const Lowering &lowering, const Term &mask,
                              MaskOf maskOf) {
  NodeContext::Arguments arguments;
  for (const auto &[slot, names] : c.node.inputs)
    for (const auto [name, operand] : llvm::zip(names, c.all(slot))) {
      const Term x(c, operand);
      const std::optional<ValueId> own = maskOf(name);
      if (own ? !areSameMask(mask, {c, *own}) : x.rank() > 1 || product(x.shape()) != Dim(1))
        throw c
            .error("combines a selection with '{}', which is no number and no selection by the "
                   "same mask",
                   name)
            .fix(kEndTheSelection);
      // An element that is left out must not fail a check, nor make a gradient NaN.
      arguments[slot].emplace_back(Operand(own ? withRowsFilled(x, mask, x.like(1)) : x));
    }
  return {lowering.lower(NodeContext(c.builder, c, c.index, std::move(arguments))), mask.value()};
}

/// Each example's selected elements as one row.
static Term rowsOfSelected(const NodeContext &c, const Term &mask) {
  const std::vector<Size> sizes = c.sizes("shape", {"ShapeTensor", "Shape"});
  const Shape all = mask.rank() == 0 ? Shape{} : mergeAxes(c, mask.shape(), 1, mask.rank());
  if (all.empty() || all[0] != Dim::batch() || sizes.size() != 2 || !sizes[1].isFixed() ||
      sizes[1].fixed < 1 || sizes[1].fixed > all[1].factor)
    throw c.error("reshapes a selection to other than a row of fixed size for each example")
        .fix(kEndTheSelection);
  const int64_t width = sizes[1].fixed, extent = fixedExtent(c, all, 1);
  const Term counts = runningSums(mask.floats().reshaped(all).detached(), 1);
  const Term positions =
      firstAbove(counts, Term::positions(c, width).floats().broadcast({all[0], width}));
  // An example that selects more or fewer gets positions out of range, which stop the run.
  const Term fits =
      isEqual(counts.sliced(1, extent - 1, 1), counts.like(static_cast<double>(width)));
  return c.term().reshaped(all).picked(positions +
                                       isZero(fits).integers() * static_cast<double>(extent));
}

static Term endSelection(const NodeContext &c, const Term &mask) {
  const std::string &type = c.node.type;
  if (type == "reshape" || type == "reshape2")
    return rowsOfSelected(c, mask);
  if ((type != "reduce_sum" && type != "reduce_mean" && type != "mean") || !c.term().isFloat())
    throw c.error("reads a masked_select, whose size depends on the data").fix(kEndTheSelection);
  const Term kept = withRowsFilled(c.term(), mask, c.term().like(0));
  const Term sum(c, sumOver(c, kept.value(), axesFrom(0, kept.rank())));
  return type == "reduce_sum" ? sum : sum / selectedCount(mask);
}

Lowered lowerWithSelections(const NodeContext &c, const Lowering &lowering, MaskOf maskOf) {
  for (const std::string &name : namesIn(c.node.inputs)) {
    const std::optional<ValueId> mask = maskOf(name);
    if (!mask)
      continue;
    if (worksByElement(c))
      return lowerByElement(c, lowering, {c, *mask}, maskOf);
    if (name != c.node.input("X"))
      throw c.error("reads a masked_select, whose size depends on the data").fix(kEndTheSelection);
    return {.results = {endSelection(c, {c, *mask})}};
  }
  Lowered lowered{.results = lowering.lower(c)};
  if (c.node.type == "masked_select")
    lowered.mask = c.term("Mask").integers().broadcast(c.shapeOf(lowered.results.front())).value();
  return lowered;
}

} // namespace shardc::ir::paddle
