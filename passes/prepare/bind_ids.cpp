#include "passes/prepare/bind_ids.h"

#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/feeds.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"
#include "passes/prepare/hashed_ids.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

static bool hasInput(const Program &program, const std::string &name) {
  return llvm::any_of(program.inputs, [&](ValueId input) { return program.nameOf(input) == name; });
}

namespace {

/// Copies a program op by op. An op that it replaces stays behind unused, so no value changes its
/// number.
class IdBinder {
public:
  IdBinder(const Module &module, Program &program)
      : module_(module), old_(program), flow_(old_), uses_(findValueUses(module, old_, flow_)),
        hashed_(module, old_, flow_, uses_), b_(module, program), hasIntegers_(old_.values.size()),
        isStandardized_(old_.values.size()) {}

  bool run() {
    for (const ValueId input : fedInputs(old_))
      if (const std::optional<InputSpec> entry = findEntry(module_.job->data, old_.nameOf(input)))
        bindInput(input, *entry);
    b_.program().ops.clear();
    for (const Op &op : old_.ops)
      bind(op);
    replaceUses(b_.program(), replacements_);
    return !replacements_.empty();
  }

private:
  bool isFloat(ValueId value) const { return old_.typeOf(value).dtype == DType::F32; }

  void bindInput(ValueId input, const InputSpec &entry) {
    const ElementUse &use = uses_[input].overAll();
    isStandardized_[input] = entry.transform == Transform::Standardize;
    hasIntegers_[input] = isFloat(input) && !isRagged(old_.typeOf(input)) && use.isId &&
                          (entry.hash || use.needsInt64) &&
                          !hasInput(old_, int64TwinOf(entry.name));
    if (hasIntegers_[input])
      integers_[input] = b_.addInput(int64TwinOf(entry.name), Type::i64(b_.shapeOf(input)));
  }

  ValueId integer(int64_t number) {
    return b_.add("constant", {},
                  {{"value", Literal{.type = Type::i64({}), .data = Bytes::own(Ints{number})}}});
  }

  /// Whether the op gives the same on integers as on floats that hold whole numbers.
  bool worksOnIntegers(const Op &op) const {
    if (op.isOneOf({"add", "sub", "min", "max"}))
      return llvm::any_of(op.operands, [&](ValueId id) { return flow_.isWholeConstant(id); });
    return copiesElements(op, 0) && op.results.size() == 1 && !op.is("when_training");
  }

  /// The value as integers, with no float between them and the data where that can be avoided.
  ValueId integersOf(ValueId value) {
    if (!isFloat(value))
      return value;
    if (const auto made = integers_.find(value); made != integers_.end())
      return made->second;
    // An export analyses the result again, and must still see the constant.
    if (const std::optional<double> number = flow_.numberIn(value);
        number && flow_.isWholeConstant(value))
      return integers_[value] =
                 b_.broadcast(integer(static_cast<int64_t>(*number)), b_.shapeOf(value));
    const Op *op = flow_.makerOf(value);
    if (!hasIntegers_[value])
      return integers_[value] = b_.add("to_int", {value});
    if (op->isOneOf({"to_float", "floor", "stop_gradient"}))
      return integersOf(op->operands.front());
    Values operands;
    for (const ValueId operand : op->operands)
      operands.push_back(integersOf(operand));
    return integers_[value] = b_.add(op->name(), operands, op->attributes);
  }

  void replaceBy(const Op &op, ValueId value) {
    const ValueId result = op.results.front();
    value = b_.broadcast(value, b_.shapeOf(result));
    hasIntegers_[result] = isFloat(result) && b_.typeOf(value).dtype == DType::I64;
    if (hasIntegers_[result]) {
      integers_[result] = value;
      value = b_.add("to_float", {value});
    }
    replacements_[result] = value;
  }

