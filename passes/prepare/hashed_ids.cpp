#include "passes/prepare/hashed_ids.h"

#include "ir/core/feeds.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::passes {

using namespace ir;

IdOrigin &IdOrigin::operator|=(const IdOrigin &other) {
  hashed = hashed != nullptr ? hashed : other.hashed;
  step = std::max(step, other.step);
  isPlain = isPlain || other.isPlain;
  return *this;
}

HashedIds::HashedIds(const Module &module, const Program &program, const ElementFlow &flow,
                     const std::vector<ValueUses> &uses)
    : module_(module), program_(program), flow_(flow), values_(program.values.size()) {
  for (const ValueId input : fedInputs(program))
    if (uses[input].overAll().isUsed())
      if (const std::optional<InputSpec> entry = findEntry(module.job->data, program.nameOf(input)))
        addInput(input, *entry, uses[input]);
  if (columns_.empty())
    return;
  for (const Op &op : program.ops)
    if (llvm::any_of(op.results, [&](ValueId result) { return uses[result].overAll().isUsed(); }))
      follow(op);
  for (const Output &output : program.outputs)
    if (const HashedColumn *column = of(output.value).hashed;
        column != nullptr && program.typeOf(output.value).dtype == DType::F32)
      throw badInput(column->place, "'{}' is hashed, but the model gives it out as a float, '{}'",
                     column->input, output.name)
          .fix("remove `hash`, or export the model without that output");
}

void HashedIds::addInput(ValueId input, const InputSpec &entry, const ValueUses &uses) {
  Origins &origins = values_[input];
  if (!entry.hash) {
    origins.any.isPlain = true;
    return;
  }
  const int64_t elements = flow_.elementsOf(input), columns = std::ssize(entry.columns);
  const bool hashesAll = program_.typeOf(input).dtype == DType::I64 && !floatTwinOf(entry.name);
  const auto pad = static_cast<int64_t>(entry.pad.value_or(0));
  // Slots may give any number of values each, and then all go by the first.
  const int64_t each = elements % columns == 0 ? elements / columns : elements;
  for (int64_t first = 0; first < elements; first += each) {
    const ElementUse use = uses.over(first, each);
    const HashedColumn &column = columns_.emplace_back(
        HashedColumn{.input = entry.name,
                     .place = entry.place,
                     .hashNamespace = entry.hashNamespace.value_or(entry.columns[first / each]),
                     .pad = pad,
                     .limit = pad > 2 && (use.rows == 0 || pad < use.rows) ? pad : use.rows});
    const bool isByColumn = entry.maxLength.has_value() || each == 1;
    for (int64_t element = first; element < first + each; ++element) {
      const bool isHashed = hashesAll || (isByColumn ? use : uses.at(element)).isId;
      origins.each.push_back({.hashed = isHashed ? &column : nullptr, .isPlain = !isHashed});
      origins.any |= origins.each.back();
    }
  }
}

Error HashedIds::refusal(const Op &op, std::string_view what) const {
  IdOrigin origin;
  for (const ValueId operand : op.operands)
    origin |= of(operand);
  return badInput(origin.hashed->place, "'{}' is hashed, but the model's {} {}",
                  origin.hashed->input,
                  OpView{.module = module_, .program = program_, .op = op}.describe(), what)
      .fix("number the ids yourself and remove `hash`, or have the model only look them up and "
           "compare them with the padding");
}

/// The result's elements derive from those of the first `operands`.
void HashedIds::spread(const Op &op, size_t operands) {
  const int64_t elements = flow_.elementsOf(op.results.front());
  const bool differ = op.is("concat") || llvm::any_of(op.operands, [&](ValueId operand) {
                        return !values_[operand].each.empty();
                      });
  Origins result;
  for (size_t operand = 0; operand < operands; ++operand) {
    const Origins &from = values_[op.operands[operand]];
    const auto copy = [&](int64_t element, int64_t source) {
      result.each.resize(elements);
      result.any |= result.each[element] |= from.each.empty() ? from.any : from.each[source];
    };
    if (differ && !flow_.dependsOnParameter(op.results.front()) && flow_.trace(op, operand, copy))
      continue;
    result = {};
    for (const ValueId any : llvm::ArrayRef(op.operands).take_front(operands))
      result.any |= of(any);
    break;
  }
  if (llvm::all_equal(result.each))
    result.each = {};
  for (const ValueId value : op.results)
    values_[value] = result;
}

/// Whether the value is the test that bindIds adds to tell padding from items: equal(id /
/// kLeastHash, 0).
bool HashedIds::isPaddingTest(ValueId value) const {
  const Op *test = flow_.makerOf(value);
  const Op *quotient =
      test != nullptr && test->is("equal") ? flow_.makerOf(test->operands.front()) : nullptr;
  return quotient != nullptr && quotient->is("div") &&
         flow_.numberIn(quotient->operands[1]) == static_cast<double>(kLeastHash);
}

void HashedIds::followArithmetic(const Op &op) {
  using enum IdOrigin::Step;
  const ValueId a = op.operands[0], b = op.operands[1], result = op.results.front();
  if (op.is("mul") && isPaddingTest(b))
    return;
  const bool isFloat = program_.typeOf(result).dtype == DType::F32;
  if (isFloat && (op.isOneOf({"mul", "div"}) || !flow_.isWholeConstant(of(a).hashed ? b : a)))
    throw refusal(op, "computes with it as a float");
  if (op.is("div") && of(b).hashed != nullptr)
    throw refusal(op, "divides by it");
  IdOrigin::Step step = std::max(of(a).step, of(b).step);
  if (op.is("div"))
    step = Quotient;
  else if (op.is("sub") && of(a).hashed != nullptr && of(b).step == Quotient)
    step = SignedRemainder;
  else if (op.is("add") && step == SignedRemainder)
    step = Id;
  spread(op, 2);
  Origins &origins = values_[result];
  origins.any.step = origins.any.hashed != nullptr ? step : Id;
  for (IdOrigin &origin : origins.each)
    origin.step = origin.hashed != nullptr ? step : Id;
}

