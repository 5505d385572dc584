#pragma once

#include "tests/support/harness/small_jobs.h"

namespace shardc::test {

/// One batch of 65,536 examples with two ids each, of which 100,000 are the id 7. The others have
/// runs of every length around that of a piece.
struct PopularIds {
  static constexpr int kExamples = 65536, kRows = 600, kWidth = 4;

  PopularIds();
  /// The loss is the sum of all rows' elements times `x`, in which {} stands for a number that
  /// depends on the example. The table starts at 0.
  SmallJob job(const std::string &x, const std::string &tableKeys = "") const;

  std::vector<int> ids;
};

} // namespace shardc::test
