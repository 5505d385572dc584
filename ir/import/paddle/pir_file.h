#pragma once

#include "ir/import/paddle/program.h"

#include <limits>

/// Paddle 3's PIR, as its JSON files hold it: ops with operands by position, and values that are
/// each written once.
namespace shardc::ir::paddle::pir {

/// An index into `Graph::values`.
using Id = size_t;
/// An optional operand or result that is left out.
inline constexpr Id kAbsent = std::numeric_limits<Id>::max();
/// The tensors at one position: one, or any number where the op takes or gives a list.
using Ids = std::vector<Id>;

struct Operation {
  /// "matmul" for pd_op.matmul. An op of another dialect keeps that dialect's name in front.
  std::string name;
  /// The place among the file's ops.
  size_t number = 0;
  std::vector<Ids> operands, results;
  /// A dtype is its VarType's number, or -1 where it is undefined.
  std::map<std::string, Attribute, std::less<>> attributes;
  /// Whether the op has blocks of its own, as a loop does. These are not read.
  bool hasRegions = false;

  /// The first tensor at a position, or kAbsent.
  Id operand(size_t position) const { return firstOf(operands, position); }
  Id result(size_t position) const { return firstOf(results, position); }

  /// `fallback` where the attribute is absent or of another kind.
  template <typename T> T get(std::string_view key, const T &fallback = {}) const {
    const auto found = attributes.find(key);
    const T *value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? fallback : *value;
  }

private:
  static Id firstOf(const std::vector<Ids> &lists, size_t position) {
    return position < lists.size() && !lists[position].empty() ? lists[position].front() : kAbsent;
  }
};

struct Value {
  /// Only parameters and data have names.
  Variable variable;
  /// An index into `Graph::ops`.
  size_t producer = 0;
  bool isDistributed = false;
};

/// The ops that only pack and unpack lists are gone, and every operand is defined before its use.
struct Graph {
  std::string file;
  std::vector<Operation> ops;
  std::vector<Value> values;

  const Operation &producerOf(Id id) const { return ops[values[id].producer]; }
};

/// The tensors at all positions, without the absent ones.
Ids presentIn(const std::vector<Ids> &lists);

/// Throws for JSON that is cut, foreign or nested too deeply, and for a newer version of PIR.
Graph readGraph(std::string_view content, const std::string &file);

} // namespace shardc::ir::paddle::pir
