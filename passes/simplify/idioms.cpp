#include "ir/core/axes.h"
#include "ir/core/id_reading.h"
#include "ir/support/enum_names.h"
#include "passes/simplify/rewriter.h"
#include "passes/simplify/simplify_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numbers>

namespace shardc::passes {

using namespace ir;

namespace {

/// A value that a pattern has reached, or nothing once a step of the pattern has failed.
class Match {
public:
  Match() = default;
  Match(const Rewriter &rewriter, ValueId value) : rewriter_(&rewriter), value_(value) {}

  explicit operator bool() const { return rewriter_ != nullptr; }
  ValueId value() const { return value_; }
  Shape shape() const { return *this ? rewriter_->shapeOf(value_) : Shape(); }
  bool is(const Match &other) const { return *this && other && value_ == other.value_; }

  const Op *maker(OpName name) const { return *this ? rewriter_->makerOf(value_, name) : nullptr; }
  /// An operand of the value's op, if that has this name.
  Match from(OpName name, size_t operand = 0) const {
    const Op *op = maker(name);
    return op != nullptr ? Match(*rewriter_, op->operands[operand]) : Match();
  }
  /// The same, but the value itself if its op has another name.
  Match past(OpName name) const { return maker(name) != nullptr ? from(name) : *this; }

  /// The one element of a constant.
  template <typename T = float> std::optional<T> number() const {
    const Op *constant = past("broadcast").past("reshape").maker("constant");
    if (constant == nullptr)
      return std::nullopt;
    const auto &literal = constant->get<Literal>("value");
    if (staticProduct(literal.type.shape) != 1 || sizeOf(literal.type.dtype) != sizeof(T))
      return std::nullopt;
    return literal.data.as<T>().front();
  }

  /// For an op that commutes: its operand of the result's shape, and the number beside it.
  std::pair<Match, double> besideNumber(OpName name) const {
    for (const size_t index : {0, 1})
      if (const std::optional<float> other = from(name, 1 - index).number();
          other && from(name, index).shape() == shape())
        return {from(name, index), *other};
    return {};
  }

private:
  const Rewriter *rewriter_ = nullptr;
  ValueId value_ = 0;
};

struct Scaled {
  Match rest;
  double factor = 1;
};

/// `factor` times the sum of `terms` over the axes from `firstAxis` on, which stay with size 1.
struct RowSum {
  Match terms;
  int64_t firstAxis = 0, count = 0;
  double factor = 1;

