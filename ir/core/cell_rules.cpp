#include "ir/core/cell_rules.h"

#include "ir/core/feeds.h"
#include "ir/core/ragged.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static bool takesNoTransform(const ElementUse &use) {
  return use.isId || use.isCast || (use.isCompared && !use.isNumber);
}

namespace {

/// Finds the rules of one input, which it considers together with its float or int64 twin.
class RuleFinder {
public:
  RuleFinder(const InputUses &uses, const InputSpec &entry, const Type &type)
      : entry_(entry), isFloat_(type.dtype == DType::F32),
        isTwin_(floatTwinOf(entry.name).has_value()), width_(staticProduct(type.shape)),
        together_(entry.maxLength && !isRagged(type) ? *entry.maxLength : 1),
        own_(usesOf(uses, entry.name)),
        floats_(usesOf(uses, floatTwinOf(entry.name).value_or(entry.name))),
        twin_(isTwin_ ? own_ : usesOf(uses, int64TwinOf(entry.name))) {}

  std::vector<CellRule> run() const {
    // Without numbers beside them, a `clip` can only be meant for the ids.
    const bool clipsIds = entry_.clip && entry_.transform == Transform::None && !hasNumbers();
    std::vector<CellRule> rules;
    for (int64_t first = 0; first < width_; first += together_)
      rules.insert(rules.end(), together_, ruleAt(first, clipsIds));
    return rules;
  }

private:
  static const ValueUses &usesOf(const InputUses &uses, const std::string &input) {
    static const ValueUses kNone;
    const auto found = uses.find(input);
    return found != uses.end() ? found->second : kNone;
  }

  bool hasNumbers() const {
    for (int64_t first = 0; first < width_; first += together_)
      if (const ElementUse use = floats_.over(first, together_);
          use.isUsed() && !takesNoTransform(use) && !twin_.over(first, together_).isUsed())
        return true;
    return false;
  }

  CellRule ruleAt(int64_t first, bool clipsIds) const {
    const ElementUse use = own_.over(first, together_), asInteger = twin_.over(first, together_);
    const bool isHashed = entry_.hash && (asInteger.isId || (!isFloat_ && !isTwin_));
    // In a field of a shared table, a model can read a negative id and then mask its row out.
    const bool masksNegative = use.isCompared && !use.isDirectId;
    CellRule rule{.mustBeExact = isFloat_ && use.isId,
                  .refusesNegative = use.refusesNegative && !isHashed && !masksNegative};
    rule.table = rule.refusesNegative ? use.table : nullptr;
    if (isTwin_ ? !use.isUsed() : isFloat_ && isHashed)
      rule.reading = CellReading::Unread;
    else if (isTwin_ ? !isHashed && (entry_.hash || !clipsIds)
                     : isFloat_ && !clipsIds && (takesNoTransform(use) || asInteger.isUsed()))
      rule.reading = CellReading::AsWritten;
    return rule;
  }

  const InputSpec &entry_;
  bool isFloat_, isTwin_;
  int64_t width_;
  /// All values of one list are read alike.
  int64_t together_;
  const ValueUses &own_, &floats_, &twin_;
};

} // namespace

std::vector<CellRule> cellRulesOf(const InputUses &uses, const InputSpec &entry, const Type &type) {
  std::vector<CellRule> rules = RuleFinder(uses, entry, type).run();
  if (llvm::all_of(rules, [](const CellRule &rule) { return rule == CellRule(); }))
    rules.clear();
  return rules;
}

} // namespace shardc::ir
