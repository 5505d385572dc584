#pragma once

#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// A `Run`, with its `begin` and `end` set, for each run of neighbours among the op's `axes`, from
/// the last. No axes give one empty run.
template <typename Run> std::vector<Run> axisRunsOf(const ir::OpView &op) {
  std::vector<Run> runs;
  for (const int64_t axis : llvm::reverse(op.get<ir::Ints>("axes"))) {
    if (runs.empty() || runs.back().begin != axis + 1)
      runs.push_back({.end = axis + 1});
    runs.back().begin = axis;
  }
  if (runs.empty())
    runs.emplace_back();
  return runs;
}

} // namespace shardc::runtime