  bool isMean() const;
  Match termsOfLastAxis() const {
    return factor == 1 && firstAxis + 1 == std::ssize(terms.shape()) ? terms : Match();
  }
};

} // namespace

/// Exporters round a constant to f32, each in its own way.
static bool isAbout(double number, double expected) {
  return std::abs(number / expected - 1) < 3e-7;
}

bool RowSum::isMean() const { return terms && isAbout(factor * static_cast<double>(count), 1); }

/// Takes off a constant factor or divisor.
static Scaled unscaled(const Match &value) {
  if (const auto [rest, factor] = value.besideNumber("mul"); rest)
    return {.rest = rest, .factor = factor};
  if (const std::optional<float> divisor = value.from("div", 1).number();
      divisor && value.from("div").shape() == value.shape())
    return {.rest = value.from("div"), .factor = 1.0 / *divisor};
  return {.rest = value};
}

static RowSum rowSumIn(const Match &value) {
  const auto [rest, factor] = unscaled(value.past("reshape"));
  const Op *sum = rest.past("reshape").maker("reduce_sum");
  if (sum == nullptr || sum->get<Ints>("axes").empty())
    return {};
  const Match terms = rest.past("reshape").from("reduce_sum");
  const Shape shape = terms.shape();
  const int64_t first = sum->get<Ints>("axes").front();
  const llvm::ArrayRef<Dim> row = llvm::ArrayRef(shape).drop_front(first);
  Shape kept(shape.begin(), shape.begin() + first);
  kept.resize(shape.size(), 1);
  if (sum->get<Ints>("axes").size() != row.size() || !isStatic(row) || value.shape() != kept)
    return {};
  return {.terms = terms, .firstAxis = first, .count = staticProduct(row), .factor = factor};
}

static Rewriter::Replacement layerNormOf(Rewriter &r, const Match &centred,
                                         const Match &deviation) {
  const Match x = centred.from("sub");
  const auto [variance, epsilon] = deviation.from("sqrt").besideNumber("add");
  const RowSum mean = rowSumIn(centred.from("sub", 1)), squares = rowSumIn(variance);
  if (!mean.isMean() || !squares.isMean() || mean.firstAxis != squares.firstAxis ||
      !mean.terms.is(x) || !squares.terms.from("mul", 0).is(centred) ||
      !squares.terms.from("mul", 1).is(centred))
    return std::nullopt;
  Shape rows = x.shape();
  rows.resize(mean.firstAxis);
  rows.emplace_back(mean.count);
  return r.reshape(r.add("layer_norm", {r.reshape(x.value(), rows)}, {{"epsilon", epsilon}}),
                   x.shape());
}

/// For the product `factor` * `left` * `right`, where `right` has the error function.
static Rewriter::Replacement geluOf(Rewriter &r, const Match &left, const Match &right,
                                    double factor) {
  const Scaled x = unscaled(left), step = unscaled(right);
  const auto [erf, one] = step.rest.besideNumber("add");
  const Scaled argument = unscaled(erf.from("erf"));
  const bool isLeftWhole = argument.rest.is(left);
  if (one != 1 || !isAbout(argument.factor, 1 / std::numbers::sqrt2) ||
      !(isLeftWhole || argument.rest.is(x.rest)) ||
      !isAbout(factor * step.factor * (isLeftWhole ? 1 : x.factor), 0.5))
    return std::nullopt;
  return r.add("gelu", {argument.rest.value()});
}

/// Whether `lost` is what the importers add for the small terms that `sum` rounded away. The
/// kernel of log_softmax keeps those terms itself.
static bool restoresSmallTerms(const Match &lost, const Match &sum, const Match &powers) {
  const Match terms = lost.from("div"), missing = terms.from("add", 1);
  const Match small = rowSumIn(terms.from("add")).termsOfLastAxis();
  const Match peaks = rowSumIn(missing.from("sub")).termsOfLastAxis();
  return lost.from("div", 1).is(sum) && missing.from("sub", 1).is(sum) &&
         small.from("sub").is(powers) && small.from("sub", 1).is(peaks);
}

static Rewriter::Replacement logSoftmaxOf(Rewriter &r, const Match &shifted, const Match &scale) {
  const Match x = shifted.from("sub"), sum = scale.past("add").from("log");
  const Match peakOf = shifted.from("sub", 1).past("stop_gradient").from("row_max");
  const Match powers = rowSumIn(sum).termsOfLastAxis();
  if (!peakOf.past("stop_gradient").is(x) || !powers.from("exp").is(shifted) ||
      (scale.maker("add") != nullptr &&
       !restoresSmallTerms(scale.from("add", 1).from("stop_gradient"), sum, powers)))
    return std::nullopt;
  return r.add("log_softmax", {x.value()});
}

static Rewriter::Replacement powerOf(Rewriter &r, ValueId x, float exponent) {
  const float size = std::abs(exponent);
  Rewriter::Replacement power;
  if (size == 0.5F)
    power = r.add("sqrt", {x});
  else if (size == 1)
    power = x;
  else if (size == 2)
    power = r.add("mul", {x, x});
  else if (exponent == 3)
    power = r.add("mul", {r.add("mul", {x, x}), x});
  return power && exponent < 0 ? r.add("div", {r.scalar(1), *power}) : power;
}

/// For an op whose second operand is a number, and whose first has the result's shape.
static Rewriter::Replacement withNumber(Rewriter &r, const Op &op, float number) {
  const ValueId x = op.operands.front();
  if (op.is("pow"))
    return powerOf(r, x, number);
  if (op.isOneOf({"mul", "div"}) && number == 1)
    return x;
  return std::nullopt;
}

static Rewriter::Replacement idiomInProduct(Rewriter &r, const Match &a, const Match &b,
                                            double factor) {
  for (const auto &[left, right] : {std::pair(a, b), std::pair(b, a)}) {
    if (const Rewriter::Replacement gelu = geluOf(r, left, right, factor))
      return gelu;
    if (factor == 1 && right.from("div").number() == 1 &&
        right.shape() == right.from("div", 1).shape())
      if (const Rewriter::Replacement norm = layerNormOf(r, left, right.from("div", 1)))
        return norm;
  }
  return std::nullopt;
}

/// A slice's gradient can be joined with those of its neighbours, and a lookup's cannot.
static Rewriter::Replacement sliceFor(Rewriter &r, const Op &lookup) {
  const ValueId table = lookup.operands.front();
  const Dim rows = r.shapeOf(table).front();
  const Match ids(r, lookup.operands.back());
  const std::optional<int64_t> id = ids.number<int64_t>();
  if (!id || product(ids.shape()) != Dim(1) || !rows.isStatic() ||
      lookup.get<std::string>("ids") != nameOf(IdRule::FromEnd) ||
      !lookup.get<Ints>("padding").empty() || *id < -rows.factor || *id >= rows.factor)
    return std::nullopt;
  const int64_t start = *id < 0 ? *id + rows.factor : *id;
  return r.reshape(
      r.add("slice", {table}, {{"axis", int64_t{0}}, {"start", start}, {"size", int64_t{1}}}),
      r.shapeOf(lookup.results.front()));
}

/// A stack of matmuls with a depth of 1 is one element-wise product.
static Rewriter::Replacement outerProductOf(Rewriter &r, const Op &matmul) {
  const ValueId a = matmul.operands.front(), b = matmul.operands.back();
  const Dim depth = r.shapeOf(a).end()[matmul.get<int64_t>("transpose_a") != 0 ? -2 : -1];
  if (depth != 1 || r.shapeOf(b).size() == 2)
    return std::nullopt;
  Shape column = r.shapeOf(matmul.results.front()), row = column;
  column.back() = row.end()[-2] = 1;
  return r.add("mul", {r.reshape(a, column), r.reshape(b, row)});
}

static Rewriter::Replacement idiomAt(Rewriter &r, const Op &op) {
  if (op.is("lookup"))
    return sliceFor(r, op);
  if (op.is("matmul"))
    return outerProductOf(r, op);
  if (!op.isOneOf({"mul", "div", "pow", "sub"}))
    return std::nullopt;
  const Match a(r, op.operands[0]), b(r, op.operands[1]);
  const Shape shape = r.shapeOf(op.results.front());
  if (const std::optional<float> number = b.number(); number && a.shape() == shape) {
    if (op.isOneOf({"mul", "div"}))
      if (const Rewriter::Replacement whole = idiomInProduct(r, a.from("mul"), a.from("mul", 1),
                                                             op.is("mul") ? *number : 1 / *number))
        return whole;
    return withNumber(r, op, *number);
  }
  if (op.is("sub"))
    return logSoftmaxOf(r, a, b);
  if (op.is("div"))
    return layerNormOf(r, a, b);
  if (op.is("pow"))
    return std::nullopt;
  if (const std::optional<float> number = a.number(); number && b.shape() == shape)
    return idiomInProduct(r, b.from("mul"), b.from("mul", 1), *number);
  return idiomInProduct(r, a, b, 1);
}

void recognizeIdioms(const Module &module, Program &program) {
  Rewriter rewriter(module, program);
  rewriter.run([&](const Op &op) { return idiomAt(rewriter, op); });
}

} // namespace shardc::passes
