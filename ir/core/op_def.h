#pragma once

#include "ir/core/module.h"
#include "ir/support/error.h"

#include <limits>
#include <optional>
#include <string_view>
#include <vector>

namespace shardc::ir {

class GradBuilder;

/// An op with its surroundings, as the functions of its `OpDef` see it.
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

  /// The op's position in a text file, or else the module's file.
  std::string place() const;
  /// The op's name and what distinguishes it: "matmul '/fc/Gemm'", "push 'step.push'".
  std::string describe() const;

  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return errorFrom(fmt::format(cause, std::forward<Args>(args)...));
  }

private:
  Error errorFrom(const std::string &cause) const;
};

/// The values that a job file may give to an optimizer's attribute.
enum class JobValues : uint8_t {
  None, ///< Only a model file can set the attribute.
  NotNegative,
  Positive,
  Fraction, ///< 0 or more, and below 1.
  Flag,     ///< true or false, for 1 or 0.
};

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind;
  std::optional<Attribute> fallback; ///< Empty for a required attribute.
  JobValues jobValues = JobValues::None;
};

inline AttributeSpec required(std::string_view name, AttributeKind kind) {
  return {.name = name, .kind = kind};
}
inline AttributeSpec defaulted(std::string_view name, Attribute fallback) {
  const auto kind = static_cast<AttributeKind>(fallback.index());
  return {.name = name, .kind = kind, .fallback = std::move(fallback)};
}

/// What an op does besides making its results. An op that only reads may be dropped when unused.
enum class Effect : uint8_t {
  None,
  ReadsParameters,
  Initializes,
  UpdatesParameters,
  /// Changes parameters or other state that outlives the step, but is no optimizer.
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
  /// In memory that the kernel provides, such as a parameter's.
  External,
};

/// How an op behaves when an operand is a partial sum.
enum class Linearity : uint8_t {
  None,
  /// Linear in all operands together, as a sum is: all of them must be partial sums.
  Joint,
  /// Linear in each alone, as a multiplication is: one may be a partial sum.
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

/// Whether an op's result holds an operand's elements unchanged.
enum class Copying : uint8_t {
  None,
  InOrder,
  /// Elements may be moved, repeated or left out.
  Rearranged,
};

/// Where an op runs when its trainer has a GPU.
enum class Affinity : uint8_t {
  Any,
  /// Bookkeeping on ids and counters, and messages to servers.
  Host,
  Device,
};

/// An op's part in communication that runs in the background.
enum class Background : uint8_t { None, Starts, Waits };

/// The numbers from `low` to `high`.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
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
  /// The op's messages in the order that they happen. A receive blocks; a send does not.
  std::vector<Transfer> (*transfers)(const Op &) = nullptr;

  // Traits: a pass that needs a property of ops reads it here, and keeps no list of names.

  /// Whether each element of the result follows from the operands' elements at the same position,
  /// after broadcasting.
  bool isElementwise = false;
  /// Whether the operands have one shape, and each row of the result's last axis follows from the
  /// same row of each.
  bool isRowwise = false;
  /// How the first operand's elements, or with `copiesAllOperands` every operand's, reach the
  /// result.
  Copying copying = Copying::None;
  bool copiesAllOperands = false;
  /// Bounds that hold for the result, whatever the operands are.
  Bounds bounds;
  /// Whether a bad value in the data, such as an id or a label, makes the op fail. A gradient's op
  /// meets no value that its forward op has not.
  bool checksData = false;
  /// Whether the op keeps a total between steps. It declares no effect, so an unused one is
  /// dropped.
  bool keepsTotal = false;
  /// The ONNX operator that takes the same operands and means the same. Empty if there is none.
  std::string_view onnxName;

  Affinity affinity = Affinity::Any;
  /// Whether the host reads this operand's elements even when the op runs on a GPU. Null for none.
  bool (*readsOnHost)(size_t operand) = nullptr;

  /// Whether every trainer must run the op, and all such ops in the same order.
  bool isCollective = false;
  Background background = Background::None;
  bool sendsGradients = false;
  /// The direction of the op's `contexts`, if it has any: `Send` at both ends of a push, and
  /// `Receive` at both ends of a pull.
  std::optional<Direction> contexts;
  /// For a server's op, the trainers' ops that it exchanges messages with.
  std::vector<OpName> counterparts;
  /// Whether a server's op deals with whichever one trainer has called, and not with all of them.
  bool answersOneTrainer = false;
  /// Whether the op belongs in a startup program, and in no other.
  bool isForStartup = false;

  /// The tensors that an optimizer keeps for each element of a parameter.
  std::vector<std::string_view> state;
  /// The numbers that an optimizer keeps for each row of an embedding table.
  std::vector<std::string_view> rowState;
  /// Whether an optimizer goes on moving a weight whose gradient is 0.
  bool hasMomentum = false;
  /// Whether an optimizer's step depends on how many updates its state has seen.
  bool countsUpdates = false;

  bool isVariadic() const { return !operands.empty() && operands.back().ends_with("..."); }
  bool isRemovable() const { return effect == Effect::None || effect == Effect::ReadsParameters; }
  bool isPush() const { return role == Role::Trainer && contexts == Direction::Send; }
  bool takesPush() const { return role == Role::Server && contexts == Direction::Send; }
  const AttributeSpec *findAttribute(std::string_view key) const;
};

/// Every op, in name order.
const std::vector<OpDef> &allOps();
inline const OpDef &opDef(OpName name) { return allOps()[name.index()]; }
/// For a name that comes from a file. Null if there is no such op.
const OpDef *findOp(std::string_view name);

/// Checks the operand count and the attributes, then runs the op's `type` function.
Types inferTypes(const OpView &view);

} // namespace shardc::ir