HashedIds::Order HashedIds::orderOf(const Op &op) const {
  const size_t side = of(op.operands[0]).hashed != nullptr ? 0 : 1;
  const IdOrigin &id = of(op.operands[side]);
  const ValueId other = op.operands[1 - side];
  if (id.hashed == nullptr)
    return Order::AsItIs;
  // The magnitude of a hash, max(id, -id), is as good a hash.
  if (const Op *negation = flow_.makerOf(other);
      op.is("max") && negation != nullptr && negation->isOneOf({"sub", "mul"}) &&
      llvm::is_contained(negation->operands, op.operands[side]))
    return Order::AsItIs;
  const std::optional<double> bound = flow_.numberIn(other);
  if (op.is("less") && side == 0 && id.step == IdOrigin::Step::SignedRemainder && bound == 0)
    return Order::AsItIs;
  if (!bound || id.isPlain || id.step != IdOrigin::Step::Id ||
      std::abs(id.hashed->pad) >= kLeastHash)
    throw refusal(op, "needs ids to have an order");

  const bool isBelowItems = *bound <= (op.is("less") && side == 1 ? 1 : 2);
  const bool isAboveItems =
      id.hashed->limit > 0 && *bound >= static_cast<double>(id.hashed->limit - 1);
  if (op.is("less") ? isBelowItems || isAboveItems : op.is("min") && isBelowItems)
    return Order::SameForAllItems;
  if (*bound == std::trunc(*bound) && (op.is("max") ? isBelowItems : op.is("min") && isAboveItems))
    return Order::KeepsItem;
  throw refusal(op, fmt::format("compares it with {}", *bound));
}

std::set<std::string_view> HashedIds::namespacesIn(ValueId value) const {
  std::set<std::string_view> namespaces{of(value).hashed->hashNamespace};
  for (const IdOrigin &origin : values_[value].each)
    if (origin.hashed != nullptr)
      namespaces.insert(origin.hashed->hashNamespace);
  return namespaces;
}

void HashedIds::checkEquality(const Op &op) const {
  if (isPaddingTest(op.results.front()))
    return;
  const size_t side = of(op.operands[0]).hashed != nullptr ? 0 : 1;
  const IdOrigin &id = of(op.operands[side]), &other = of(op.operands[1 - side]);
  if (id.isPlain || other.isPlain || id.step == IdOrigin::Step::Quotient)
    throw refusal(op, "compares it with a number that is not hashed");
  if (other.hashed == nullptr) {
    const std::optional<double> number = flow_.numberIn(op.operands[1 - side]);
    if (!number || (std::abs(*number) > 1 && *number != static_cast<double>(id.hashed->pad)))
      throw refusal(op, "looks for a particular id, which no hash equals");
    return;
  }
  const std::set<std::string_view> namespaces = namespacesIn(op.operands[side]);
  if (llvm::none_of(namespacesIn(op.operands[1 - side]),
                    [&](std::string_view name) { return namespaces.contains(name); }))
    throw badInput(id.hashed->place,
                   "the model compares '{}' with '{}', but they are hashed in the namespaces '{}' "
                   "and '{}', so no two ids would be equal",
                   id.hashed->input, other.hashed->input, id.hashed->hashNamespace,
                   other.hashed->hashNamespace)
        .fix("give both the same `namespace`");
}

void HashedIds::checkLookup(const Op &op) const {
  IdOrigin ids;
  for (const ValueId operand : llvm::drop_begin(op.operands))
    ids |= of(operand);
  if (ids.hashed != nullptr && ids.isPlain)
    throw OpView{.module = module_, .program = program_, .op = op}
        .error("takes ids made from both a hashed and a plain input")
        .fix("set hash = true for all of those inputs under [data.inputs], or for none");
  if (ids.step == IdOrigin::Step::Quotient)
    throw refusal(op, "takes a quotient of it");
}

void HashedIds::follow(const Op &op) {
  const auto isHashed = [&](ValueId value) { return of(value).hashed != nullptr; };
  const bool isComparison = op.isOneOf({"equal", "less"});
  if (op.is("lookup")) {
    checkLookup(op);
    spread(op, 1);
  } else if (op.operands.empty()) {
    return;
  } else if (copiesElements(op, 0) || op.isOneOf({"to_int", "to_float"})) {
    const size_t copied = op.def->copiesAllOperands ? op.operands.size() : 1;
    if (llvm::any_of(llvm::drop_begin(op.operands, copied), isHashed))
      throw refusal(op, "takes it for a position");
    spread(op, copied);
  } else if (llvm::none_of(op.operands, isHashed)) {
    for (const ValueId result : op.results)
      values_[result].any.isPlain =
          !isComparison && llvm::any_of(op.operands, [&](ValueId id) { return of(id).isPlain; });
  } else if (op.is("equal")) {
    checkEquality(op);
  } else if (op.isOneOf({"less", "min", "max"})) {
    if (orderOf(op) != Order::SameForAllItems && !isComparison)
      spread(op, 2);
  } else if (op.isOneOf({"add", "sub", "mul", "div"})) {
    followArithmetic(op);
  } else {
    throw refusal(op, "takes it for a number");
  }
}

} // namespace shardc::passes
