#pragma once

#include "tests/support/harness/weights.h"
#include "tests/support/testing.h"

#include <ostream>
#include <string>
#include <vector>

/// The models in tests/fixtures/zoo, each with its rows, its job and what PyTorch trains it to.
namespace shardc::test {

struct ZooCase {
  std::string model;
  /// "script" or "dynamo", for that exporter's file with a dropout of 0.
  std::string exporter;

  std::string name() const { return model + "_" + exporter; }
  std::string file(const std::string &name) const;
  /// Writes the job into `dir`, for the case's own export or another of its model.
  std::string writeJob(const TempDir &dir, const std::string &modelFile = "") const;
  /// The largest difference from PyTorch's parameters. Buffers are left out.
  double distanceFromPyTorch(Weights trained) const;
};

inline void PrintTo(const ZooCase &zooCase, std::ostream *out) { *out << zooCase.name(); }

std::vector<ZooCase> zooCases();

} // namespace shardc::test
