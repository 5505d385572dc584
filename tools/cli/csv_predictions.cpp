#include "tools/cli/csv_predictions.h"

#include <fmt/format.h>

#include <utility>

namespace shardc::tools {

using runtime::OutputValues;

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

static std::string headerOf(const std::vector<OutputValues> &outputs) {
  std::vector<std::string> cells;
  for (const OutputValues &output : outputs)
    for (int64_t index = 0; index < output.width; ++index)
      cells.push_back(
          csvCell(output.width == 1 ? output.name : fmt::format("{}_{}", output.name, index)));
  return fmt::format("{}\n", fmt::join(cells, ","));
}

static void appendRow(const std::vector<OutputValues> &outputs, int64_t row, std::string &text) {
  for (const OutputValues &output : outputs)
    for (int64_t column = 0; column < output.width; ++column) {
      const int64_t index = row * output.width + column;
      if (output.dtype == ir::DType::F32)
        fmt::format_to(std::back_inserter(text), "{},", output.floats[index]);
      else
        fmt::format_to(std::back_inserter(text), "{},", output.integers[index]);
    }
  if (!outputs.empty())
    text.back() = '\n';
}

std::string CsvPredictions::format(const runtime::Predictions &batch) {
  std::string text = std::exchange(hasHeader_, true) ? "" : headerOf(batch.outputs);
  for (int64_t row = 0; row < std::ssize(batch.rows); ++row) {
    text.append(batch.rows[row] - lines_, '\n');
    lines_ = batch.rows[row] + 1;
    appendRow(batch.outputs, row, text);
  }
  return text;
}

std::string CsvPredictions::finish(int64_t inputRows) const {
  return std::string().append(inputRows - lines_, '\n');
}

} // namespace shardc::tools
