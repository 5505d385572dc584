#include "ir/core/output_kinds.h"

#include "ir/core/dataflow.h"
#include "ir/core/interval_arithmetic.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::ir {
namespace {

/// Whether training can make a value negative, from least sure to most.
enum class Freedom : uint8_t { Unknown, Normalized, Free };

/// What the analysis knows of a value.
struct Facts {
  Bounds bounds;
  Freedom freedom = Freedom::Unknown;
  /// `Distribution` allows for a positive factor, which a mixture's terms have.
  OutputKind kind = OutputKind::Unknown;
  /// For terms that a softmax has weighted: how many add up to a mean, which stays in `bounds`.
  int64_t mixedTerms = 0;
};

class OutputAnalysis {
public:
  explicit OutputAnalysis(const Program &program)
      : program_(program), sources_(definingOps(program)), facts_(program.values.size()) {
    for (const Op &op : program.ops)
      for (const ValueId result : op.results)
        facts_[result] = factsOf(op, result);
  }

  OutputKind kindOf(ValueId value) const {
    const Facts &facts = facts_[value];
    if (isProbability(value))
      return facts.kind == OutputKind::Distribution ? facts.kind : OutputKind::Probability;
    if (facts.kind != OutputKind::Unknown && facts.kind != OutputKind::Distribution)
      return facts.kind;
    return facts.freedom != Freedom::Unknown ? OutputKind::Logit : OutputKind::Unknown;
  }

  Ints factorsOfColumns(ValueId value) const {
    const Op *op = sources_[unshaped(value)];
    if (op == nullptr || !op->is("concat"))
      return {factorsOf(value)};
    Ints factors;
    for (const ValueId part : op->operands)
      factors.insert(factors.end(), staticProduct(shapeOf(part)), factorsOf(part));
    return factors;
  }

private:
  /// Limits the work on a formula, whose corners double with each term.
  static constexpr size_t kMostTerms = 10;
  static constexpr int kMostDepth = 6;

  static bool isArithmetic(const Op &op) { return op.isOneOf({"add", "sub", "mul", "keep"}); }

  const Shape &shapeOf(ValueId value) const { return program_.typeOf(value).shape; }
  Dim lastSize(ValueId value) const { return shapeOf(value).empty() ? 1 : shapeOf(value).back(); }
  Bounds boundsOf(ValueId value) const { return facts_[value].bounds; }
  bool isProbability(ValueId value) const {
    return isInUnit(boundsOf(value)) && !isPoint(boundsOf(value));
  }

  ValueId unshaped(ValueId value) const {
    while (sources_[value] != nullptr &&
           sources_[value]->isOneOf({"reshape", "broadcast", "to_float", "stop_gradient"}))
      value = sources_[value]->operands.front();
    return value;
  }
  /// The op that makes the value, past changes of shape, if it has this name.
  const Op *madeBy(ValueId value, OpName name) const {
    const Op *op = sources_[unshaped(value)];
    return op != nullptr && op->is(name) ? op : nullptr;
  }

  int64_t factorsOf(ValueId value, int depth = kMostDepth) const {
    if (!isProbability(value))
      return 0;
    const Op *op = depth > 0 ? madeBy(value, "mul") : nullptr;
    return op == nullptr
               ? 1
               : factorsOf(op->operands[0], depth - 1) + factorsOf(op->operands[1], depth - 1);
  }

  Facts factsOf(const Op &op, ValueId result) const {
    if (op.is("read"))
      return {.freedom = Freedom::Free};
    if (op.is("constant"))
      return {.bounds = boundsOfLiteral(op.get<Literal>("value"))};
    if (op.operands.empty())
      return {};
    if (isArithmetic(op) || op.is("div"))
      return ofArithmetic(op, result);
    if (op.isOneOf({"reduce_sum", "matmul", "outer_sum", "pool_segments"}))
      return ofSum(op, result);
    if (op.def->copiesAllOperands || op.is("choose"))
      return ofJoin(op);
    // `wrap` copies only the integers that fit its type, so their bounds may not hold.
    if ((op.def->copying != Copying::None && !op.is("wrap")) ||
        op.isOneOf({"dropout", "row_max", "to_float", "observe", "track"}))
      return ofMove(op, result);
    if (op.isOneOf({"clip", "max", "min"}))
      return ofClip(op);
    return ofFunction(op);
  }

