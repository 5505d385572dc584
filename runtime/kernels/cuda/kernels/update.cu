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

/// A NaN stays one, and so is reported.
static __device__ float clipAndDecay(const RuleStep &step, float gradient, float weight) {
  gradient = smallerOf(largerOf(gradient, step.clipLow), step.clipHigh);
  if (weight != 0)
    gradient += copysignf(1, weight) * step.l1Decay;
  return fmaf(step.weightDecay, weight, gradient);
}

static __device__ void applyFtrl(const RuleStep &step, float gradient, float &weight,
                                 float &squares, float &linear) {
  const float before = squares > 0 ? sqrtf(squares) + step.epsilon : 0;
  squares = fmaf(gradient, gradient, squares);
  if (squares == 0)
    return;
  const float root = sqrtf(squares) + step.epsilon;
  linear += step.rate * gradient - (root - before) * weight;
  weight = fabsf(linear) <= step.l1 ? 0 : (copysignf(step.l1, linear) - linear) / (root + step.l2);
}

/// For `RowwiseAdagrad`, `state1` is the row's sum, with this step's squares in it.
static __device__ void applyRule(const RuleStep &step, float scaled, float &weight, float &state1,
                                 float &state2) {
  const float gradient = clipAndDecay(step, scaled, weight);
  float change = gradient;
  switch (step.rule) {
  case UpdateRule::Sgd:
    break;
  case UpdateRule::Momentum:
    state1 = fmaf(step.keep1, state1, gradient);
    change = step.nesterov != 0 ? fmaf(step.keep1, state1, gradient) : state1;
    break;
  case UpdateRule::Adagrad:
    state1 = fmaf(gradient, gradient, state1);
    [[fallthrough]];
  case UpdateRule::RowwiseAdagrad:
    change = gradient / (sqrtf(state1 + step.initialSum) + step.epsilon);
    break;
  case UpdateRule::Adam:
    state1 = fmaf(step.keep1, state1, step.take1 * gradient);
    state2 = fmaf(step.keep2, state2, step.take2 * (gradient * gradient));
    change = state1 / fmaf(sqrtf(state2), step.rootCorrection, step.epsilon);
    break;
  case UpdateRule::Ftrl:
    applyFtrl(step, gradient, weight, state1, state2);
    return;
  }
  weight = fmaf(-step.rate, change, fmaf(-step.shrink, weight, weight));
}

/// Each kind of state lies `width` floats after the one before.
template <int N>
static __device__ void updatePack(const Rule &rule, float *weights, int64_t width,
                                  const Pack<N> &gradient, float rowSum = 0) {
  Pack<N> weight = load<N>(weights), state1, state2{};
  for (int i = 0; i < N; ++i)
    state1.at[i] = rowSum;
  if (rule.states > 0)
    state1 = load<N>(weights + width);
  if (rule.states > 1)
    state2 = load<N>(weights + 2 * width);
#pragma unroll
  for (int i = 0; i < N; ++i)
    applyRule(*rule.step, gradient.at[i] * *rule.gradientScale, weight.at[i], state1.at[i],
              state2.at[i]);
  store<N>(weights, weight);
  if (rule.states > 0)
    store<N>(weights + width, state1);
  if (rule.states > 1)
    store<N>(weights + 2 * width, state2);
}

static __global__ void updateDense(const UpdateDense update) {
  for (int64_t parameter = blockIdx.y; parameter < update.count; parameter += gridDim.y) {
    const DenseTarget target = update.targets[parameter];
    for (int64_t index = threadRank(); index < target.elements; index += threadCount())
      updatePack<1>(update.rule, target.weights + index, target.elements,
                    load<1>(target.gradient + index));
  }
}

cudaError_t launch(const UpdateDense &arguments, cudaStream_t stream) {
  // Enough to fill a GPU with one large parameter, and few enough to waste little on a small one.
  constexpr int64_t kMostThreads = 1 << 17;
  return launchOver(updateDense, arguments, std::min(arguments.mostElements, kMostThreads), stream,
                    arguments.count);
}

/// Adds the mean of the gradient's squares to the sum that follows the row, and gives that.
template <int N>
static __device__ float advanceRowSum(const UpdateRows &update, int64_t segment, float *row) {
  const int64_t width = update.gradient.width;
  // Lane 0 alone touches the sum, and hands it on in the shuffle.
  float share = 0;
  sumSegment<N>(update.gradient, segment, [&](int64_t column, const Pack<N> &sum) {
    for (int i = 0; i < N; ++i) {
      const float gradient =
          clipAndDecay(*update.rule.step, sum.at[i] * *update.rule.gradientScale, row[column + i]);
      share = fmaf(gradient, gradient, share);
    }
  });
  float rowSum = sumOverWarp(share) / static_cast<float>(width);
  if (lane() == 0)
    row[width] = rowSum += row[width];
  return __shfl_sync(kAllLanes, rowSum, 0);
}

template <int N> static __global__ void updateRows(const UpdateRows update) {
  const int64_t count = sizeOf(update.gradient.count);
  for (int64_t item = threadRank() / kWarp; item < count; item += threadCount() / kWarp) {
    if (update.rows[item] < 0)
      continue;
    float *row = update.table + update.rows[item] * update.stride;
    const float rowSum = update.rule.step->rule == UpdateRule::RowwiseAdagrad
                             ? advanceRowSum<N>(update, item, row)
                             : 0;
    sumSegment<N>(update.gradient, item, [&](int64_t column, const Pack<N> &sum) {
      updatePack<N>(update.rule, row + column, update.gradient.width, sum, rowSum);
    });
  }
}

cudaError_t launch(const UpdateRows &arguments, cudaStream_t stream) {
  return withWidestPack(floatsToAlign(arguments.gradient) | offsetOf(arguments.table) |
                            arguments.stride,
                        [&](auto n) {
                          return launchOver(updateRows<decltype(n)::value>, arguments,
                                            arguments.gradient.count.most * kWarp, stream);
                        });
}

} // namespace shardc::runtime::cuda
