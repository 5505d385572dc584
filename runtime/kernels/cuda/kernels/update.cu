#include "runtime/kernels/cuda/kernels/segments.cuh"

namespace shardc::runtime::cuda {

template <int N> static __global__ void sumSegments(const SumSegments sum) {
  const int64_t count = sizeOf(sum.segments.count);
  for (int64_t row = threadRank() / kWarp; row < count; row += threadCount() / kWarp)
    sumSegment<N>(sum.segments, row, [&](int64_t column, const Pack<N> &total) {
      store<N>(sum.out + row * sum.segments.width + column, total);
    });
}

cudaError_t launch(const SumSegments &arguments, cudaStream_t stream) {
  return withWidestPack(floatsToAlign(arguments.segments) | offsetOf(arguments.out), [&](auto n) {
    return launchOver(sumSegments<decltype(n)::value>, arguments,
                      arguments.segments.count.most * kWarp, stream);
  });
}

/// Calls `use` with a value of the type of the optimizer's formula.
template <typename Use>
static cudaError_t withFormula(const OptimizerStep &optimizer, const Use &use) {
  cudaError_t status = cudaErrorInvalidValue;
  int64_t index = 0;
  forEach(formula::OptimizerFormulas(), [&](auto candidate) {
    if (index++ == optimizer.formulaIndex)
      status = use(candidate);
  });
  return status;
}

static __device__ formula::UpdateStep stepOf(const OptimizerStep &optimizer) {
  formula::UpdateStep step = *optimizer.step;
  step.gradientScale = *optimizer.gradientScale;
  return step;
}

// Memory bounds these kernels, so they always take the path that handles a step's extras.
template <typename Formula>
static __device__ float regularize(const formula::UpdateStep &step, float gradient, float weight) {
  return Formula::template regularized</*HasExtras=*/true>(formula::ScalarMath(), step, gradient,
                                                           weight);
}

/// Each kind of state lies `width` floats after the one before.
template <typename Formula, int N>
static __device__ void updatePack(const formula::UpdateStep &step, float *weights, int64_t width,
                                  const Pack<N> &gradient) {
  // The weights come first, and then each kind of state.
  constexpr int kPacks = 1 + Formula::kStates;
  std::array<Pack<N>, kPacks> packs;
  for (int pack = 0; pack < kPacks; ++pack)
    packs[pack] = load<N>(weights + pack * width);
#pragma unroll
  for (int i = 0; i < N; ++i) {
    std::array<float, kPacks> values;
    for (int pack = 0; pack < kPacks; ++pack)
      values[pack] = packs[pack].at[i];
    values[0] = Formula::template apply</*HasExtras=*/true>(
        formula::ScalarMath(), step, regularize<Formula>(step, gradient.at[i], values[0]),
        values[0], values.data() + 1);
    for (int pack = 0; pack < kPacks; ++pack)
      packs[pack].at[i] = values[pack];
  }
  for (int pack = 0; pack < kPacks; ++pack)
    store<N>(weights + pack * width, packs[pack]);
}

template <typename Formula> static __global__ void updateDense(const UpdateDense update) {
  const formula::UpdateStep step = stepOf(update.optimizer);
  for (int64_t parameter = blockIdx.y; parameter < update.count; parameter += gridDim.y) {
    const DenseTarget target = update.targets[parameter];
    for (int64_t index = threadRank(); index < target.elements; index += threadCount())
      updatePack<Formula, 1>(step, target.weights + index, target.elements,
                             load<1>(target.gradient + index));
  }
}

cudaError_t launch(const UpdateDense &arguments, cudaStream_t stream) {
  // Enough to fill a GPU with one large parameter, and few enough to waste little on a small one.
  constexpr int64_t kMostThreads = 1 << 17;
  const int64_t threads = std::min(arguments.mostElements, kMostThreads);
  return withFormula(arguments.optimizer, [&](auto chosen) {
    return launchOver(updateDense<decltype(chosen)>, arguments, threads, stream, arguments.count);
  });
}

/// Advances the number that follows the row, and gives the row's learning rate.
template <typename Formula, int N>
static __device__ float advanceRow(const UpdateRows &update, const formula::UpdateStep &step,
                                   int64_t segment, float *row) {
  const int64_t width = update.gradient.width;
  float squares = 0;
  sumSegment<N>(update.gradient, segment, [&](int64_t column, const Pack<N> &sum) {
    for (int i = 0; i < N; ++i) {
      const float gradient = regularize<Formula>(step, sum.at[i], row[column + i]);
      squares = fmaf(gradient, gradient, squares);
    }
  });
  const float meanSquare = sumOverWarp(squares) / static_cast<float>(width);
  // Lane 0 alone touches the row's state.
  const float learningRate = lane() == 0 ? Formula::advanceRow(step, meanSquare, row[width]) : 0;
  return __shfl_sync(kAllLanes, learningRate, 0);
}

template <typename Formula, int N> static __global__ void updateRows(const UpdateRows update) {
  const int64_t count = sizeOf(update.gradient.count);
  for (int64_t item = threadRank() / kWarp; item < count; item += threadCount() / kWarp) {
    if (update.rows[item] < 0)
      continue;
    float *row = update.table + update.rows[item] * update.stride;
    formula::UpdateStep step = stepOf(update.optimizer);
    if constexpr (Formula::kIsRowwise)
      step.learningRate = advanceRow<Formula, N>(update, step, item, row);
    sumSegment<N>(update.gradient, item, [&](int64_t column, const Pack<N> &sum) {
      updatePack<Formula, N>(step, row + column, update.gradient.width, sum);
    });
  }
}

template <typename Formula>
static cudaError_t launchOnRows(const UpdateRows &arguments, cudaStream_t stream) {
  const int64_t floats =
      floatsToAlign(arguments.gradient) | offsetOf(arguments.table) | arguments.stride;
  return withWidestPack(floats, [&](auto n) {
    return launchOver(updateRows<Formula, decltype(n)::value>, arguments,
                      arguments.gradient.count.most * kWarp, stream);
  });
}

cudaError_t launch(const UpdateRows &arguments, cudaStream_t stream) {
  return withFormula(arguments.optimizer, [&](auto chosen) {
    return launchOnRows<decltype(chosen)>(arguments, stream);
  });
}

} // namespace shardc::runtime::cuda
