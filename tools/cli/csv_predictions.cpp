#include "tools/cli/csv_predictions.h"

#include "ir/support/diagnostics.h"
#include "ir/support/error.h"
#include "runtime/data/text/csv_fields.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <utility>

namespace shardc::tools {

using runtime::OutputValues;

/// A sign or an @ also starts numbers, phone numbers, handles and random ids, which compute
/// nothing.
static bool looksLikeFormula(std::string_view text) {
  const std::string_view start = runtime::trimmed(text);
  double number = 0;
  if (start.find_first_of("+-@") == 0)
    return start.find_first_of("(|!=&+*/^", 1) != std::string_view::npos &&
           llvm::StringRef(start).getAsDouble(number);
  return start.starts_with('=');
}

/// Text stays one cell, and a spreadsheet does not take it for a formula.
static std::string csvCell(std::string text, bool isFormula) {
  if (isFormula)
    text = fmt::format("'{}", text);
  if (text.find_first_of(",\"\r\n") == std::string::npos)
    return text;
  std::string quoted = "\"";
  for (const char letter : text)
    quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

static std::string headerOf(const runtime::Predictions &batch) {
  std::vector<std::string> names;
  for (const runtime::KeptColumn &column : batch.kept)
    names.push_back(column.name);
  for (const OutputValues &output : batch.outputs)
    for (int64_t index = 0; index < output.width; ++index)
      names.push_back(output.width == 1 ? output.name : fmt::format("{}_{}", output.name, index));
  for (const runtime::KeptColumn &column : batch.kept)
    if (llvm::count(names, column.name) > 1)
      throw badInput("--keep", "a column of the outputs is also named '{}'", column.name)
          .fix("rename that column, or write Parquet");
  for (std::string &name : names)
    name = csvCell(name, name.find_first_of("=+-@\t\r") == 0);
  return fmt::format("{}\n", fmt::join(names, ","));
}

void CsvPredictions::appendKept(const runtime::KeptColumn &column, int64_t row, std::string &text) {
  const std::string cell = column.textOf(row);
  const bool isFormula = looksLikeFormula(cell);
  if (isFormula && !std::exchange(hasWarned_, true))
    warn("--keep", fmt::format("a spreadsheet would run {} in column '{}' as a formula, so such "
                               "cells get a leading apostrophe; Parquet needs none",
                               runtime::excerpt(cell), column.name));
  text.append(csvCell(cell, isFormula)).push_back(',');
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
  std::string text = std::exchange(hasHeader_, true) ? "" : headerOf(batch);
  for (int64_t row = 0; row < std::ssize(batch.rows); ++row) {
    text.append(batch.rows[row] - lines_, '\n');
    lines_ = batch.rows[row] + 1;
    for (const runtime::KeptColumn &column : batch.kept)
      appendKept(column, row, text);
    appendRow(batch.outputs, row, text);
  }
  return text;
}

std::string CsvPredictions::finish(int64_t inputRows) const {
  return std::string().append(inputRows - lines_, '\n');
}

} // namespace shardc::tools
