#include "tools/cli/parquet_predictions.h"

#include "ir/support/error.h"
#include "ir/support/json.h"
#include "runtime/data/arrow/load_module.h"
#include "runtime/data/text/csv_fields.h"

namespace shardc::tools {

namespace columnar = runtime::columnar;
using runtime::OutputValues;

ParquetPredictions::ParquetPredictions(std::string path, OutputFile &file)
    : path_(std::move(path)), file_(file), module_(runtime::arrowModuleFor(path_)) {}

void ParquetPredictions::fail(const columnar::Problem &problem) const {
  throw failure(path_, "cannot write this file: {}", problem.what()).fix("write CSV instead");
}

static std::vector<columnar::OutputColumn> columnsOf(const runtime::Predictions &batch) {
  std::vector<columnar::OutputColumn> columns;
  for (const runtime::KeptColumn &column : batch.kept)
    columns.push_back({.name = jsonText(column.name), .copyOf = column.type});
  for (const OutputValues &output : batch.outputs)
    columns.push_back({.name = jsonText(output.name),
                       .isFloat = output.dtype == ir::DType::F32,
                       .width = output.width});
  return columns;
}

static std::vector<const void *> valuesFrom(const runtime::Predictions &batch, int64_t row) {
  std::vector<const void *> arrays;
  for (const runtime::KeptColumn &column : batch.kept)
    arrays.push_back(&column.cells[row]);
  for (const OutputValues &output : batch.outputs)
    if (output.dtype == ir::DType::F32)
      arrays.push_back(output.floats.data() + row * output.width);
    else
      arrays.push_back(output.integers.data() + row * output.width);
  return arrays;
}

static void checkIsUtf8(const runtime::KeptColumn &column) {
  for (const columnar::CopiedCell &cell : column.cells)
    for (const std::string &text : cell.values)
      if (column.type.type == columnar::Type::Text && !llvm::json::isUTF8(text))
        throw badInput("--keep", "column '{}' holds {}, but Parquet's text must be UTF-8",
                       column.name, runtime::excerpt(text))
            .fix("save the input as UTF-8, or write CSV");
}

void ParquetPredictions::write(const runtime::Predictions &batch) {
  llvm::for_each(batch.kept, checkIsUtf8);
  if (!writer_)
    writer_ = module_.writeParquet(columnsOf(batch),
                                   [this](std::string_view bytes) { file_.write(bytes); });
  for (int64_t first = 0, end = 0; first < std::ssize(batch.rows); first = end) {
    writer_->addNullRows(batch.rows[first] - rows_);
    for (rows_ = batch.rows[first]; end < std::ssize(batch.rows) && batch.rows[end] == rows_; ++end)
      ++rows_;
    writer_->addRows(valuesFrom(batch, first), end - first);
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
