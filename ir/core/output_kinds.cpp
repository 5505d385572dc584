#include "ir/core/output_kinds.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

namespace shardc::ir {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

bool isPoint(Bounds x) { return x.low == x.high; }
bool isFinite(Bounds x) { return std::isfinite(x.low) && std::isfinite(x.high); }
/// Allows for constants such as 1/3, and for an epsilon that is added before a logarithm.
bool isInUnit(Bounds x) { return x.low >= -1e-5 && x.high <= 1 + 1e-5; }

Bounds hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Bounds timesBounds(Bounds a, Bounds b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::ranges::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Bounds arithmeticBounds(const Op &op, Bounds a, Bounds b) {
  if (op.is("add"))
    return {a.low + b.low, a.high + b.high};
  if (op.is("sub"))
    return {a.low - b.high, a.high - b.low};
  if (op.is("div"))
    return b.low >= 0 && b.high > 0 ? timesBounds(a, {1 / b.high, 1 / std::abs(b.low)}) : Bounds{};
  if (op.is("keep"))
    return timesBounds(a, {b.low > 0 ? 1.0 : 0.0, b.high > 0 ? 1.0 : 0.0});
  const Bounds product = timesBounds(a, b);
  return {op.operands[0] == op.operands[1] ? std::max(product.low, 0.0) : product.low,
          product.high};
}

/// Whether training can make a value negative, from least sure to most.
enum class Freedom : uint8_t { Unknown, Normalized, Free };

/// What is known of a value.
struct Traits {
  Bounds bounds;
  Freedom freedom = Freedom::Unknown;
  /// `Distribution` allows for a positive factor, which a mixture's terms have.
  OutputKind kind = OutputKind::Unknown;
  /// Of terms that a softmax has weighted: how many add up to a mean, which stays in `bounds`.
  int64_t mixedTerms = 0;
};

class OutputAnalysis {
public:
  explicit OutputAnalysis(const Program &program)
      : program_(program), sources_(definingOps(program)), traits_(program.values.size()) {
    for (const Op &op : program.ops)
      for (const ValueId result : op.results)
        traits_[result] = traitsOf(op, result);
  }

  OutputKind kindOf(ValueId value) const {
    const Traits &traits = traits_[value];
    if (isProbability(value))
      return traits.kind == OutputKind::Distribution ? traits.kind : OutputKind::Probability;
    if (traits.kind != OutputKind::Unknown && traits.kind != OutputKind::Distribution)
      return traits.kind;
    return traits.freedom != Freedom::Unknown ? OutputKind::Logit : OutputKind::Unknown;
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
  /// Bounds the work on a formula: its corners double with each value that goes into it.
  static constexpr size_t kMostTerms = 10;
  static constexpr int kMostDepth = 6;

  static bool isArithmetic(const Op &op) { return op.isOneOf({"add", "sub", "mul", "keep"}); }

  const Shape &shapeOf(ValueId value) const { return program_.typeOf(value).shape; }
  Dim lastSize(ValueId value) const { return shapeOf(value).empty() ? 1 : shapeOf(value).back(); }
  Bounds boundsOf(ValueId value) const { return traits_[value].bounds; }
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

  Traits traitsOf(const Op &op, ValueId result) const {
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
    if (op.isOneOf({"concat", "when_training", "choose"}))
      return ofJoin(op);
    if (op.isOneOf({"reshape", "broadcast", "transpose", "slice", "pick", "lookup", "dropout",
                    "row_max", "stop_gradient", "to_float", "limit_batch", "observe", "track"}))
      return ofMove(op, result);
    if (op.isOneOf({"clip", "max", "min"}))
      return ofClip(op);
    return ofFunction(op);
  }

  static Bounds boundsOfLiteral(const Literal &literal) {
    Bounds all{.low = kUnbounded, .high = -kUnbounded};
    const auto include = [&](const auto &values) {
      for (const auto value : values)
        all = hull(all, {static_cast<double>(value), static_cast<double>(value)});
    };
    if (literal.type.dtype == DType::F32)
      include(literal.data.as<float>());
    else
      include(literal.data.as<int64_t>());
    return all.low <= all.high ? all : Bounds{};
  }

  /// For ops whose elements are some of their first operand's.
  Traits ofMove(const Op &op, ValueId result) const {
    const ValueId from = op.operands.front();
    if (const std::optional<ValueId> part = slicedPart(op))
      return traits_[*part];
    Traits traits = traits_[from];
    const bool keepsClasses = lastSize(result) == lastSize(from) && !op.is("pick");
    const bool keepsAll = staticProduct(shapeOf(result)) >= staticProduct(shapeOf(from));
    if (traits.kind == OutputKind::LogDistribution && !keepsClasses)
      traits.kind = OutputKind::LogProbability;
    if (traits.kind == OutputKind::Distribution && !keepsClasses)
      traits.kind = OutputKind::Unknown;
    if (traits.kind == OutputKind::Mixed && !keepsAll)
      return {};
    traits.mixedTerms = keepsAll ? traits.mixedTerms : 0;
    return traits;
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

  Traits ofJoin(const Op &op) const {
    const auto parts = llvm::ArrayRef(op.operands).drop_front(op.is("choose") ? 1 : 0);
    Traits all{.bounds = boundsOf(parts.front()), .kind = traits_[parts.front()].kind};
    for (const ValueId part : parts) {
      all.bounds = hull(all.bounds, boundsOf(part));
      all.freedom = std::max(all.freedom, traits_[part].freedom);
      all.kind = all.kind == traits_[part].kind ? all.kind : OutputKind::Unknown;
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

  Traits withMixedKind(Traits all, llvm::ArrayRef<ValueId> parts) const {
    const auto hasProbabilities = [&](ValueId part) {
      return isProbability(part) || traits_[part].kind == OutputKind::Mixed;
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

  Traits ofClip(const Op &op) const {
    const ValueId x = isPoint(boundsOf(op.operands[0])) ? op.operands.back() : op.operands[0];
    const Bounds a = boundsOf(op.operands[0]), b = boundsOf(op.operands.back());
    Traits traits{.bounds = {std::min(a.low, b.low), std::min(a.high, b.high)}};
    if (op.is("max"))
      traits.bounds = {std::max(a.low, b.low), std::max(a.high, b.high)};
    if (op.is("clip")) {
      const auto clipped = [&](double end) {
        return std::min(std::max(end, op.get<double>("low")), op.get<double>("high"));
      };
      traits.bounds = {clipped(a.low), clipped(a.high)};
    }
    if (op.is("clip") || isPoint(a) || isPoint(b))
      traits.kind = traits_[x].kind;
    if (traits.bounds.low < 0 && traits.bounds.high > 1)
      traits.freedom = traits_[x].freedom;
    return traits;
  }

  Traits ofFunction(const Op &op) const {
    const Traits &x = traits_[op.operands.front()];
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

  Traits ofSum(const Op &op, ValueId result) const {
    const ValueId x = op.operands.front();
    Traits terms = traits_[x];
    if (op.is("pool_segments"))
      return {.freedom = terms.freedom};
    int64_t count = lastSize(x).factor;
    if (op.is("reduce_sum")) {
      count = staticProduct(shapeOf(x)) / std::max<int64_t>(staticProduct(shapeOf(result)), 1);
      if (llvm::is_contained(op.get<Ints>("axes"), std::ssize(shapeOf(x)) - 1))
        terms.kind = OutputKind::Unknown;
    } else {
      const Traits &other = traits_[op.operands[1]];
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

  Traits ofArithmetic(const Op &op, ValueId result) const {
    const ValueId a = op.operands[0], b = op.operands[1];
    Traits traits{.bounds = arithmeticBounds(op, boundsOf(a), boundsOf(b)),
                  .kind = kindOfArithmetic(op, result)};
    if (op.is("mul"))
      traits.mixedTerms = std::max(traits_[a].mixedTerms, traits_[b].mixedTerms);
    if (traits.kind == OutputKind::LogDistribution)
      traits.bounds.high = 0;
    else if (op.is("div") && isShareOf(a, b))
      traits.bounds = {0, 1};
    else if (isArithmetic(op) && isFinite(traits.bounds) && !isInUnit(traits.bounds))
      traits.bounds = boundsAtCorners(result).value_or(traits.bounds);
    if (traits.bounds.low < 0 && traits.bounds.high > 0)
      traits.freedom = freedomOf(op);
    return traits;
  }

  /// Whether the divisor is the dividend, which is not negative, plus something else that is not.
  bool isShareOf(ValueId dividend, ValueId divisor) const {
    const Op *sum = sources_[unshaped(divisor)];
    return sum != nullptr && sum->isOneOf({"add", "reduce_sum"}) &&
           llvm::is_contained(sum->operands, dividend) &&
           llvm::all_of(sum->operands, [&](ValueId term) { return boundsOf(term).low >= 0; });
  }

  Freedom freedomOf(const Op &op) const {
    const ValueId a = op.operands[0], b = op.operands[1];
    const Freedom most = std::max(traits_[a].freedom, traits_[b].freedom);
    if (op.is("keep") || (op.is("div") && isStatic(shapeOf(b))))
      return traits_[a].freedom;
    if (op.is("div"))
      return std::min(traits_[a].freedom, Freedom::Normalized);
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
    if (op.is("div") && isShareOf(a, b) && lastSize(b) != lastSize(result))
      return OutputKind::Distribution;
    const OutputKind first = traits_[a].kind, second = traits_[b].kind;
    if (op.is("add") && first == second)
      return first;
    // A positive factor or an epsilon for all classes alike changes nothing.
    const auto keeps = [&](ValueId x, ValueId other) {
      const Bounds by = boundsOf(other);
      if (traits_[x].kind == OutputKind::Distribution)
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
      if (slice == nullptr || traits_[slice->operands[0]].mixedTerms == 0)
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
  std::vector<Traits> traits_;
};

} // namespace

OutputKind outputKindOf(const Program &program, ValueId output) {
  return OutputAnalysis(program).kindOf(output);
}

Ints probabilityFactorsOf(const Program &program, ValueId output) {
  return OutputAnalysis(program).factorsOfColumns(output);
}

} // namespace shardc::ir
