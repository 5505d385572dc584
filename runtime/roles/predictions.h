#pragma once

#include "ir/core/type.h"
#include "runtime/data/kept_column.h"

#include <span>
#include <string>
#include <vector>

namespace shardc::runtime {

/// One output of a model, for the rows of a batch.
struct OutputValues {
  std::string name;
  ir::DType dtype = ir::DType::F32;
  /// The values in each row.
  int64_t width = 1;
  /// The vector that `dtype` selects has the rows end to end. An output that is one number for the
  /// whole batch, such as a loss, is repeated in each row.
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

/// One batch of predictions, valid until the next.
struct Predictions {
  std::span<const KeptColumn> kept;
  std::vector<OutputValues> outputs;
  /// Each row's index among all input rows. Skipped rows leave gaps.
  std::span<const int64_t> rows;
};

} // namespace shardc::runtime
