// An embedding bag, as a lookup and a pool over each example's rows.
#include "ir/core/ragged.h"
#include "ir/import/onnx/bag_loops.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace shardc::ir::onnx {

/// The distance between offsets that do not depend on the data, if all bags have that many ids.
static std::optional<int64_t> evenBagSize(const NodeContext &c, const Dim &idCount) {
  const Size total = c.fixedBatch && !idCount.isStatic()
                         ? Size{.fixed = idCount.factor * *c.fixedBatch}
                         : Size::of(idCount);
  if (c.has(bag::Stride)) {
    const std::vector<Size> &limit = c.sizes(bag::Limit), &stride = c.sizes(bag::Stride);
    const bool spansIds = limit == std::vector{total} || limit == std::vector{Size::of(idCount)};
    return spansIds && stride.size() == 1 && stride[0].isFixed() ? std::optional(stride[0].fixed)
                                                                 : std::nullopt;
  }
  const KnownInts *known = c.known(bag::Offsets);
  Ints bounds = known != nullptr ? known->fixedValues().value_or(Ints{}) : Ints{};
  if (bounds.empty() || !total.isFixed())
    return std::nullopt;
  if (bounds.back() != total.fixed)
    bounds.push_back(total.fixed);
  const int64_t size = total.fixed / std::max<int64_t>(std::ssize(bounds) - 1, 1);
  for (const auto [index, bound] : llvm::enumerate(bounds))
    if (bound != static_cast<int64_t>(index) * size)
      return std::nullopt;
  return size;
}

namespace {

/// The ids of all bags: a row of one size for each, or lists end to end.
class Bags {
public:
  explicit Bags(const NodeContext &c) : c_(c) {
    const Shape flat = mergeAxes(c, c.shape(bag::Ids), 0, c.term(bag::Ids).rank());
    if (!c.has(bag::Offsets) && !c.has(bag::Stride)) {
      shape_ = flat;
      lengths_ = lengthsFor(c.builder.program(), flat.front());
      if (!lengths_)
        throw c.error("has offsets as an input, but ids of shape {}", ir::toString(flat))
            .fix("give the model each bag's ids as a flat input of their own");
      return;
    }
    const int64_t size = evenBagSize(c, flat.front()).value_or(0);
    if (size < 1 || flat.front().factor % size != 0)
      throw c.error("has offsets that the model computes")
          .fix("make the offsets an input, and feed it with `offsets_of` under [data.inputs]");
    shape_ = {Dim(flat.front().factor / size, flat.front().symbol), size};
  }

  /// The ids, or something with an element for each.
  Term arranged(const Term &flat) const { return flat.reshaped(shape_); }

  /// `kind` is "sum", "mean" or "max". An empty bag gives zeros.
  Term pooled(const Term &rows, const std::string &kind) const {
    if (lengths_)
      return {c_, c_.builder.add("pool_segments", {rows.value(), *lengths_}, {{"kind", kind}})};
    if (kind == "max")
      return rows.max(1).squeezed(1);
    return {c_, kind == "sum" ? sumOver(c_, rows.value(), {1}) : meanOver(c_, rows.value(), {1})};
  }

private:
  const NodeContext &c_;
  Shape shape_;
  std::optional<ValueId> lengths_;
};

} // namespace

static Operands lowerBag(const NodeContext &c) {
  const std::string reduce = c.choice("reduce", {"ReduceSum", "ReduceMean", "ReduceMax"});
  const std::string kind = llvm::StringRef(reduce).drop_front(sizeof "Reduce" - 1).lower();
  if (c.term(bag::Table).rank() != 2)
    throw c.error("needs a matrix as its table, but has {}", ir::toString(c.shape(bag::Table)));
  const Bags bags(c);
  const Term ids = bags.arranged(c.term(bag::Ids));
  const auto *padding = c.find<int64_t>("padding");
  Term rows(c, c.builder.add("lookup", {c.value(bag::Table), ids.value()},
                             {{"ids", std::string("from_end")},
                              {"padding", padding != nullptr ? Ints{*padding} : Ints{}}}));
  if (c.has(bag::Weights))
    rows = rows * bags.arranged(c.term(bag::Weights)).unsqueezed(-1);
  if (padding == nullptr || kind == "sum")
    return {bags.pooled(rows, kind)};

  const Term isReal = isZero(isEqual(ids, Term::integer(c, *padding))).floats().unsqueezed(-1);
  const Term counts = bags.pooled(isReal, "sum");
  if (kind == "max")
    return {bags.pooled(select(isReal, rows, rows.like(-kInfinity)), kind).combine("keep", counts)};
  const Term sums = bags.pooled(rows, "sum");
  return {sums / larger(counts, counts.like(1))};
}

Lowerings bagLowerings() {
  return {{.type = kBagType,
           .lower = lowerBag,
           .maxInputs = bag::Count,
           .attributes = {"padding", "reduce"}}};
}

} // namespace shardc::ir::onnx
