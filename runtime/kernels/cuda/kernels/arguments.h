#pragma once

#include "runtime/kernels/common/formulas/elementwise.h"
#include "runtime/kernels/common/formulas/optimizers.h"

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

/// Between some rows of a table and a packed list. A negative row reads zeros, and is not written.
struct MoveRows {
  float *table;
  int64_t stride;
  const int64_t *rows;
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

/// Makes one row of each list. Item i is row `rows[i]` of `values`, or row i where `rows` is null.
struct Pool {
  PoolKind kind;
  float empty;
  Lists lists;
  const float *values;
  const int64_t *rows;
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

/// A row of one of several tensors.
struct SegmentTerm {
  uint32_t source, row;
};

/// Sum i is that of the terms from `starts[i]` to `starts[i + 1]`. With no `starts`, it is row i of
/// the first source.
struct Segments {
  const uint32_t *starts;
  const SegmentTerm *terms;
  const float *const *sources;
  /// The addresses of all sources, or-ed together, modulo 16.
  int64_t misalignment;
  Count count;
  int64_t width;
};

inline int64_t misalignmentOf(const float *source) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(source) % 16);
}

struct SumSegments {
  Segments segments;
  float *out;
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

/// Sums each row's gradient and applies it. A negative row is left out.
struct UpdateRows {
  OptimizerStep optimizer;
  Segments gradient;
  float *table;
  int64_t stride;
  const int64_t *rows;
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
cudaError_t launch(const SumSegments &arguments, cudaStream_t stream);
cudaError_t launch(const UpdateDense &arguments, cudaStream_t stream);
cudaError_t launch(const UpdateRows &arguments, cudaStream_t stream);

} // namespace shardc::runtime::cuda

#pragma GCC diagnostic pop
