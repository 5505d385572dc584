#include "ir/core/axes.h"
#include "passes/simplify/rewriter.h"
#include "passes/simplify/simplify_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace shardc::passes {

using namespace ir;

/// With fewer terms from each example, a sum over the batch gains nothing from running on tiles.
static constexpr int64_t kLeastTerms = 8;

/// Whether the op is the weight gradient of a matmul on rows that follow the batch.
static bool sumsOuterProducts(const Rewriter &r, const Op &op) {
  if (!op.is("matmul") || op.get<int64_t>("transpose_a") == 0 ||
      op.get<int64_t>("transpose_b") != 0)
    return false;
  const Shape shape = r.shapeOf(op.operands.front());
  return shape.size() == 2 && shape.front().symbol == kBatchSymbol &&
         isStatic(r.shapeOf(op.results.front()));
}

/// Sums each example's terms first.
static Rewriter::Replacement sumInTwoSteps(Rewriter &r, ValueId terms, Ints axes) {
  Shape shape = r.shapeOf(terms);
  if (axes.empty() || axes.front() != 0 || shape.front().symbol != kBatchSymbol ||
      !isStatic(llvm::ArrayRef(shape).drop_front()) || shape.size() == kMaxRank)
    return std::nullopt;
  int64_t count = 1;
  for (const int64_t axis : axes)
    count *= shape[axis].factor;
  if (count < kLeastTerms)
    return std::nullopt;
  if (shape.front().factor == 1) {
    axes.erase(axes.begin());
  } else {
    shape.front().symbol.clear();
    shape.insert(shape.begin(), Dim::batch());
    for (int64_t &axis : axes)
      ++axis;
  }
  return r.add("reduce_sum", {r.add("reduce_sum", {r.reshape(terms, shape)}, {{"axes", axes}})},
               {{"axes", Ints{0}}});
}

namespace {

/// The terms of a tree of `add` ops, by how they can be joined.
class SumOfTerms {
public:
  SumOfTerms(Rewriter &rewriter, Shape shape) : r_(rewriter), shape_(std::move(shape)) {}

  void add(ValueId term) {
    const ValueId source = r_.behindReshape(term);
    if (const Op *slice = r_.makerOf(term, "slice_grad");
        slice != nullptr && slice->get<int64_t>("step") == 1)
      slices_[slice->get<int64_t>("axis")].emplace(slice->get<int64_t>("start"), slice);
    else if (const Op *matmul = r_.makerOf(source, "matmul");
             matmul != nullptr && sumsOuterProducts(r_, *matmul) && hasOneTermEach(*matmul))
      batchSums_[sizesOf(source)].push_back(matmul);
    else if (const Op *sum = r_.makerOf(source, "reduce_sum");
             sum != nullptr && sum->get<Ints>("axes") == Ints{0} && hasOneTermEach(*sum))
      batchSums_[sizesOf(source)].push_back(sum);
    else
      terms_.push_back(term);
  }

  /// Nothing if no terms can be joined.
  Rewriter::Replacement finish() {
    for (const auto &[axis, slices] : slices_)
      joinSlices(axis, slices);
    for (const std::vector<const Op *> &sums : llvm::make_second_range(batchSums_))
      joinBatchSums(sums);
    if (!hasJoined_)
      return std::nullopt;
    ValueId total = terms_.front();
    for (const ValueId term : llvm::drop_begin(terms_))
      total = r_.add("add", {total, term});
    return total;
  }

private:
  using SlicesByStart = std::multimap<int64_t, const Op *>;

  bool hasOneTermEach(const Op &op) const {
    const Shape shape = r_.shapeOf(op.operands.front());
    return shape.size() == 2 && shape.front() == Dim::batch() && shape.back().isStatic();
  }

  Ints sizesOf(ValueId value) const {
    Ints sizes;
    for (const Dim &dim : r_.shapeOf(value))
      sizes.push_back(dim.factor);
    return sizes;
  }

