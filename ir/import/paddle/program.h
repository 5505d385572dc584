#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// A Paddle ProgramDesc, without its protobuf classes. Paddle 3's programs are translated into it.
namespace shardc::ir::paddle {

/// Paddle's own numbers for the element types and the kinds of variable that we tell apart.
enum class VarType : uint8_t {
  Bool = 0,
  Int32 = 2,
  Int64 = 3,
  Float16 = 4,
  Float32 = 5,
  Float64 = 6,
  LodTensor = 7,
  SelectedRows = 8,
};

struct Variable {
  std::string name;
  VarType kind = VarType::LodTensor;
  VarType dtype = VarType::Float32;
  std::vector<int64_t> dims; ///< -1 where a size is open.
  int lodLevel = 0;
  bool persistable = false;
  /// Old files and exports leave these three unset.
  bool isParameter = false, stopGradient = false, needCheckFeed = false;
};

/// Booleans, all integers and block numbers are int64_t, all floats double, and a scalar is either.
using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>>;

/// Bits of `op_role`. A forward op has none but `kLoss`.
namespace role {
inline constexpr int64_t kBackward = 1, kOptimize = 2, kRpc = 4, kDistributed = 8, kSchedule = 16,
                         kLoss = 256;
} // namespace role

struct Node {
  using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

  std::string type;
  /// "op 12 (matmul_v2 -> 'fc_0.tmp_0')", for messages.
  std::string label;
  /// By slot, such as "X". Empty slots are left out.
  Arguments inputs, outputs;
  /// All attributes but `op_callstack`.
  std::map<std::string, Attribute, std::less<>> attributes;

  /// Whether `op_callstack` shows that the op sets a 2.x LRScheduler's first learning rate.
  bool startsScheduler = false;

  /// `fallback` where the attribute is absent or of another kind.
  template <typename T> T get(std::string_view name, const T &fallback = {}) const {
    const auto found = attributes.find(name);
    const T *value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? fallback : *value;
  }
  int64_t role() const { return get<int64_t>("op_role"); }
  bool isForward() const { return (role() & ~role::kLoss) == 0; }

  /// The slot's first variable, or empty.
  std::string input(std::string_view slot) const { return firstOf(inputs, slot); }
  std::string output(std::string_view slot) const { return firstOf(outputs, slot); }

private:
  static std::string firstOf(const Arguments &arguments, std::string_view slot) {
    const auto found = arguments.find(slot);
    return found == arguments.end() ? "" : found->second.front();
  }
};

struct Block {
  std::vector<Variable> variables; ///< In the file's order.
  std::vector<Node> nodes;
};

struct Program {
  std::string file;
  std::vector<Block> blocks; ///< At least one.
  /// Whether Paddle 3 wrote the program. A few of its ops have other gradients than in 2.x.
  bool isPir = false;
  /// For each name, its block and its index among that block's variables.
  std::map<std::string, std::pair<size_t, size_t>, std::less<>> index;

  const std::vector<Node> &nodes() const { return blocks.front().nodes; }
  /// Null if no block declares the name.
  const Variable *find(std::string_view name) const {
    const auto found = index.find(name);
    return found == index.end() ? nullptr
                                : &blocks[found->second.first].variables[found->second.second];
  }
};

} // namespace shardc::ir::paddle
