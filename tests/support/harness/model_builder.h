#pragma once

#include "ir/core/ragged.h"

#include <random>
#include <vector>

namespace shardc::test {

/// Builds a model in code, with seeded weights.
class ModelBuilder {
public:
  explicit ModelBuilder(uint64_t seed = 1);
  ModelBuilder(const ModelBuilder &) = delete;
  ModelBuilder &operator=(const ModelBuilder &) = delete;
  ~ModelBuilder() = default;

  ir::Builder *operator->() { return &builder_; }
  ir::Builder &operator*() { return builder_; }

  std::vector<float> randomValues(int64_t count, float low, float high);
  /// Reads a new parameter, named p0, p1 and so on.
  ir::ValueId parameter(const ir::Shape &shape, float low = -1, float high = 1);
  const std::string &lastParameter() const { return module_.parameters.back().name; }
  ir::ValueId constant(const ir::Shape &shape, float low = -1, float high = 1);
  ir::ValueId integers(const ir::Shape &shape, std::vector<int64_t> values);
  ir::RaggedInput raggedInput(const std::string &name, ir::Type item) {
    return ir::addRaggedInput(module_, builder_, name, std::move(item));
  }

  /// The module, whose model.forward returns the value as `out`.
  ir::Module finish(ir::ValueId out);

private:
  std::mt19937_64 random_;
  ir::Module module_;
  ir::Program program_;
  ir::Builder builder_;
};

} // namespace shardc::test