  /// For ops that only select or rearrange the elements of their first operand.
  Facts ofMove(const Op &op, ValueId result) const {
    const ValueId from = op.operands.front();
    if (const std::optional<ValueId> part = slicedPart(op))
      return facts_[*part];
    Facts facts = facts_[from];
    const bool keepsClasses = lastSize(result) == lastSize(from) && !op.is("pick");
    const bool keepsAll = staticProduct(shapeOf(result)) >= staticProduct(shapeOf(from));
    if (facts.kind == OutputKind::LogDistribution && !keepsClasses)
      facts.kind = OutputKind::LogProbability;
    if (facts.kind == OutputKind::Distribution && !keepsClasses)
      facts.kind = OutputKind::Unknown;
    if (facts.kind == OutputKind::Mixed && !keepsAll)
      return {};
    facts.mixedTerms = keepsAll ? facts.mixedTerms : 0;
    return facts;
  }

  /// The operand of a concat that a slice takes out again.
  std::optional<ValueId> slicedPart(const Op &slice) const {
    const Op *join = slice.is("slice") ? sources_[slice.operands[0]] : nullptr;
    if (join == nullptr || !join->is("concat") ||
        join->attribute("axis") != slice.attribute("axis"))
      return std::nullopt;
    int64_t start = slice.get<int64_t>("start");
    for (const ValueId part : join->operands) {
      const int64_t size = shapeOf(part)[slice.get<int64_t>("axis")].factor;
      if (start == 0 && size == slice.get<int64_t>("size") && slice.get<int64_t>("step") == 1)
        return part;
      start -= size;
    }
    return std::nullopt;
  }

  Facts ofJoin(const Op &op) const {
    const auto parts = llvm::ArrayRef(op.operands).drop_front(op.is("choose") ? 1 : 0);
    Facts all{.bounds = boundsOf(parts.front()), .kind = facts_[parts.front()].kind};
    for (const ValueId part : parts) {
      all.bounds = hull(all.bounds, boundsOf(part));
      all.freedom = std::max(all.freedom, facts_[part].freedom);
      all.kind = all.kind == facts_[part].kind ? all.kind : OutputKind::Unknown;
    }
    if (!op.is("concat") || op.get<int64_t>("axis") + 1 < std::ssize(shapeOf(parts.front())))
      return withMixedKind(all, parts);
    if (all.kind == OutputKind::Distribution || all.kind == OutputKind::LogDistribution)
      all.kind = OutputKind::Unknown;
    if (parts.size() == 2 && lastSize(parts[0]) == Dim(1) &&
        (isComplement(parts[0], parts[1]) || isComplement(parts[1], parts[0])))
      all.kind = OutputKind::Distribution;
    return withMixedKind(all, parts);
  }

  Facts withMixedKind(Facts all, llvm::ArrayRef<ValueId> parts) const {
    const auto hasProbabilities = [&](ValueId part) {
      return isProbability(part) || facts_[part].kind == OutputKind::Mixed;
    };
    if (!isInUnit(all.bounds) && llvm::any_of(parts, hasProbabilities))
      all.kind = OutputKind::Mixed;
    return all;
  }

  /// Whether `a` is 1 - `b`.
  bool isComplement(ValueId a, ValueId b) const {
    const Op *op = madeBy(a, "sub");
    return op != nullptr && boundsOf(op->operands[0]).low == 1 &&
           isPoint(boundsOf(op->operands[0])) && unshaped(op->operands[1]) == unshaped(b);
  }

  Facts ofClip(const Op &op) const {
    const ValueId x = isPoint(boundsOf(op.operands[0])) ? op.operands.back() : op.operands[0];
    const Bounds a = boundsOf(op.operands[0]), b = boundsOf(op.operands.back());
    Facts facts{.bounds = {std::min(a.low, b.low), std::min(a.high, b.high)}};
    if (op.is("max"))
      facts.bounds = {std::max(a.low, b.low), std::max(a.high, b.high)};
    if (op.is("clip")) {
      const auto clipped = [&](double end) {
        return std::min(std::max(end, op.get<double>("low")), op.get<double>("high"));
      };
      facts.bounds = {clipped(a.low), clipped(a.high)};
    }
    if (op.is("clip") || isPoint(a) || isPoint(b))
      facts.kind = facts_[x].kind;
    if (facts.bounds.low < 0 && facts.bounds.high > 1)
      facts.freedom = facts_[x].freedom;
    return facts;
  }

