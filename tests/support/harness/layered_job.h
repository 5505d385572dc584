#pragma once

#include "ir/core/module.h"
#include "tests/support/testing.h"

#include <string>
#include <vector>

namespace shardc::test {

/// A value of type f32[B,2]: the tanh of the sum of its sources, each times a weight of its own.
struct Layer {
  std::string name;
  /// Earlier layers, the input `x`, or `e`, which is the rows of the table `items` for `id`.
  ir::Strings sources;
};

struct Stage {
  std::string name;
  int rank = 0;
  ir::Strings outputs;
};

/// Seven steps with a short last batch, Adam, a clip that bites, a schedule and a test set.
struct LayeredJob {
  /// The last is the model's output.
  std::vector<Layer> layers;
  std::vector<Stage> stages;

  std::string write(const TempDir &dir) const;
  ir::Cluster cluster() const;
};

std::string sectionsOf(const std::vector<Stage> &stages);

inline ir::Cluster stagedCluster(int ranks) {
  return {.mode = ir::Mode::Staged, .trainers = ranks};
}

/// x, then a, b and y, each made from the one before.
inline std::vector<Layer> chainOfThree() { return {{"a", {"x", "e"}}, {"b", {"a"}}, {"y", {"b"}}}; }

} // namespace shardc::test
