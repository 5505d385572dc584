#pragma once

#include "runtime/kernels/common/formulas/elementwise.h"
#include "runtime/kernels/common/formulas/optimizers.h"
#include "runtime/kernels/common/key_list.h"

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>

// Launches are compared byte for byte, to find a graph that holds them.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/// What each kernel takes. Pointers are to device memory, and a `launch` of no work does nothing.
namespace shardc::runtime::cuda {

/// A size that differs from step to step. It is read from memory, so that the launch stays the
/// same.
struct Count {
  /// Null where the size is `most`.
  const int64_t *actual = nullptr;
  int64_t most = 0;
};

/// Copies 4-byte words.
struct CopyWords {
  void *to;
  const void *from;
  Count count;
};

inline constexpr int kMostAxes = 8, kMostInputs = 3;
/// The innermost axis comes first.
using PerAxis = std::array<int64_t, kMostAxes>;

struct Strided {
  float *data = nullptr;
  PerAxis strides{};
};

/// Applies an element-wise formula. An input with no data is all zeros, and `out` may be an input.
struct Map {
  int32_t formulaIndex = 0;
  int32_t rank = 0;
  formula::AttributeValues attributes{};
  /// Unless null, gets an element of the first input that is no probability.
  float *stray = nullptr;
  int64_t elements = 0;
  PerAxis shape{};
  Strided out;
  std::array<Strided, kMostInputs> inputs;
};

/// Sums [outer, count, inner] into [outer, parts, inner]. Each part takes the next of the count.
struct SumMiddle {
  const float *in;
  float *out;
  int64_t outer, count, inner, parts;
};

// NOLINTNEXTLINE(performance-enum-size)
enum class RowFunction : int64_t {
  Max,
  Softmax,
  SoftmaxGrad,
  LogSoftmax,
  LogSoftmaxGrad,
  LayerNorm,
  LayerNormGrad,
  CrossEntropy,
  CrossEntropyGrad,
};

/// Applies a function that needs a whole row. `out` may be an operand of its own size.
struct MapRows {
  RowFunction function;
  const float *in, *gradient;
  const int64_t *labels;
  float *out;
  int64_t rows, width;
  double epsilon;
};

inline constexpr int kLimbs = 512;

/// Adds the squares to an exact sum, in the form of the op `sum_squares`.
struct AddSquares {
  const float *values;
  Count count;
  int64_t *limbs;
  /// Unless it is null, a mark for each `width` values, which count only if it is not 0.
  const float *rowMarks = nullptr;
  int64_t width = 0;
};

struct ClipScale {
  const int64_t *limbs;
  double most;
  float *out;
};

/// The row that each item chooses: by its key in a `list`, or from `rows`, or else the item's own
/// number. A negative row reads zeros, and is not written.
struct RowChoice {
  const int64_t *rows = nullptr;
  const uint32_t *keys = nullptr;
  const KeyList *list = nullptr;
};

/// Between some rows of a table and a packed list.
struct MoveRows {
  float *table;
  int64_t stride;
  RowChoice choice;
  Count count;
  float *list;
  int64_t width;
  int64_t writesTable;
};

// NOLINTNEXTLINE(performance-enum-size)
enum class PoolKind : int32_t { Sum, Mean, Sqrt, Max, First, Last };

struct Lists {
  /// One more than there are lists; or null, where each has `length` items.
  const int64_t *starts;
  int64_t length, count, width;
};

/// Makes one row of each list, whose items are rows of `values`.
struct Pool {
  PoolKind kind;
  float empty;
  Lists lists;
  const float *values;
  int64_t stride;
  RowChoice choice;
  float *out;
};

struct Unpool {
  PoolKind kind;
  int32_t unused;
  Lists lists;
  const float *gradient;
  /// Only for `Max`.
  const float *values;
  float *out;
};

/// A stable sort of keys, with their positions.
struct SortKeys {
  const uint32_t *keys;
  /// 0, 1, 2 and so on.
  const uint32_t *numbers;
  uint32_t *sortedKeys, *positions;
  int64_t count, bits;
  void *scratch;
  size_t scratchBytes;
};

/// The run-length encoding of sorted keys, as each run's key and start.
struct EncodeRuns {
  const uint32_t *sortedKeys, *numbers;
  uint32_t *runKeys, *starts, *runs;
  int64_t count;
  void *scratch;
  size_t scratchBytes;
};

/// Sets `bytes` to the scratch memory that serves both commands.
cudaError_t measureScratch(int64_t count, int64_t bits, size_t &bytes);

struct RunRange {
  uint32_t begin, end;
};

/// Finds the runs whose keys lie in each list's range.
struct FindRanges {
  const KeyList *lists;
  int64_t count;
  const uint32_t *runKeys, *runs;
  RunRange *ranges;
};

/// A run has the terms of one row. A term's position numbers it among the rows of all gradients.
struct Runs {
  /// Without `keys`, run i is that of row i. Without `starts`, it has just the term at position i.
  const uint32_t *keys, *starts, *positions;
  /// The runs of one table.
  const RunRange *range;
};

/// A longer run is cut into pieces of this length, from its own start. Each piece is summed, and
/// then the pieces, so that the order of a sum depends on the data alone.
inline constexpr uint32_t kTermsOfAPiece = 64;

/// The sums of one table's gradient, and where they go.
struct RowSums {
  Runs runs;
  /// The table's lists, each with its gradient or with null.
  const KeyList *lists;
  const float *const *gradients;
  int64_t listCount, width;
  /// Two rows for each `kTermsOfAPiece` terms.
  float *pieces;
  float *out;
  int64_t stride;
  /// Unless it is null, where each row lies in `out`. A negative row is left out.
  const int64_t *rows;
  /// Whether every row is made of aligned vectors of four floats.
  int64_t inFours;
};

struct SumsOfTables {
  const RowSums *tables;
  int64_t count;
  /// Enough for the largest table, but any number gives the same bits.
  int64_t threads;
};

/// Must precede each of the three commands that take sums, unless no table has `starts`.
struct SumPieces {
  SumsOfTables sums;
};

struct StoreSums {
  SumsOfTables sums;
};

/// As AddSquares, for sums that are not stored.
struct AddSquaresOfSums {
  SumsOfTables sums;
  int64_t *limbs;
};

/// One step of an optimizer. The scale may be computed on the GPU, so it replaces the step's own.
struct OptimizerStep {
  int64_t formulaIndex;
  const formula::UpdateStep *step;
  const float *gradientScale;
};

struct DenseTarget {
  float *weights;
  const float *gradient;
  int64_t elements;
};

struct UpdateDense {
  OptimizerStep optimizer;
  const DenseTarget *targets;
  int64_t count, mostElements;
};

/// Sums each row's gradient and applies it.
struct UpdateRows {
  OptimizerStep optimizer;
  SumsOfTables gradients;
};

/// Rounds a matrix to bf16, with its rows `stride` elements apart.
struct NarrowedMatrix {
  const float *in;
  uint16_t *out;
  int64_t rows, columns, stride;
};

struct Narrow {
  std::array<NarrowedMatrix, 2> matrices;
};

/// `width` elements for each key, with the draws of DropoutDraws. `out` may be `in`.
struct Dropout {
  uint64_t seed, nameHash, threshold;
  float scale;
  int32_t unused;
  const int64_t *keys;
  Count count;
  int64_t width;
  const float *in;
  float *out;
};

/// `width` normal or uniform floats for each key, with the draws of RandomDraws.
struct DrawFloats {
  uint64_t seed, nameHash;
  int64_t isNormal;
  const int64_t *keys;
  Count count;
  int64_t width;
  float *out;
};

cudaError_t launch(const DrawFloats &arguments, cudaStream_t stream);
cudaError_t launch(const Dropout &arguments, cudaStream_t stream);
cudaError_t launch(const CopyWords &arguments, cudaStream_t stream);
cudaError_t launch(const Map &arguments, cudaStream_t stream);
cudaError_t launch(const SumMiddle &arguments, cudaStream_t stream);
cudaError_t launch(const MapRows &arguments, cudaStream_t stream);
cudaError_t launch(const AddSquares &arguments, cudaStream_t stream);
cudaError_t launch(const ClipScale &arguments, cudaStream_t stream);
cudaError_t launch(const MoveRows &arguments, cudaStream_t stream);
cudaError_t launch(const Pool &arguments, cudaStream_t stream);
cudaError_t launch(const Unpool &arguments, cudaStream_t stream);
cudaError_t launch(const SortKeys &arguments, cudaStream_t stream);
cudaError_t launch(const EncodeRuns &arguments, cudaStream_t stream);
cudaError_t launch(const FindRanges &arguments, cudaStream_t stream);
cudaError_t launch(const SumPieces &arguments, cudaStream_t stream);
cudaError_t launch(const StoreSums &arguments, cudaStream_t stream);
cudaError_t launch(const AddSquaresOfSums &arguments, cudaStream_t stream);
cudaError_t launch(const Narrow &arguments, cudaStream_t stream);
cudaError_t launch(const UpdateDense &arguments, cudaStream_t stream);
cudaError_t launch(const UpdateRows &arguments, cudaStream_t stream);

} // namespace shardc::runtime::cuda

#pragma GCC diagnostic pop
