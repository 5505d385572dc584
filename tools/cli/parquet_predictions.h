#pragma once

#include "ir/support/files.h"
#include "runtime/data/arrow/module.h"
#include "runtime/roles/predictions.h"

namespace shardc::tools {

/// Writes predictions as Parquet, with the kept columns, a column for each output and a row for
/// each input row. An output of several values is a list, and a skipped row is null.
class ParquetPredictions {
public:
  /// Throws if there is no Arrow module. `file` must outlive this object.
  ParquetPredictions(std::string path, OutputFile &file);

  void add(const runtime::Predictions &batch);
  void finish(int64_t inputRows);

private:
  void write(const runtime::Predictions &batch);
  [[noreturn]] void fail(const runtime::columnar::Problem &problem) const;

  std::string path_;
  OutputFile &file_;
  const runtime::columnar::Module &module_;
  std::unique_ptr<runtime::columnar::Writer> writer_;
  int64_t rows_ = 0;
};

} // namespace shardc::tools
