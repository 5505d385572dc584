#include "runtime/kernels/cuda/kernels/row_sums.cuh"

namespace shardc::runtime::cuda {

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

/// For an optimizer with one learning rate for each row. A team of lanes takes a row, and sums its
/// gradient twice: for the rate, and for the update.
template <typename Formula, int N>
static __device__ void updateWholeRows(const formula::UpdateStep &step, const RowSums &sums) {
  const RunRange range = *sums.runs.range;
  const int lanes = powerOfTwoFor(sums.width / N, kWarp), own = lane() % lanes;
  // All lanes of a warp go round equally often, since they meet at the shuffles.
  for (int64_t first = threadRank() - lane(); first < int64_t{range.end - range.begin} * lanes;
       first += threadCount()) {
    const auto run = static_cast<uint32_t>(range.begin + (first + lane()) / lanes);
    float *const row = run < range.end ? targetOf(sums, run) : nullptr;
    const int64_t width = row == nullptr ? 0 : sums.width;
    float squares = 0;
    for (int64_t column = int64_t{own} * N; column < width; column += int64_t{lanes} * N) {
      const Pack<N> sum = sumRun<N>(sums, run, column);
      for (int i = 0; i < N; ++i) {
        const float gradient = regularize<Formula>(step, sum.at[i], row[column + i]);
        squares = fmaf(gradient, gradient, squares);
      }
    }
    const float meanSquare = sumOverWarp(squares, lanes) / static_cast<float>(sums.width);
    // The team's first lane alone touches the number that follows the row.
    const float rate =
        row != nullptr && own == 0 ? Formula::advanceRow(step, meanSquare, row[width]) : 0;
    formula::UpdateStep ofRow = step;
    ofRow.learningRate = __shfl_sync(kAllLanes, rate, lane() - own);
    for (int64_t column = int64_t{own} * N; column < width; column += int64_t{lanes} * N)
      updatePack<Formula, N>(ofRow, row + column, width, sumRun<N>(sums, run, column));
  }
}

template <typename Formula> static __global__ void updateRows(const UpdateRows update) {
  const formula::UpdateStep step = stepOf(update.optimizer);
  forEachTable(update.gradients, [&](const RowSums &sums, auto n) {
    constexpr int kFloats = decltype(n)::value;
    if constexpr (Formula::kIsRowwise)
      updateWholeRows<Formula, kFloats>(step, sums);
    else
      forEachSum<kFloats>(sums, [&](uint32_t run, int64_t column, const Pack<kFloats> &sum) {
        if (float *const row = targetOf(sums, run); row != nullptr)
          updatePack<Formula, kFloats>(step, row + column, sums.width, sum);
      });
  });
}

cudaError_t launch(const UpdateRows &arguments, cudaStream_t stream) {
  return withFormula(arguments.optimizer, [&](auto chosen) {
    return launchOverTables(updateRows<decltype(chosen)>, arguments, arguments.gradients, stream);
  });
}

} // namespace shardc::runtime::cuda
