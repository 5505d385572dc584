#include "runtime/roles/datasets.h"
#include "runtime/roles/inference.h"

#include <fmt/format.h>

namespace shardc::runtime {

namespace {

struct OutputColumns {
  std::string name;
  ir::DType dtype;
  int64_t width;
  /// One number for a whole batch, such as a loss, which each of its rows shows.
  bool isShared;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

} // namespace

static std::vector<OutputColumns> columnsOf(const ir::Module &plan, const ir::Program &program) {
  std::vector<OutputColumns> columns;
  for (const ir::Output &output : program.outputs) {
    const ir::Type &type = program.typeOf(output.value);
    const bool isShared = product(type.shape) == ir::Dim(1);
    if (!isShared && (type.shape.front().symbol != ir::kBatchSymbol ||
                      !isStatic(llvm::ArrayRef(type.shape).drop_front())))
      throw badInput(plan.file, "the output '{}' has type {}, so it has no values for each row",
                     output.name, toString(type))
          .fix("export the model with outputs whose first dimension is the batch");
    columns.push_back({.name = output.name,
                       .dtype = type.dtype,
                       .width = staticProduct(type.shape),
                       .isShared = isShared});
  }
  return columns;
}

/// A name stays one cell, and a spreadsheet does not take it for a formula.
static std::string csvCell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0)
    text = fmt::format("'{}", text);
  if (text.find_first_of(",\"\r\n") == std::string::npos)
    return text;
  std::string quoted = "\"";
  for (const char letter : text)
    quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

static std::string headerOf(const std::vector<OutputColumns> &outputs) {
  std::vector<std::string> cells;
  for (const OutputColumns &output : outputs)
    for (int64_t index = 0; index < output.width; ++index)
      cells.push_back(
          csvCell(output.width == 1 ? output.name : fmt::format("{}_{}", output.name, index)));
  return fmt::format("{}\n", fmt::join(cells, ","));
}

static void appendRow(const std::vector<OutputColumns> &outputs, int64_t row, std::string &text) {
  for (const OutputColumns &output : outputs)
    for (int64_t column = 0; column < output.width; ++column) {
      const int64_t index = output.isShared ? 0 : row * output.width + column;
      if (output.dtype == ir::DType::F32)
        fmt::format_to(std::back_inserter(text), "{},", output.floats[index]);
      else
        fmt::format_to(std::back_inserter(text), "{},", output.integers[index]);
    }
  if (!outputs.empty())
    text.back() = '\n';
}

void predict(RoleProcess &process, const Dataset &dataset, const Statistics &statistics,
             llvm::function_ref<void(std::string_view)> write) {
  Executor &executor = process.executor(ir::phase::kPredict);
  std::vector<OutputColumns> outputs = columnsOf(process.state().plan, executor.program());
  std::string text = headerOf(outputs);
  Sampling sampling = samplingFor(process.state());
  sampling.tracksEveryRow = true;
  BatchReader reader(dataset, statistics, sampling);
  // A skipped row gets an empty line, so that the later lines stay beside their rows.
  int64_t lines = 0;
  while (const Batch *batch = reader.next()) {
    process.run(executor, reader, *batch);
    for (OutputColumns &output : outputs) {
      if (output.dtype == ir::DType::F32)
        executor.fetch(output.name, output.floats);
      else
        executor.fetch(output.name, output.integers);
    }
    for (int64_t row = 0; row < batch->rows; ++row) {
      text.append(batch->positions[row] - lines, '\n');
      lines = batch->positions[row] + 1;
      appendRow(outputs, row, text);
    }
    write(text);
    text.clear();
  }
  write(text.append(reader.rowsRead() - lines, '\n'));
}

} // namespace shardc::runtime
