#include "ir/core/element_flow.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::ir {

/// Larger values are treated as a whole.
static constexpr int64_t kMostTracedElements = int64_t{1} << 22;

bool copiesElements(const Op &op, size_t operand) {
  return op.def->copying != Copying::None && (operand == 0 || op.def->copiesAllOperands);
}

static bool keepsOrder(const Op &op, size_t operand) {
  return op.def->copying == Copying::InOrder && copiesElements(op, operand);
}

ElementFlow::ElementFlow(const Program &program)
    : program_(program), makers_(definingOps(program)), dependsOnInput_(program.values.size()),
      dependsOnParameter_(program.values.size()) {
  for (const ValueId input : program.inputs)
    dependsOnInput_[input] = true;
  for (const Op &op : program.ops) {
    bool onInput = false, onParameter = op.def->effect == Effect::ReadsParameters;
    for (const ValueId operand : op.operands) {
      onInput = onInput || dependsOnInput_[operand];
      onParameter = onParameter || dependsOnParameter_[operand];
    }
    for (const ValueId result : op.results) {
      dependsOnInput_[result] = onInput;
      dependsOnParameter_[result] = onParameter;
    }
    if (!op.is("concat"))
      continue;
    Ints &starts = starts_[op.results.front()] = {0};
    for (const ValueId part : op.operands)
      starts.push_back(starts.back() + program.typeOf(part).shape[op.get<int64_t>("axis")].factor);
  }
}

template <typename T> static std::optional<double> onlyNumberOf(llvm::ArrayRef<T> numbers) {
  return !numbers.empty() && llvm::all_equal(numbers)
             ? std::optional(static_cast<double>(numbers.front()))
             : std::nullopt;
}

const Op *ElementFlow::makerBehind(ValueId value) const {
  const Op *op = makers_[value];
  while (op != nullptr && op->isOneOf({"reshape", "broadcast", "to_float"}))
    op = makers_[op->operands.front()];
  return op;
}

const Literal *ElementFlow::literalBehind(ValueId value) const {
  const Op *op = makerBehind(value);
  return op != nullptr && op->is("constant") ? &op->get<Literal>("value") : nullptr;
}

std::optional<double> ElementFlow::numberIn(ValueId value) const {
  const Literal *literal = literalBehind(value);
  if (literal == nullptr)
    return std::nullopt;
  return literal->type.dtype == DType::F32 ? onlyNumberOf(literal->data.as<float>())
                                           : onlyNumberOf(literal->data.as<int64_t>());
}

bool ElementFlow::isWholeConstant(ValueId value) const {
  const Literal *literal = literalBehind(value);
  const auto isWhole = [](float x) { return x == std::trunc(x) && std::abs(x) < 0x1p62F; };
  return literal != nullptr &&
         (literal->type.dtype == DType::I64 || llvm::all_of(literal->data.as<float>(), isWhole));
}

namespace {

/// Where each position of a shape lies in a tensor.
struct StridedView {
  int64_t first = 0;
  Ints strides;

  explicit StridedView(const Shape &shape) : strides(shape.size()) {
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis].factor)
      strides[axis] = shape[axis].factor == 1 ? 0 : stride;
  }

  int64_t at(const Shape &shape, int64_t position) const {
    int64_t element = first;
    for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis].factor)
      element += position % shape[axis].factor * strides[axis];
    return element;
  }
};

} // namespace

static bool isElementwise(const Op &op, size_t operand) {
  return op.def->isElementwise || (op.is("dropout") && operand == 0);
}

/// Exporters write x[:, [0, 2]] as a lookup in the transposed x.
bool ElementFlow::traceRows(const Op &lookup,
                            llvm::function_ref<void(int64_t, int64_t)> visit) const {
  const Op *ids = makers_[lookup.operands[1]];
  const Dim height = program_.typeOf(lookup.operands.front()).shape.front();
  if (lookup.results.size() > 1 || ids == nullptr || !ids->is("constant") || !height.isStatic() ||
      height.factor == 0)
    return false;
  const int64_t width = elementsOf(lookup.operands.front()) / height.factor;
  int64_t result = 0;
  for (const int64_t id : ids->get<Literal>("value").data.as<int64_t>()) {
    const int64_t row = (id % height.factor + height.factor) % height.factor;
    for (int64_t column = 0; column < width; ++column)
      visit(result++, row * width + column);
  }
  return true;
}

bool ElementFlow::trace(const Op &op, size_t operand,
                        llvm::function_ref<void(int64_t, int64_t)> visit) const {
  if (op.results.empty())
    return false;
  const ValueId source = op.operands[operand], result = op.results.front();
  if (std::max(elementsOf(source), elementsOf(result)) > kMostTracedElements)
    return false;
  if (op.is("lookup"))
    return operand == 0 && traceRows(op, visit);

  const Shape &from = program_.typeOf(source).shape, &to = program_.typeOf(result).shape;
  if (op.is("concat")) {
    StridedView part(to);
    part.first = starts_.at(result)[operand] * part.strides[op.get<int64_t>("axis")];
    for (int64_t element = 0, count = elementsOf(source); element < count; ++element)
      visit(part.at(from, element), element);
    return true;
  }

  StridedView view(keepsOrder(op, operand) ? to : from);
  if (op.is("slice")) {
    int64_t &stride = view.strides[op.get<int64_t>("axis")];
    view.first = op.get<int64_t>("start") * stride;
    stride *= op.get<int64_t>("step");
  } else if (op.is("transpose")) {
    const Ints strides = view.strides;
    for (const auto [axis, before] : llvm::enumerate(op.get<Ints>("order")))
      view.strides[axis] = strides[before];
  } else if (op.is("broadcast") || isElementwise(op, operand)) {
    view.strides.insert(view.strides.begin(), to.size() - from.size(), 0);
  } else if (!keepsOrder(op, operand) || elementsOf(source) != elementsOf(result)) {
    return false;
  }
  for (int64_t element = 0, count = elementsOf(result); element < count; ++element)
    visit(element, view.at(to, element));
  return true;
}

} // namespace shardc::ir
