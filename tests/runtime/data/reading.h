#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/data/fitting.h"
#include "tests/support/testing.h"

namespace shardc::test {

using Values = std::vector<double>;
using Ids = std::vector<int64_t>;

/// One epoch's elements, row by row and within a row by input name.
struct Epoch {
  Values values; ///< Of the f32 inputs.
  Ids ids;       ///< Of the i64 inputs.

  bool operator==(const Epoch &) const = default;
};

/// A job in a folder of its own. Inputs whose names start with "id" are i64, and the others f32.
class DataJob {
public:
  /// `inputs` is the body of [data.inputs], and `keys` are further lines of [data].
  explicit DataJob(std::string_view inputs, std::string_view keys = "");

  const TempDir &dir() const { return dir_; }
  runtime::Dataset open(const std::vector<std::string> &patterns) const;
  /// Writes data.csv, and opens it.
  runtime::Dataset openText(std::string_view text) const;
  Epoch read(std::string_view text) const;
  /// The error that reading the text gives.
  std::string refusal(std::string_view text) const;

private:
  TempDir dir_;
  ir::DataSpec spec_;
};

runtime::Dataset indexed(runtime::Dataset dataset);
Epoch readEpoch(const runtime::Dataset &dataset, const runtime::Sampling &sampling = {},
                int workers = 0);
/// The bytes that this thread reads from files during `action`.
int64_t bytesReadBy(const std::function<void()> &action);

std::string gzipped(const TempDir &dir, std::string_view text);

/// A header "n" above the numbers from `first` up to, but not including, `last`.
std::string numberedRows(int64_t first, int64_t last);

} // namespace shardc::test
