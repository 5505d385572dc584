#pragma once

#include "tests/support/testing.h"

#include <string>

namespace shardc::test {

/// A job small enough to work out by hand. Each field is the inside of a section of its file.
struct SmallJob {
  /// Predicts w * x, from w = 0.
  std::string model = R"(
parameter w : f32[] = [0]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %y = mul %x, %w : f32[B]
  return %y
})";
  std::string rows = "x,label\n1,1\n";
  std::string modelKeys;
  std::string loss = "kind = \"mse\"";
  std::string optimizer = "rule = \"sgd\"\nlr = 0.1";
  std::string inputs = "x = { columns = [\"x\"] }";
  std::string train = "batch = 4";
  bool shuffles = false;

  /// Writes model.ir, rows.csv and job.toml, and gives the last one's path.
  std::string write(const TempDir &dir) const;
};

/// Predicts table[id], from a table whose 10 rows are zeros. Negative ids follow `idRule`.
SmallJob lookupJob(const std::string &idRule);

} // namespace shardc::test
