#pragma once

#include "runtime/roles/predictions.h"

namespace shardc::tools {

/// Formats predictions as CSV: a header, and then a line for each input row. A skipped row gets an
/// empty line, so that later lines stay beside their rows.
class CsvPredictions {
public:
  /// The lines of the next batch.
  std::string format(const runtime::Predictions &batch);
  /// The lines of the skipped rows after the last batch.
  std::string finish(int64_t inputRows) const;

private:
  void appendKept(const runtime::KeptColumn &column, int64_t row, std::string &text);

  bool hasHeader_ = false, hasWarned_ = false;
  int64_t lines_ = 0;
};

} // namespace shardc::tools
