#pragma once

#include "runtime/data/row_parser.h"

namespace shardc::runtime {

/// Finds bad rows by parsing them before batches are split, so that every trainer finds the same
/// ones.
class RowFilter {
public:
  /// `dataset` must outlive the filter.
  explicit RowFilter(const Dataset &dataset);

  /// What is wrong with a row, if anything.
  std::optional<Error> faultOf(const RowBuffer &buffer, const Row &row);
  std::optional<Error> faultOf(std::string_view text, const Row &origin);

private:
  const Dataset &dataset_;
  RowParser parser_;
  RowBuffer single_;
};

/// A copy of the dataset that rejects only the rows that release 0.1.0 rejected.
Dataset withLegacyChecks(Dataset dataset);

} // namespace shardc::runtime
