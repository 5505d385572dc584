#pragma once

#include "ir/import/paddle/pir_file.h"

#include <optional>

namespace shardc::ir::paddle::pir {

/// Where one of a PIR op's operands goes in its 2.x twin.
struct OperandRule {
  /// The input slot. Empty if the twin has none for it.
  std::string slot;
  /// The attribute that takes a constant operand instead, or empty.
  std::string attribute;
  /// Whether the op first converts the operand to its result's dtype.
  bool isCast = false;
};

struct ResultRule {
  /// Empty for a result that the twin lacks.
  std::string slot;
  /// The input slot whose variable this result overwrites, or empty.
  std::string overwrites;
};

/// How one PIR op is written in 2.x.
struct Twin {
  /// With its type and attributes.
  Node node;
  std::vector<OperandRule> operands;
  std::vector<ResultRule> results;
  /// False if the op, or one of its operands or attributes, has no translation. The node's type
  /// then names the obstacle, and no lowering has that type.
  bool isKnown = true;
};

Twin twinOf(const Graph &graph, const Operation &op);

/// The number or the list of integers that an op with no operands gives, if this value is one.
std::optional<Attribute> constantIn(const Graph &graph, Id id);

} // namespace shardc::ir::paddle::pir
