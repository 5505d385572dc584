#include "tools/cli/parquet_predictions.h"

#include "ir/support/error.h"
#include "ir/support/json.h"
#include "runtime/data/arrow/load_module.h"

namespace shardc::tools {

namespace columnar = runtime::columnar;
using runtime::OutputValues;

ParquetPredictions::ParquetPredictions(std::string path, OutputFile &file)
    : path_(std::move(path)), file_(file), module_(runtime::arrowModuleFor(path_)) {}

void ParquetPredictions::fail(const columnar::Problem &problem) const {
  throw failure(path_, "cannot write this file: {}", problem.what()).fix("write CSV instead");
}

static std::vector<columnar::OutputColumn> columnsOf(const std::vector<OutputValues> &outputs) {
  std::vector<columnar::OutputColumn> columns;
  columns.reserve(outputs.size());
  for (const OutputValues &output : outputs)
    columns.push_back({.name = jsonText(output.name),
                       .isFloat = output.dtype == ir::DType::F32,
                       .width = output.width});
  return columns;
}

static std::vector<const void *> valuesFrom(const std::vector<OutputValues> &outputs, int64_t row) {
  std::vector<const void *> arrays;
  for (const OutputValues &output : outputs)
    if (output.dtype == ir::DType::F32)
      arrays.push_back(output.floats.data() + row * output.width);
    else
      arrays.push_back(output.integers.data() + row * output.width);
  return arrays;
}

void ParquetPredictions::write(const runtime::Predictions &batch) {
  if (!writer_)
    writer_ = module_.writeParquet(columnsOf(batch.outputs),
                                   [this](std::string_view bytes) { file_.write(bytes); });
  for (int64_t first = 0, end = 0; first < std::ssize(batch.rows); first = end) {
    writer_->addNullRows(batch.rows[first] - rows_);
    for (rows_ = batch.rows[first]; end < std::ssize(batch.rows) && batch.rows[end] == rows_; ++end)
      ++rows_;
    writer_->addRows(valuesFrom(batch.outputs, first), end - first);
  }
}

void ParquetPredictions::add(const runtime::Predictions &batch) {
  try {
    write(batch);
  } catch (const columnar::Problem &problem) {
    fail(problem);
  }
}

void ParquetPredictions::finish(int64_t inputRows) {
  if (!writer_)
    throw badInput(path_, "there are no rows to score")
        .fix("give --input a file with rows of data");
  try {
    writer_->addNullRows(inputRows - rows_);
    writer_->finish();
  } catch (const columnar::Problem &problem) {
    fail(problem);
  }
}

} // namespace shardc::tools
