#pragma once

#include "ir/core/program.h"

#include <map>

namespace shardc::passes {

/// Collects ops that belong in the middle of a program, and puts them all there in one sweep.
class Insertions {
public:
  explicit Insertions(ir::Program &program) : program_(program) {}

  /// Puts `op` behind the op that makes `value`, and behind any op added earlier for that value.
  void add(ir::ValueId value, ir::Op op) { ops_.emplace(value, std::move(op)); }
  /// Calls `add` for the program's last `count` ops, which leave the program until `apply`.
  void takeLast(size_t count, ir::ValueId value);
  void apply();

private:
  ir::Program &program_;
  std::multimap<ir::ValueId, ir::Op> ops_;
};

} // namespace shardc::passes