  /// Each round lays as many slices side by side as fit, with zeros between them.
  void joinSlices(int64_t axis, SlicesByStart slices) {
    while (!slices.empty()) {
      const Op *first = slices.begin()->second;
      Values parts;
      int64_t end = 0, count = 0;
      const auto fillUpTo = [&](int64_t position) {
        Shape gap = shape_;
        gap[axis] = position - end;
        if (position > end)
          parts.push_back(r_.add("broadcast", {r_.scalar(0)}, {{"shape", gap}}));
      };
      for (auto next = slices.begin(); next != slices.end(); next = slices.lower_bound(end)) {
        fillUpTo(next->first);
        parts.push_back(next->second->operands.front());
        end = next->first + r_.shapeOf(parts.back())[axis].factor;
        slices.erase(next);
        ++count;
      }
      fillUpTo(shape_[axis].factor);
      hasJoined_ |= count > 1;
      terms_.push_back(count > 1 ? r_.add("concat", parts, {{"axis", axis}}) : first->results[0]);
    }
  }

  /// The ops' operands at this index, as [B, ops, columns].
  ValueId stacked(llvm::ArrayRef<const Op *> ops, size_t index) {
    Values rows;
    for (const Op *op : ops)
      rows.push_back(op->operands[index]);
    return r_.reshape(r_.add("concat", rows, {{"axis", int64_t{1}}}),
                      {Dim::batch(), std::ssize(ops), r_.shapeOf(rows.front()).back()});
  }

  void joinBatchSums(llvm::ArrayRef<const Op *> sums) {
    if (std::ssize(sums) < kLeastTerms) {
      for (const Op *sum : sums)
        terms_.push_back(r_.reshape(sum->results.front(), shape_));
      return;
    }
    hasJoined_ = true;
    const ValueId first = stacked(sums, 0);
    const ValueId total =
        sums.front()->is("matmul")
            ? r_.add("outer_sum", {first, stacked(sums, 1)})
            : r_.add("reduce_sum", {r_.add("reduce_sum", {first}, {{"axes", Ints{1}}})},
                     {{"axes", Ints{0}}});
    terms_.push_back(r_.reshape(total, shape_));
  }

  Rewriter &r_;
  Shape shape_;
  std::map<int64_t, SlicesByStart> slices_;
  /// By their results' sizes, of which a matmul has two and a reduce_sum one.
  std::map<Ints, std::vector<const Op *>> batchSums_;
  Values terms_;
  bool hasJoined_ = false;
};

} // namespace

static bool addsAlike(const Program &program, const Op &op) {
  return op.is("add") && program.typeOf(op.operands[0]) == program.typeOf(op.operands[1]) &&
         program.typeOf(op.operands[0]).dtype == DType::F32;
}

/// For each value, whether it is a partial sum that only one further `add` reads.
static std::vector<bool> innerSums(const Program &program) {
  std::vector<int> uses(program.values.size());
  for (const Output &output : program.outputs)
    uses[output.value] += 2;
  for (const Op &op : program.ops)
    for (const ValueId operand : op.operands)
      uses[operand] += addsAlike(program, op) ? 1 : 2;
  std::vector<bool> isInner(uses.size());
  for (const Op &op : program.ops)
    if (addsAlike(program, op))
      isInner[op.results.front()] = uses[op.results.front()] == 1;
  return isInner;
}

void regroupSums(const Module &module, Program &program) {
  const std::vector<bool> isInner = innerSums(program);
  Rewriter r(module, program);
  r.run([&](const Op &op) -> Rewriter::Replacement {
    if (op.is("reduce_sum"))
      return sumInTwoSteps(r, op.operands.front(), op.get<Ints>("axes"));
    if (sumsOuterProducts(r, op) && r.shapeOf(op.operands.front()).front().factor >= kLeastTerms)
      return r.add("outer_sum", op.operands);
    if (!addsAlike(program, op) || isInner[op.results.front()])
      return std::nullopt;
    SumOfTerms sum(r, r.shapeOf(op.results.front()));
    for (Values open{op.operands[1], op.operands[0]}; !open.empty();) {
      const ValueId term = open.back();
      open.pop_back();
      if (term < std::ssize(isInner) && isInner[term])
        llvm::append_range(open, llvm::reverse(r.makerOf(term, "add")->operands));
      else
        sum.add(term);
    }
    return sum.finish();
  });
}

} // namespace shardc::passes
