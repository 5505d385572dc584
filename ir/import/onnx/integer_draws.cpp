#include "ir/import/onnx/integer_draws.h"

#include <llvm/ADT/bit.h>

#include <cmath>

namespace shardc::ir::onnx {

namespace {

struct WholeNumber {
  Size value;
  /// Whether the file has it only as a float, which the exporter may have rounded.
  bool isStoredAsFloat = false;
};

/// A tensor that `draw` makes uniform from `low` up to `high`.
struct UniformRange {
  const Node *draw = nullptr;
  WholeNumber low, high;
};

/// How many nodes an exporter puts between a draw or a bound and its use.
constexpr int kNodesToLookBack = 4;

} // namespace

static std::optional<WholeNumber> wholeNumberOf(double number) {
  if (number != std::trunc(number) || std::abs(number) > 0x1p61)
    return std::nullopt;
  return WholeNumber{.value = {.fixed = static_cast<int64_t>(number)},
                     .isStoredAsFloat = std::abs(number) > 1};
}

static std::optional<WholeNumber> combined(SizeOp operation, std::optional<WholeNumber> a,
                                           std::optional<WholeNumber> b) {
  const std::optional<Size> value = a && b ? operation(a->value, b->value) : std::nullopt;
  if (!value)
    return std::nullopt;
  return WholeNumber{.value = *value, .isStoredAsFloat = a->isStoredAsFloat || b->isStoredAsFloat};
}

/// Looks behind the casts to float, which lose the last digits.
static std::optional<WholeNumber> wholeNumberIn(const NodeContext &c, const std::string &tensor,
                                                int depth = kNodesToLookBack) {
  const Term term(c, c.operands.lookup(tensor));
  if (const KnownInts *known = term.known()) {
    if (known->values.size() != 1 || c.selections.maskCountedBy(known->values.front()))
      return std::nullopt;
    return WholeNumber{.value = known->values.front()};
  }
  const Node *maker = depth > 0 && term.isFloat() ? c.makers.lookup(tensor) : nullptr;
  if (maker != nullptr && maker->isOneOf("Cast CastLike"))
    return wholeNumberIn(c, maker->inputs[0], depth - 1);
  if (maker != nullptr && maker->type == "Sub")
    return combined(subtract, wholeNumberIn(c, maker->inputs[0], depth - 1),
                    wholeNumberIn(c, maker->inputs[1], depth - 1));
  return wholeNumberOf(term.number().value_or(NAN));
}

static std::optional<UniformRange> rangeOf(const Node *draw, std::optional<WholeNumber> low,
                                           std::optional<WholeNumber> high) {
  if (!low || !high)
    return std::nullopt;
  return UniformRange{.draw = draw, .low = *low, .high = *high};
}

static std::optional<UniformRange> uniformRangeIn(const NodeContext &c, const std::string &tensor,
                                                  int depth = kNodesToLookBack) {
  const Node *maker = depth > 0 ? c.makers.lookup(tensor) : nullptr;
  if (maker == nullptr)
    return std::nullopt;
  if (maker->isOneOf("RandomUniform RandomUniformLike")) {
    const auto bound = [&](std::string_view name, float fallback) {
      const auto *given = maker->findAttribute<float>(name);
      return wholeNumberOf(given != nullptr ? *given : fallback);
    };
    return rangeOf(maker, bound("low", 0), bound("high", 1));
  }
  if (!maker->isOneOf("Add Mul"))
    return std::nullopt;
  const SizeOp operation = maker->type == "Add" ? add : multiply;
  for (const size_t side : {0, 1})
    if (const std::optional<UniformRange> inner =
            uniformRangeIn(c, maker->inputs[side], depth - 1)) {
      const std::optional<WholeNumber> number = wholeNumberIn(c, maker->inputs[1 - side]);
      return rangeOf(inner->draw, combined(operation, inner->low, number),
                     combined(operation, inner->high, number));
    }
  return std::nullopt;
}

static std::optional<UniformRange> roundedRange(const NodeContext &c) {
  const bool isCast = c.castsToIntegers();
  if (!c.has(0) || (!isCast && c.node.type != "Floor"))
    return std::nullopt;
  const Node *before = c.makers.lookup(c.node.inputs[0]);
  const bool followsFloor = isCast && before != nullptr && before->type == "Floor";
  const std::optional<UniformRange> range =
      uniformRangeIn(c, followsFloor ? before->inputs[0] : c.node.inputs[0]);
  if (!range || !range->low.value.isFixed() ||
      c.shapeOf(c.operands.lookup(range->draw->outputs.front())) != c.shape(0))
    return std::nullopt;
  const std::optional<Size> count = subtract(range->high.value, range->low.value);
  if (!count || (count->isFixed() ? count->fixed : count->perExample) < 1)
    return std::nullopt;
  // A cast alone rounds towards zero, but it is how the TorchScript exporter writes any `randint`.
  const bool isRandint = c.model.producer == "pytorch" && before == range->draw;
  return !isCast || followsFloor || isRandint || range->low.value.fixed >= 0 ? range : std::nullopt;
}

bool roundsUniformDraw(const NodeContext &c) { return roundedRange(c).has_value(); }

/// Keeps the range within the one that was meant, however the exporter has rounded its ends.
static void allowForRounding(const NodeContext &c, Size &low, Size &high) {
  constexpr uint64_t kLargestExact = uint64_t{1} << 24;
  const auto magnitudeOf = [](int64_t number) {
    return number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
  };
  const uint64_t largest = std::max(
      {magnitudeOf(low.fixed), magnitudeOf(high.fixed), magnitudeOf(subtract(high, low)->fixed)});
  if (largest <= kLargestExact)
    return;
  const Size spacing{.fixed = static_cast<int64_t>(llvm::bit_floor(largest) / (kLargestExact / 2))};
  if (magnitudeOf(low.fixed) > kLargestExact)
    low = *add(low, spacing);
  high = *subtract(high, spacing);
  constexpr const char *kKeepBounds = "export with dynamo=True and optimize=False";
  if (high.fixed <= low.fixed)
    throw c.error("draws integers between bounds that float32 cannot tell apart").fix(kKeepBounds);
  // The Floor before a cast would say the same again.
  if (c.node.type != "Floor")
    warn(c.model.file, fmt::format("{} has its bounds as float32, which may have rounded them, so "
                                   "it draws only from {} to {}\nfix: {}",
                                   c.describe(), low.fixed, high.fixed - 1, kKeepBounds));
}

std::optional<Term> drawnIntegers(const NodeContext &c) {
  const std::optional<UniformRange> range = roundedRange(c);
  if (!range)
    return std::nullopt;
  Size low = range->low.value, high = range->high.value;
  if (high.isFixed() && (range->low.isStoredAsFloat || range->high.isStoredAsFloat))
    allowForRounding(c, low, high);
  const Term count(c, KnownInts{.values = {*subtract(high, low)}});
  // Under the draw's own name, the integers agree with any other use of its floats.
  const Term drawn(c, randomNumbers(c, c.shape(0), Distribution::Integer,
                                    range->draw->outputs.front(), {count.value()}));
  return low.fixed == 0 ? drawn : drawn + Term::integer(c, low.fixed);
}

} // namespace shardc::ir::onnx
