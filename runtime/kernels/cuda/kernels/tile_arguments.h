#pragma once

#include "runtime/kernels/cuda/kernels/arguments.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/// The program of a `fuse_tiles`. A block runs all of its steps on one tile of the batch at a time.
namespace shardc::runtime::cuda {

inline constexpr int kTileFloats = 10 << 10, kTileAxes = 5;
/// The innermost axis comes first.
using PerTileAxis = std::array<int32_t, kTileAxes>;

// NOLINTBEGIN(performance-enum-size)
enum class TileMemory : int32_t {
  None,
  Shared,
  /// The block's own part of global memory, for values that overflow the shared memory.
  Spilled,
  /// The block's own sums over the batch.
  Sums,
  /// A whole value, at one of the launch's `pointers`.
  Global,
};

enum class TileWork : int32_t {
  /// An element-wise formula.
  Map,
  /// The sum over `terms` of the first input, times the second if there is one.
  Sum,
  /// The same over all examples too.
  SumOverBatch,
  /// The rows that the keys of one list choose in the first input, where they lie `ofTerm` apart.
  Gather,
  /// A RowFunction on rows of `terms` elements. The inputs are as in MapRows.
  Rows,
};
// NOLINTEND(performance-enum-size)

struct TileOperand {
  TileMemory memory = TileMemory::None;
  int32_t pointer = 0, offset = 0;
  /// The distances between two examples, and between two terms of a sum.
  int32_t ofExample = 0, ofTerm = 0;
  PerTileAxis strides{};
};

struct TileStep {
  TileWork work = TileWork::Map;
  /// The index of the formula or of the list of keys, or the RowFunction.
  int32_t function = 0;
  formula::AttributeValues attributes{};
  /// Of one example's result: its elements, or else its rows. A Gather's rows have `terms`
  /// elements.
  int32_t items = 0, terms = 1;
  int32_t rank = 0;
  PerTileAxis shape{};
  TileOperand out;
  std::array<TileOperand, kMostInputs> inputs;
};

struct RunTiles {
  const TileStep *steps;
  int64_t stepCount;
  void *const *pointers;
  const uint32_t *keys;
  const KeyList *lists;
  int64_t examples, examplesOfATile, blocks;
  /// Each has so many floats for each block.
  float *spilled, *sums;
  int64_t spilledFloats, sumFloats;
};

cudaError_t launch(const RunTiles &arguments, cudaStream_t stream);

} // namespace shardc::runtime::cuda

#pragma GCC diagnostic pop
