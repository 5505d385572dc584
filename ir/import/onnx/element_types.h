#pragma once

#include "ir/import/common/node_builder.h"
#include "ir/import/onnx/graph.h"

#include <llvm/ADT/StringMap.h>

namespace shardc::ir::onnx {

class NodeContext;

/// The IR holds every tensor as f32 or i64. This keeps the types that the file gives them, so that
/// narrow integers wrap around, and float64 is refused where f32 would give another result.
class ElementTypes {
public:
  /// What holding a float64 tensor in f32 has done to it, from best to worst.
  enum class Damage : uint8_t {
    None,
    /// Constant fractions are rounded.
    Fractions,
    /// Results, or large whole numbers, are rounded.
    Digits,
    /// A constant has become infinite or 0.
    Range,
  };

  struct Entry {
    ElementType type = ElementType::Undefined;
    Damage damage = Damage::None;
    /// Hashes keep all their 64 bits, whatever integer type the model gives them.
    bool holdsWideIds = false;
  };

  void declare(const std::string &name, Entry entry) { entries_[name] = entry; }
  /// Declares a tensor that has been loaded, and so has all its data.
  void declare(const std::string &name, const Tensor &tensor);
  ElementType typeOf(const std::string &name) const { return entries_.lookup(name).type; }

  /// Records the types of a lowered node's outputs, and gives its results as those types hold them.
  Operands settle(const NodeContext &c, Operands results);

private:
  Entry inputOf(const Node &node, size_t index) const;
  Entry outputOf(const NodeContext &c, size_t index) const;
  Damage damageAfter(const NodeContext &c, const Operand &result, ElementType type) const;
  bool mayOverflow(const Node &node, ElementType type) const;

  llvm::StringMap<Entry> entries_;
};

} // namespace shardc::ir::onnx
