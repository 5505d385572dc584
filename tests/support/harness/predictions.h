#pragma once

#include "tools/driver/driver.h"

namespace shardc::test {

/// Every output's values for the first row, then for the second, and so on.
inline std::vector<double> predictedNumbers(const std::string &job,
                                            const tools::ScoringOptions &options) {
  std::vector<double> numbers;
  tools::predict(job, options, [&](const runtime::Predictions &batch) {
    for (int64_t row = 0; row < std::ssize(batch.rows); ++row)
      for (const runtime::OutputValues &output : batch.outputs)
        for (int64_t at = row * output.width; at < (row + 1) * output.width; ++at)
          numbers.push_back(output.dtype == ir::DType::F32
                                ? output.floats[at]
                                : static_cast<double>(output.integers[at]));
  });
  return numbers;
}

} // namespace shardc::test
