#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {

static __global__ void copyWords(const CopyWords copy) {
  const int64_t count = sizeOf(copy.count);
  for (int64_t index = threadRank(); index < count; index += threadCount())
    static_cast<uint32_t *>(copy.to)[index] = static_cast<const uint32_t *>(copy.from)[index];
}

cudaError_t launch(const CopyWords &arguments, cudaStream_t stream) {
  return launchOver(copyWords, arguments, arguments.count.most, stream);
}

static __device__ float binaryCrossEntropy(float probability, float label, float *stray) {
  constexpr float kLeastLog = -100;
  if (probability < 0 || probability > 1)
    *stray = probability;
  return -label * largerOf(logf(probability), kLeastLog) -
         (1 - label) * largerOf(log1pf(-probability), kLeastLog);
}

static __device__ float logitCrossEntropy(float logit, float label) {
  // Models take softplus of masked logits, where infinity times 0 must be 0.
  const float slope = logit > 0 ? 1 - label : -label;
  return (slope == 0 ? 0 : slope * logit) + log1pf(expf(-fabsf(logit)));
}

/// A NaN stays one wherever it does on the CPU, so that it reaches the loss and is reported.
static __device__ float apply(const Map &map, float a, float b, float c) {
  constexpr float kLeastVariance = 1e-12F;
  // clang-format off
  switch (map.function) {
  case Function::Zero: break;
  case Function::Copy: return a;
  case Function::Neg: return -a;
  case Function::Exp: return expf(a);
  case Function::Log: return logf(a);
  case Function::Sqrt: return sqrtf(a);
  case Function::Relu: return largerOf(a, 0);
  case Function::Sigmoid: return 1 / (1 + expf(-a));
  case Function::Tanh: return tanhf(a);
  case Function::Abs: return fabsf(a);
  case Function::Floor: return floorf(a);
  case Function::Sin: return sinf(a);
  case Function::Cos: return cosf(a);
  case Function::Erf: return erff(a);
  case Function::Clip: return smallerOf(largerOf(a, map.low), map.high);
  case Function::Add: return a + b;
  case Function::Sub: return a - b;
  case Function::Mul: return a * b;
  case Function::Div: return a / b;
  case Function::Min: return smallerOf(a, b);
  case Function::Max: return largerOf(a, b);
  case Function::Less: return a < b ? 1 : 0;
  case Function::Equal: return a == b ? 1 : 0;
  case Function::Pow: return powf(a, b);
  case Function::Fmod: return fmodf(a, b);
  case Function::ReluGrad: return b > 0 ? a : 0;
  case Function::SigmoidGrad: return a * (b * (1 - b));
  case Function::TanhGrad: return a * fmaf(-b, b, 1);
  case Function::BceWithLogits: return logitCrossEntropy(a, b);
  case Function::Bce: return binaryCrossEntropy(a, b, map.stray);
  case Function::BceGrad: return (a - b) / largerOf(a * (1 - a), kLeastVariance);
  case Function::Select: return a != 0 ? b : c;
  }
  // clang-format on
  return 0;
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
    Pack<N> result;
#pragma unroll
    for (int i = 0; i < N; ++i)
      result.at[i] = apply(map, a.at[i], b.at[i], c.at[i]);
    store<N>(map.out.data + to, result);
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