  /// Padding stays as it is, and every item stands in as the id 2.
  void bindOrder(const Op &op, HashedIds::Order order) {
    const size_t side = hashed_.of(op.operands[0]).hashed != nullptr ? 0 : 1;
    const ValueId ids = integersOf(op.operands[side]);
    const ValueId quotient = b_.add("div", {ids, integer(kLeastHash)});
    const ValueId isPadding = b_.add("equal", {quotient, integer(0)});
    const ValueId isItem = b_.add("sub", {integer(1), isPadding});
    const ValueId padding = b_.add("mul", {ids, isPadding});
    Values operands = op.operands;
    if (order == HashedIds::Order::SameForAllItems) {
      const ValueId standIn = b_.add("add", {padding, b_.add("add", {isItem, isItem})});
      operands[side] = isFloat(op.operands[side]) ? b_.add("to_float", {standIn}) : standIn;
      replaceBy(op, b_.add(op.name(), operands));
      return;
    }
    const ValueId bounded = b_.add(op.name(), {padding, integersOf(operands[1 - side])});
    const ValueId items = b_.add("mul", {ids, isItem});
    replaceBy(op, b_.add("add", {items, b_.add("mul", {bounded, isPadding})}));
  }

  void setRule(Op &lookup) {
    const auto ids = llvm::drop_begin(lookup.operands);
    const IdReading reading = idReadingOf({.module = module_, .program = old_, .op = lookup});
    // Stored statistics may standardize an id, so there only the reader refuses a negative one.
    const auto isChecked = [&](ValueId id) {
      return flow_.dependsOnInput(id) && (!isStandardized_[id] || reading.padding.value_or(0) < 0);
    };
    IdRule rule = reading.rule;
    if (llvm::any_of(ids, [&](ValueId id) { return hashed_.of(id).hashed != nullptr; }))
      rule = IdRule::Hashed;
    else if (rule == IdRule::FromEnd && looksUpTable(flow_, lookup) && llvm::all_of(ids, isChecked))
      rule = IdRule::Strict;
    if (rule == reading.rule)
      return;
    lookup.attributes["ids"] = std::string(nameOf(rule));
    if (rule == IdRule::Strict)
      lookup.attributes.erase("ids");
  }

  void bind(const Op &op) {
    b_.program().ops.push_back(op);
    if (op.results.empty() || !uses_[op.results.front()].overAll().isUsed())
      return;
    const ValueId result = op.results.front();
    const auto anyOperand = [&](const std::vector<bool> &flags) {
      return llvm::any_of(op.operands, [&](ValueId operand) -> bool { return flags[operand]; });
    };
    const bool takesHash = llvm::any_of(
        op.operands, [&](ValueId operand) { return hashed_.of(operand).hashed != nullptr; });
    isStandardized_[result] = anyOperand(isStandardized_);
    hasIntegers_[result] =
        op.is("to_float") || (isFloat(result) && !flow_.dependsOnParameter(result) &&
                              anyOperand(hasIntegers_) && (op.is("floor") || worksOnIntegers(op)));

    b_.origin = op.origin;
    if (op.is("lookup")) {
      setRule(b_.program().ops.back());
    } else if (op.is("to_int")) {
      if (anyOperand(hasIntegers_) && (takesHash || uses_[result].overAll().isId))
        replaceBy(op, integersOf(op.operands.front()));
    } else if (takesHash && op.is("equal") && isFloat(result)) {
      replaceBy(op, b_.add("equal", {integersOf(op.operands[0]), integersOf(op.operands[1])}));
    } else if (op.isOneOf({"less", "min", "max"})) {
      if (const HashedIds::Order order = hashed_.orderOf(op); order != HashedIds::Order::AsItIs)
        bindOrder(op, order);
    }
  }

  const Module &module_;
  const Program old_;
  const ElementFlow flow_;
  const std::vector<ValueUses> uses_;
  const HashedIds hashed_;
  Builder b_;

  /// For each float, whether `integersOf` can follow it back to integers.
  std::vector<bool> hasIntegers_;
  std::vector<bool> isStandardized_;
  std::map<ValueId, ValueId> integers_, replacements_;
};

} // namespace

bool bindIds(Module &module) {
  bool hasChanged = false;
  for (Program &program : module.programs)
    if (program.isImported())
      hasChanged |= IdBinder(module, program).run();
  return hasChanged;
}

} // namespace shardc::passes
