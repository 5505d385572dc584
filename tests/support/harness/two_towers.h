#pragma once

#include "tests/support/testing.h"

namespace shardc::test {

/// A job for two towers with sampled negatives, on 6 users and 8 items. Item i is in 1 + i of the
/// 28 training rows, but item 7 is in none. Each field is added to the inside of its section.
struct TwoTowers {
  static constexpr int kNegatives = 3;

  std::string data, retrieval;
  std::string negatives = "by = 'frequency'";
  std::string train = "batch = 5\nepochs = 2";

  /// Writes the model, train.csv, items.csv and job.toml, and gives the last one's path.
  std::string write(const TempDir &dir) const;
};

} // namespace shardc::test
