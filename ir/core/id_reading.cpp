#include "ir/core/id_reading.h"

#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static IdRule parseRule(const OpView &op, const std::string &name) {
  return parseEnum<IdRule>(name, "rule for ids", op.place());
}

IdReading idReadingOf(const OpView &op) {
  const Ints &padding = op.get<Ints>("padding");
  if (padding.size() > 1)
    throw op.error("takes one `padding` id at most, but has {}", padding.size());
  return {.rule = parseRule(op, op.get<std::string>("ids")),
          .padding = padding.empty() ? std::nullopt : std::optional(padding.front())};
}

std::vector<IdReading> idReadingsOf(const OpView &op) {
  std::vector<IdReading> readings;
  for (const std::string &name : op.get<Strings>("rules"))
    readings.push_back({.rule = parseRule(op, name)});
  const Ints &padded = op.get<Ints>("padded"), &padding = op.get<Ints>("padding");
  if (padded.size() != padding.size())
    throw op.error("needs one `padding` id for each operand that `padded` lists");
  for (const auto [operand, id] : llvm::zip(padded, padding)) {
    if (operand < 0 || operand >= std::ssize(readings) || readings[operand].padding)
      throw op.error("needs distinct operands in `padded`, but has {}", operand);
    readings[operand].padding = id;
  }
  return readings;
}

Attributes attributesFor(llvm::ArrayRef<IdReading> readings) {
  Strings rules;
  Ints padded, padding;
  for (const IdReading &reading : readings) {
    if (reading.padding) {
      padded.push_back(std::ssize(rules));
      padding.push_back(*reading.padding);
    }
    rules.emplace_back(nameOf(reading.rule));
  }
  if (padded.empty())
    return {{"rules", rules}};
  return {{"rules", rules}, {"padded", padded}, {"padding", padding}};
}

} // namespace shardc::ir
