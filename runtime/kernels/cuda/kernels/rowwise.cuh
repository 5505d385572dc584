// A warp takes each row. Every lane reads and writes only its own columns, so an op can run in
// place.
#pragma once

#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {
// NOLINTBEGIN(misc-use-internal-linkage): clang-tidy does not know that this is a header.

template <typename Term> __device__ float sumOverRow(int64_t width, const Term &term) {
  float sum = 0;
  for (int64_t column = lane(); column < width; column += kWarp)
    sum += term(column);
  return sumOverWarp(sum);
}

template <typename Value> __device__ void writeRow(const MapRows &row, const Value &value) {
  for (int64_t column = lane(); column < row.width; column += kWarp)
    row.out[column] = value(column);
}

__device__ inline float peakOf(const MapRows &row) {
  float peak = -INFINITY;
  for (int64_t column = lane(); column < row.width; column += kWarp)
    peak = largerOf(peak, row.in[column]);
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    peak = largerOf(peak, __shfl_xor_sync(kAllLanes, peak, distance));
  return peak;
}

/// The logarithm of the softmax's denominator, less `peak`. The peak's own term of 1 stays apart,
/// since it would round away the small terms that are a confident row's whole loss.
__device__ inline float logSumOf(const MapRows &row, float peak) {
  const float ties =
      sumOverRow(row.width, [&](int64_t i) { return row.in[i] - peak == 0 ? 1.0F : 0; });
  const float others = sumOverRow(
      row.width, [&](int64_t i) { return row.in[i] - peak == 0 ? 0 : expf(row.in[i] - peak); });
  return log1pf(others + (ties - 1));
}

__device__ inline void mapLogits(const MapRows &row) {
  const float peak = peakOf(row);
  const int64_t label = row.labels == nullptr ? -1 : *row.labels;
  if (row.function == RowFunction::Softmax || row.function == RowFunction::CrossEntropyGrad) {
    const float sum = sumOverRow(row.width, [&](int64_t i) { return expf(row.in[i] - peak); });
    writeRow(row,
             [&](int64_t i) { return expf(row.in[i] - peak) / sum - (i == label ? 1.0F : 0); });
    return;
  }
  const float logSum = row.function == RowFunction::Max ? 0 : logSumOf(row, peak);
  if (row.function == RowFunction::LogSoftmax)
    writeRow(row, [&](int64_t i) { return row.in[i] - peak - logSum; });
  else if (lane() == 0)
    *row.out = row.function == RowFunction::Max ? peak : logSum - (row.in[label] - peak);
}

__device__ inline void mapLayerNorm(const MapRows &row) {
  const auto meanOf = [&](const auto &term) {
    return sumOverRow(row.width, term) / static_cast<float>(row.width);
  };
  const float mean = meanOf([&](int64_t i) { return row.in[i]; });
  const float variance = meanOf([&](int64_t i) { return (row.in[i] - mean) * (row.in[i] - mean); });
  const float scale = 1 / sqrtf(variance + static_cast<float>(row.epsilon));
  const auto normalized = [&](int64_t i) { return (row.in[i] - mean) * scale; };
  if (row.function == RowFunction::LayerNorm) {
    writeRow(row, normalized);
    return;
  }
  const float shift = meanOf([&](int64_t i) { return row.gradient[i]; });
  const float slope = meanOf([&](int64_t i) { return row.gradient[i] * normalized(i); });
  writeRow(row,
           [&](int64_t i) { return scale * (row.gradient[i] - shift - normalized(i) * slope); });
}

/// The operands start at the warp's own row.
__device__ inline void mapOwnRow(const MapRows &row) {
  if (row.function == RowFunction::SoftmaxGrad) {
    const float mean =
        sumOverRow(row.width, [&](int64_t i) { return row.gradient[i] * row.in[i]; });
    writeRow(row, [&](int64_t i) { return (row.gradient[i] - mean) * row.in[i]; });
  } else if (row.function == RowFunction::LogSoftmaxGrad) {
    const float total = sumOverRow(row.width, [&](int64_t i) { return row.gradient[i]; });
    writeRow(row, [&](int64_t i) { return row.gradient[i] - expf(row.in[i]) * total; });
  } else if (row.function == RowFunction::LayerNorm || row.function == RowFunction::LayerNormGrad) {
    mapLayerNorm(row);
  } else {
    mapLogits(row);
  }
}

/// All lanes of a warp call it, for the same row.
__device__ inline void mapRow(MapRows map, int64_t index) {
  const bool givesOne =
      map.function == RowFunction::Max || map.function == RowFunction::CrossEntropy;
  map.in += index * map.width;
  map.gradient += map.gradient != nullptr ? index * map.width : 0;
  map.labels += map.labels != nullptr ? index : 0;
  map.out += givesOne ? index : index * map.width;
  mapOwnRow(map);
}

// NOLINTEND(misc-use-internal-linkage)
} // namespace shardc::runtime::cuda
