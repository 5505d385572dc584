// Every sum here has an order that depends only on the sizes, so that a rerun gives the same bits.
#include "runtime/kernels/cuda/kernels/row_sums.cuh"

namespace shardc::runtime::cuda {

namespace {

/// A block is split into teams. A team sums `columns` neighbouring columns, each in `ways` strands.
struct Teams {
  int columns, ways;
  int64_t span, tiles, count;

  constexpr int size() const { return columns * ways; }
};

} // namespace

static constexpr Teams teamsFor(const SumMiddle &sum) {
  constexpr int kTermsOfAStrand = 8;
  const int64_t span = divideUp(sum.count, sum.parts);
  const int columns = powerOfTwoFor(sum.inner, kWarp);
  const int64_t tiles = divideUp(sum.inner, columns);
  return {columns, powerOfTwoFor(span / kTermsOfAStrand, kBlock / columns), span, tiles,
          sum.outer * sum.parts * tiles};
}

static __global__ void sumMiddle(const SumMiddle sum) {
  __shared__ std::array<float, kBlock> strands;
  const Teams teams = teamsFor(sum);
  const int thread = static_cast<int>(threadIdx.x), way = thread / teams.columns % teams.ways;
  // All threads of a block go round equally often, since they meet at the barriers.
  for (int64_t first = threadRank() - thread; first < teams.count * teams.size();
       first += threadCount()) {
    const int64_t team = (first + thread) / teams.size(), row = team / teams.tiles;
    const int64_t column = team % teams.tiles * teams.columns + thread % teams.columns;
    const bool hasWork = team < teams.count && column < sum.inner;
    float total = 0;
    if (hasWork) {
      const float *in = sum.in + row / sum.parts * sum.count * sum.inner + column;
      const int64_t begin = row % sum.parts * teams.span;
      const int64_t end = std::min(begin + teams.span, sum.count);
      for (int64_t index = begin + way; index < end; index += teams.ways)
        total += in[index * sum.inner];
    }
    for (int half = teams.ways / 2; half > 0; half /= 2) {
      strands[thread] = total;
      __syncthreads();
      if (way < half)
        total += strands[thread + half * teams.columns];
      __syncthreads();
    }
    if (hasWork && way == 0)
      sum.out[row * sum.inner + column] = total;
  }
}

cudaError_t launch(const SumMiddle &arguments, cudaStream_t stream) {
  const Teams teams = teamsFor(arguments);
  return launchOver(sumMiddle, arguments, teams.count * teams.size(), stream);
}

static constexpr int kLimbBits = 24, kFractionBits = 23, kExponentBias = 127, kNotFinite = 255;

/// Adds the square of each value that `forEach` gives to its argument. Integers add the same in any
/// order, so these atomics leave no trace in the result.
template <typename ForEach>
static __device__ void addSquaresOf(int64_t *total, const ForEach &forEach) {
  using Limb = unsigned long long;
  __shared__ std::array<Limb, kLimbs> limbs;
  for (unsigned limb = threadIdx.x; limb < kLimbs; limb += blockDim.x)
    limbs[limb] = 0;
  __syncthreads();
  forEach([](float value) {
    const Limb bits = __float_as_uint(value) & 0x7fffffffU;
    const Limb exponent = std::max<Limb>(bits >> kFractionBits, 1);
    const Limb integer = bits - ((exponent - 1) << kFractionBits);
    atomicAdd(&limbs[2 * exponent], integer * integer % (1U << kLimbBits));
    atomicAdd(&limbs[2 * exponent + 1], integer * integer >> kLimbBits);
  });
  __syncthreads();
  for (unsigned limb = threadIdx.x; limb < kLimbs; limb += blockDim.x)
    if (limbs[limb] != 0)
      atomicAdd(reinterpret_cast<Limb *>(total) + limb, limbs[limb]);
}

static __global__ void addSquares(const AddSquares add) {
  addSquaresOf(add.limbs, [&](const auto &addSquare) {
    const int64_t count = sizeOf(add.count);
    for (int64_t index = threadRank(); index < count; index += threadCount())
      if (add.rowMarks == nullptr || add.rowMarks[index / add.width] != 0)
        addSquare(add.values[index]);
  });
}

static __global__ void addSquaresOfSums(const AddSquaresOfSums add) {
  addSquaresOf(add.limbs, [&](const auto &addSquare) {
    forEachTable(add.sums, [&](const RowSums &sums, auto n) {
      constexpr int kFloats = decltype(n)::value;
      forEachSum<kFloats>(sums, [&](uint32_t, int64_t, const Pack<kFloats> &sum) {
        for (int i = 0; i < kFloats; ++i)
          addSquare(sum.at[i]);
      });
    });
  });
}

cudaError_t launch(const AddSquaresOfSums &arguments, cudaStream_t stream) {
  return launchOverTables(addSquaresOfSums, arguments, arguments.sums, stream);
}

cudaError_t launch(const AddSquares &arguments, cudaStream_t stream) {
  constexpr int kValuesOfAThread = 8;
  return launchOver(addSquares, arguments, divideUp(arguments.count.most, kValuesOfAThread),
                    stream);
}

static __global__ void clipScale(const ClipScale clip) {
  double sum = 0;
  for (int limb = lane(); limb < kLimbs; limb += kWarp) {
    const int exponent = limb / 2;
    const auto value = static_cast<double>(clip.limbs[limb]);
    if (exponent == kNotFinite && value != 0)
      sum = NAN;
    sum += ldexp(value, 2 * (exponent - kExponentBias - kFractionBits) + limb % 2 * kLimbBits);
  }
  const double norm = sqrt(sumOverWarp(sum));
  if (lane() == 0)
    *clip.out = static_cast<float>(norm < clip.most ? 1 : clip.most / norm);
}

cudaError_t launch(const ClipScale &arguments, cudaStream_t stream) {
  return launchOver(clipScale, arguments, kWarp, stream);
}

} // namespace shardc::runtime::cuda