  Facts ofFunction(const Op &op) const {
    const Facts &x = facts_[op.operands.front()];
    const auto [low, high] = x.bounds;
    if (op.is("softmax"))
      return {.bounds = {0, 1},
              .kind = lastSize(op.operands[0]).factor > 1 ? OutputKind::Distribution
                                                          : OutputKind::Unknown,
              .mixedTerms = lastSize(op.operands[0]).factor};
    if (op.is("neg"))
      return {.bounds = {-high, -low},
              .freedom = x.freedom,
              .kind = madeBy(op.operands[0], "bce_with_logits") != nullptr
                          ? OutputKind::LogProbability
                          : OutputKind::Unknown};
    if (op.is("exp"))
      return {.bounds = {std::exp(low), std::exp(high)},
              .kind = x.kind == OutputKind::LogDistribution ? OutputKind::Distribution
                                                            : OutputKind::Unknown};
    if (op.is("log") && isProbability(op.operands[0]))
      return {.bounds = {.high = 0},
              .kind = x.kind == OutputKind::Distribution ? OutputKind::LogDistribution
                                                         : OutputKind::LogProbability};
    if (op.is("relu"))
      return {.bounds = {std::max(low, 0.0), std::max(high, 0.0)}};
    if (op.is("sqrt") || (op.is("pow") && boundsOf(op.operands[1]).low > 0 && low >= 0))
      return {.bounds = {0, isInUnit(x.bounds) ? 1 : kUnbounded}};
    return {.bounds = op.def->bounds};
  }

  Facts ofSum(const Op &op, ValueId result) const {
    const ValueId x = op.operands.front();
    Facts terms = facts_[x];
    if (op.is("pool_segments"))
      return {.freedom = terms.freedom};
    int64_t count = lastSize(x).factor;
    if (op.is("reduce_sum")) {
      count = staticProduct(shapeOf(x)) / std::max<int64_t>(staticProduct(shapeOf(result)), 1);
      if (llvm::is_contained(op.get<Ints>("axes"), std::ssize(shapeOf(x)) - 1))
        terms.kind = OutputKind::Unknown;
    } else {
      const Facts &other = facts_[op.operands[1]];
      if (op.is("matmul") && op.get<int64_t>("transpose_a") != 0)
        count = shapeOf(x).end()[-2].factor;
      terms = {.bounds = timesBounds(terms.bounds, other.bounds),
               .freedom = std::max(terms.freedom, other.freedom),
               .mixedTerms = std::max(terms.mixedTerms, other.mixedTerms)};
    }
    const auto factor = static_cast<double>(terms.mixedTerms == count ? 1 : count);
    return {.bounds = timesBounds(terms.bounds, {factor, factor}),
            .freedom = terms.freedom,
            .kind = terms.kind == OutputKind::Distribution ? terms.kind : OutputKind::Unknown};
  }

  Facts ofArithmetic(const Op &op, ValueId result) const {
    const ValueId a = op.operands[0], b = op.operands[1];
    Facts facts{.bounds = arithmeticBounds(op, boundsOf(a), boundsOf(b)),
                .kind = kindOfArithmetic(op, result)};
    if (op.is("mul"))
      facts.mixedTerms = std::max(facts_[a].mixedTerms, facts_[b].mixedTerms);
    if (facts.kind == OutputKind::LogDistribution)
      facts.bounds.high = 0;
    else if (op.is("div") && isFractionOf(a, b))
      facts.bounds = {0, 1};
    else if (isArithmetic(op) && isFinite(facts.bounds) && !isInUnit(facts.bounds))
      facts.bounds = boundsAtCorners(result).value_or(facts.bounds);
    if (facts.bounds.low < 0 && facts.bounds.high > 0)
      facts.freedom = freedomOf(op);
    return facts;
  }

  /// Whether the divisor is the dividend, which is not negative, plus something else that is not.
  bool isFractionOf(ValueId dividend, ValueId divisor) const {
    const Op *sum = sources_[unshaped(divisor)];
    return sum != nullptr && sum->isOneOf({"add", "reduce_sum"}) &&
           llvm::is_contained(sum->operands, dividend) &&
           llvm::all_of(sum->operands, [&](ValueId term) { return boundsOf(term).low >= 0; });
  }

  Freedom freedomOf(const Op &op) const {
    const ValueId a = op.operands[0], b = op.operands[1];
    const Freedom most = std::max(facts_[a].freedom, facts_[b].freedom);
    if (op.is("keep") || (op.is("div") && isStatic(shapeOf(b))))
      return facts_[a].freedom;
    if (op.is("div"))
      return std::min(facts_[a].freedom, Freedom::Normalized);
    // Learnt weights may mix probabilities, and a cosine may be shifted to lie from 0 to 1.
    const auto weighs = [&](ValueId weight, ValueId x) {
      return isStatic(shapeOf(weight)) && isProbability(x);
    };
    const bool isShifted = isPoint(boundsOf(a)) || isPoint(boundsOf(b));
    if (op.is("mul") ? weighs(a, b) || weighs(b, a) : most == Freedom::Normalized && isShifted)
      return Freedom::Unknown;
    return most;
  }

