#include "runtime/kernels/cuda/kernels/elementwise.cuh"

#include <cuda_bf16.h>

namespace shardc::runtime::cuda {

static __global__ void copyWords(const CopyWords copy) {
  const int64_t count = sizeOf(copy.count);
  for (int64_t index = threadRank(); index < count; index += threadCount())
    static_cast<uint32_t *>(copy.to)[index] = static_cast<const uint32_t *>(copy.from)[index];
}

cudaError_t launch(const CopyWords &arguments, cudaStream_t stream) {
  return launchOver(copyWords, arguments, arguments.count.most, stream);
}

static __global__ void narrow(const __grid_constant__ Narrow both) {
  const NarrowedMatrix &matrix = both.matrices[blockIdx.y];
  for (int64_t index = threadRank(); index < matrix.rows * matrix.columns; index += threadCount())
    matrix.out[index + index / matrix.columns * (matrix.stride - matrix.columns)] =
        static_cast<__nv_bfloat16_raw>(__float2bfloat16_rn(matrix.in[index])).x;
}

cudaError_t launch(const Narrow &arguments, cudaStream_t stream) {
  constexpr int64_t kElementsOfAThread = 4;
  const auto &[a, b] = arguments.matrices;
  return launchOver(narrow, arguments,
                    divideUp(std::max(a.rows * a.columns, b.rows * b.columns), kElementsOfAThread),
                    stream, /*layers=*/2);
}

template <int N> static __device__ Pack<N> loadOrRepeat(const Strided &input, int64_t offset) {
  Pack<N> pack{};
  if (input.data == nullptr)
    return pack;
  if (input.strides[0] != 0)
    return load<N>(input.data + offset);
  for (int i = 0; i < N; ++i)
    pack.at[i] = input.data[offset];
  return pack;
}

template <int N> static __global__ void mapElements(const __grid_constant__ Map map) {
  for (int64_t index = threadRank() * N; index < map.elements; index += threadCount() * N) {
    int64_t rest = index, to = 0;
    std::array<int64_t, kMostInputs> from{};
    for (int axis = 0; axis < map.rank; ++axis) {
      const int64_t outer = axis + 1 < map.rank ? rest / map.shape[axis] : 0;
      const int64_t position = rest - outer * map.shape[axis];
      rest = outer;
      to += position * map.out.strides[axis];
      for (int input = 0; input < kMostInputs; ++input)
        from[input] += position * map.inputs[input].strides[axis];
    }
    const Pack<N> a = loadOrRepeat<N>(map.inputs[0], from[0]);
    const Pack<N> b = loadOrRepeat<N>(map.inputs[1], from[1]);
    const Pack<N> c = loadOrRepeat<N>(map.inputs[2], from[2]);
    for (int i = 0; i < N; ++i)
      if (map.stray != nullptr && (a.at[i] < 0 || a.at[i] > 1))
        *map.stray = a.at[i];
    store<N>(map.out.data + to, applyChosen(formula::ElementwiseFormulas(), map.formulaIndex,
                                            map.attributes, a, b, c));
  }
}

/// Whether each four neighbours along the innermost axis are one aligned vector.
static bool liesInFours(const Strided &tensor) {
  int64_t floats = offsetOf(tensor.data);
  for (int axis = 1; axis < kMostAxes; ++axis)
    floats |= tensor.strides[axis];
  return tensor.strides[0] == 1 && floats % 4 == 0;
}

cudaError_t launch(const Map &arguments, cudaStream_t stream) {
  bool inFours = arguments.shape[0] % 4 == 0 && liesInFours(arguments.out);
  for (const Strided &input : arguments.inputs)
    inFours = inFours && (input.strides[0] == 0 || liesInFours(input));
  return inFours ? launchOver(mapElements<4>, arguments, arguments.elements / 4, stream)
                 : launchOver(mapElements<1>, arguments, arguments.elements, stream);
}

} // namespace shardc::runtime::cuda
