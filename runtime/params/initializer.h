#pragma once

#include "ir/core/initializer.h"

#include <array>

namespace shardc::runtime {

/// Draws a parameter's first values. Each depends only on the seed, the parameter's name, and its
/// row and column: not on who asks, nor when, nor on whether the parameter is a table.
class Initializer {
public:
  /// Throws if the parameter has no initializer.
  Initializer(const ir::Parameter &parameter, uint64_t seed);

  /// A row is an index of the first axis, or an id of a hashed table.
  void drawRow(uint64_t row, float *out) const { drawColumns(row, 0, width_, out); }
  /// Counts elements in row-major order.
  void drawElements(int64_t first, int64_t count, float *out) const;

private:
  /// The values that one call of the generator gives.
  static constexpr int64_t kBlockSize = 8;
  using Block = std::array<double, kBlockSize>;

  void drawColumns(uint64_t row, int64_t first, int64_t end, float *out) const;
  /// The first `count` values of a block, before `offset_` and `scale_`.
  Block standardBlock(uint64_t row, uint64_t block, int64_t count) const;
  Block uniformBlock(uint64_t row, uint64_t block, uint64_t attempt) const;
  Block normalBlock(uint64_t row, uint64_t block, uint64_t attempt, int64_t count) const;

  ir::InitializerKind kind_;
  double offset_ = 0, scale_ = 0;
  uint64_t seed_, nameHash_;
  int64_t width_;
};

/// Throws unless the parameter has initial values or an initializer, and a hashed table the latter.
void checkCanStart(const ir::Parameter &parameter, const std::string &place);

} // namespace shardc::runtime
