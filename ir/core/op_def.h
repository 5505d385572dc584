#pragma once

#include "ir/core/module.h"
#include "ir/support/error.h"

#include <optional>
#include <string_view>
#include <vector>

namespace shardc::ir {

class GradBuilder;

/// An op with its surroundings, as its rules see it.
struct OpView {
  const Module &module;
  const Program &program;
  const Op &op;

  const Type &operand(size_t index) const { return program.typeOf(op.operands[index]); }
  const Type &result(size_t index = 0) const { return program.typeOf(op.results[index]); }
  size_t operandCount() const { return op.operands.size(); }
  template <typename T> const T &get(std::string_view key) const { return op.get<T>(key); }

  /// The operand's type, which must be dense with this dtype.
  const Type &dense(size_t index, DType dtype) const;
  /// The operand's type, which must be dense.
  const Type &dense(size_t index) const;
  /// The parameter with this name, which must exist.
  const Parameter &parameter(std::string_view name) const;

  /// Its position in a text file, or else the module's file.
  std::string place() const;
  /// The op's name with what tells it from its like: "matmul '/fc/Gemm'", "push 'step.push'".
  std::string describe() const;

  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return errorFrom(fmt::format(cause, std::forward<Args>(args)...));
  }

private:
  Error errorFrom(const std::string &cause) const;
};

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind;
  std::optional<Attribute> fallback; ///< Empty for a required attribute.
};

inline AttributeSpec required(std::string_view name, AttributeKind kind) {
  return {.name = name, .kind = kind};
}
inline AttributeSpec defaulted(std::string_view name, Attribute fallback) {
  const auto kind = static_cast<AttributeKind>(fallback.index());
  return {.name = name, .kind = kind, .fallback = std::move(fallback)};
}

/// What an op does beside making its results. One that only reads may be dropped when unused.
enum class Effect : uint8_t {
  None,
  ReadsParameters,
  Initializes,
  UpdatesParameters,
  /// Changes parameters or other state that outlives the step, but is no update rule.
  ChangesState,
  Communicates,
  /// May end this run of the program.
  Skips,
  /// States a fact that a later check relies on.
  Declares,
};

/// Where an op's results live.
enum class Storage : uint8_t {
  Arena,
  /// In the arena, and may take the buffer of an operand of the same type that dies here.
  InPlace,
  /// In its operands' memory.
  View,
  /// In memory that outlives the step, such as a parameter's.
  External,
};

/// How an op behaves when an operand is a partial sum.
enum class Linearity : uint8_t {
  None,
  /// Linear in all operands together, as a sum is: all of them must be partial sums.
  Joint,
  /// Linear in each alone, as a product is: one may be a partial sum.
  Each,
  /// Linear in the first operand alone.
  First,
};

/// One end of a message. An edge has one sending op and one receiving op in a plan.
struct Transfer {
  Direction direction;
  std::string edge;
  Role peer;
  int peerRank = kEveryRank;
};

using Types = std::vector<Type>;

/// Everything about an op but its kernels. Parsers, printers, verifiers and passes read this.
struct OpDef {
  OpName name;
  std::string_view summary;
  /// A last name that ends in "..." stands for any number of operands.
  std::vector<std::string_view> operands;
  std::vector<AttributeSpec> attributes;
  Effect effect = Effect::None;
  Storage storage = Storage::Arena;
  Linearity linearity = Linearity::None;

  /// Checks the op and gives its results' types.
  Types (*type)(const OpView &) = nullptr;
  /// Null where no gradient flows through the op.
  void (*gradient)(GradBuilder &) = nullptr;
  /// Whether one example's result depends on another example. Null means never, sums aside.
  bool (*mixesExamples)(const OpView &) = nullptr;

  /// The symbols whose sizes the op finds out as it runs. Null for none.
  Strings (*binds)(const Op &) = nullptr;

  /// The role that must run it; `Model` lets it go wherever its results are needed.
  Role role = Role::Model;
  /// Its messages in the order that they happen. A receive blocks; a send does not.
  std::vector<Transfer> (*transfers)(const Op &) = nullptr;
  /// For an update rule, what it keeps for each element.
  std::vector<std::string_view> state;
  /// For an update rule, what it keeps for each row of a table.
  std::vector<std::string_view> rowState;
  /// Whether every trainer must run it, and all such ops in the same order.
  bool isCollective = false;

  bool isVariadic() const { return !operands.empty() && operands.back().ends_with("..."); }
  bool isRemovable() const { return effect == Effect::None || effect == Effect::ReadsParameters; }
  const AttributeSpec *findAttribute(std::string_view key) const;
};

/// Every op, in name order.
const std::vector<OpDef> &allOps();
inline const OpDef &opDef(OpName name) { return allOps()[name.index()]; }
/// For a name that comes from a file. Null if there is no such op.
const OpDef *findOp(std::string_view name);

/// Checks the operand count and the attributes, then runs the op's type rule.
Types inferTypes(const OpView &view);

} // namespace shardc::ir