  OutputKind kindOfArithmetic(const Op &op, ValueId result) const {
    const ValueId a = op.operands[0], b = op.operands[1];
    if (op.is("sub") && lastSize(a).factor > 1 && lastSize(b) == Dim(1) && isLogSumExp(b))
      return OutputKind::LogDistribution;
    if (op.is("div") && isFractionOf(a, b) && lastSize(b) != lastSize(result))
      return OutputKind::Distribution;
    const OutputKind first = facts_[a].kind, second = facts_[b].kind;
    if (op.is("add") && first == second)
      return first;
    // A positive factor or an epsilon for all classes alike changes nothing.
    const auto keeps = [&](ValueId x, ValueId other) {
      const Bounds by = boundsOf(other);
      if (facts_[x].kind == OutputKind::Distribution)
        return !op.is("sub") && lastSize(other) == Dim(1) && by.low >= 0;
      return op.is("mul") && isPoint(by) && by.low == 1;
    };
    if (keeps(a, b))
      return first;
    return !op.is("div") && keeps(b, a) ? second : OutputKind::Unknown;
  }

  /// Importers add the largest logit back, or a correction.
  bool isLogSumExp(ValueId value, bool mayAdd = true) const {
    if (const Op *add = mayAdd ? madeBy(value, "add") : nullptr)
      return llvm::any_of(add->operands, [&](ValueId term) { return isLogSumExp(term, false); });
    const Op *log = madeBy(value, "log");
    const Op *sum = log != nullptr ? madeBy(log->operands[0], "reduce_sum") : nullptr;
    return sum != nullptr && madeBy(sum->operands[0], "exp") != nullptr;
  }

  /// The value of a formula where each of its `terms` is at the end that a bit of `corner` picks.
  /// Adds the terms that it meets to the list.
  double atCorner(ValueId value, uint64_t corner, Values &terms, int depth) const {
    value = unshaped(value);
    const Bounds bounds = boundsOf(value);
    const Op *op = depth > 0 ? sources_[value] : nullptr;
    const auto operand = [&](size_t index) {
      return atCorner(op->operands[index], corner, terms, depth - 1);
    };
    if (isPoint(bounds))
      return bounds.low;
    // `where` takes one of two values, by a condition and by its negation.
    if (op != nullptr && op->is("equal") && isProbability(op->operands[0]) &&
        isPoint(boundsOf(op->operands[1])))
      return operand(0) == boundsOf(op->operands[1]).low ? 1 : 0;
    if (op != nullptr && isArithmetic(*op)) {
      const double a = operand(0), b = operand(1);
      return arithmeticBounds(*op, {a, a}, {b, b}).low;
    }
    if (!llvm::is_contained(terms, value))
      terms.push_back(value);
    const auto bit = static_cast<size_t>(llvm::find(terms, value) - terms.begin());
    return bit < kMostTerms && (corner >> bit & 1) != 0 ? bounds.high : bounds.low;
  }

  /// Whether a corner gives 1 to two classes of one softmax.
  bool isImpossible(uint64_t corner, const Values &terms) const {
    std::map<ValueId, int64_t> chosen;
    for (const auto [bit, term] : llvm::enumerate(terms)) {
      const Op *slice = (corner >> bit & 1) != 0 ? madeBy(term, "slice") : nullptr;
      if (slice == nullptr || facts_[slice->operands[0]].mixedTerms == 0)
        continue;
      const auto start = slice->get<int64_t>("start");
      if (chosen.try_emplace(slice->operands[0], start).first->second != start)
        return true;
    }
    return false;
  }

  /// Bounds forget that g * p + (1 - g) * q has the same g twice. A formula that is linear in
  /// each of its terms has its extremes where all terms have theirs.
  std::optional<Bounds> boundsAtCorners(ValueId value) const {
    Values terms;
    const double first = atCorner(value, 0, terms, kMostDepth);
    if (terms.size() > kMostTerms ||
        !llvm::all_of(terms, [&](ValueId term) { return isProbability(term); }))
      return std::nullopt;
    Bounds all{.low = first, .high = first};
    for (uint64_t corner = 1; corner < uint64_t{1} << terms.size(); ++corner)
      if (!isImpossible(corner, terms)) {
        const double here = atCorner(value, corner, terms, kMostDepth);
        all = hull(all, {here, here});
      }
    return isInUnit(all) && !isPoint(all) ? std::optional(all) : std::nullopt;
  }

  const Program &program_;
  std::vector<const Op *> sources_;
  std::vector<Facts> facts_;
};

} // namespace

OutputKind outputKindOf(const Program &program, ValueId output) {
  return OutputAnalysis(program).kindOf(output);
}

Ints probabilityFactorsOf(const Program &program, ValueId output) {
  return OutputAnalysis(program).factorsOfColumns(output);
}

} // namespace shardc::ir
