// Column-major products, as cublasLt.h describes them.
#include "tests/runtime/cuda/emulation/memory.h"
#include "tests/runtime/cuda/emulation/streams.h"

#include <cublasLt.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace shardc::test::emulated {
namespace {

struct Layout {
  int64_t rows, columns, leading;
  int64_t elementBytes;
  int32_t batches = 1;
  int64_t batchStride = 0;

  bool isBf16() const { return elementBytes != sizeof(float); }
  size_t bytes() const {
    return ((batches - 1) * batchStride + (columns - 1) * leading + rows) * elementBytes;
  }
};

struct Operation {
  cublasComputeType_t precision;
  int32_t flipA = CUBLAS_OP_N, flipB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const float *bias = nullptr;

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }
};

struct Preference {
  uint64_t workspace = 0;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

/// It remembers what the heuristic was promised.
struct Algorithm {
  Preference preference;
  uint32_t epilogue = 0, biasAlignment = 1;

  /// Algorithms round differently, and a better aligned bias allows another.
  bool sumsBackwards() const { return biasAlignment > 16; }
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

/// The most that an axis of a kernel's grid can count.
constexpr int32_t kMostBatches = 65535;

uint32_t alignmentOfBias(const float *bias) {
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(bias) | 256);
}

/// To the nearest float with a 10-bit mantissa.
float roundedToTf32(float value) {
  if (!std::isfinite(value))
    return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000U) & ~0x1fffU);
}

/// A matrix as the product reads it.
struct Factor {
  const void *data;
  bool isBf16;
  int64_t rows, columns, rowStride, columnStride;

  static Factor of(const void *data, const Layout &layout, int32_t flip, int64_t batch = 0) {
    const void *first =
        static_cast<const std::byte *>(data) + batch * layout.batchStride * layout.elementBytes;
    if (flip == CUBLAS_OP_T)
      return {first, layout.isBf16(), layout.columns, layout.rows, layout.leading, 1};
    return {first, layout.isBf16(), layout.rows, layout.columns, 1, layout.leading};
  }

  [[gnu::always_inline, gnu::no_sanitize_address]] float at(int64_t row, int64_t column) const {
    const int64_t index = row * rowStride + column * columnStride;
    return isBf16 ? __builtin_bit_cast(float,
                                       uint32_t{static_cast<const uint16_t *>(data)[index]} << 16U)
                  : static_cast<const float *>(data)[index];
  }
};

/// Unchecked, for speed: the call has checked each matrix as a whole.
[[gnu::no_sanitize_address]] void multiplyInto(float *out, int64_t leading, const Factor &a,
                                               const Factor &b, const Operation &operation,
                                               bool sumsBackwards) {
  const bool isTf32 = operation.precision == CUBLAS_COMPUTE_32F_FAST_TF32;
  for (int64_t column = 0; column < b.columns; ++column)
    for (int64_t row = 0; row < a.rows; ++row) {
      float sum = 0;
      for (int64_t term = 0; term < a.columns; ++term) {
        const int64_t k = sumsBackwards ? a.columns - 1 - term : term;
        const float left = a.at(row, k), right = b.at(k, column);
        sum += isTf32 ? roundedToTf32(left) * roundedToTf32(right) : left * right;
      }
      sum += operation.has(CUBLASLT_EPILOGUE_BIAS) ? operation.bias[row] : 0;
      // As on a GPU, the maximum of a NaN and 0 is 0.
      out[column * leading + row] =
          operation.has(CUBLASLT_EPILOGUE_RELU) ? std::fmax(sum, 0.0F) : sum;
    }
}

void expectMatrix(const void *data, const Layout &layout, uint32_t alignment) {
  expectOnGpu(data, layout.bytes(), "a matrix");
  if ((reinterpret_cast<uintptr_t>(data) | layout.batchStride * layout.elementBytes) % alignment !=
      0)
    misuse("a matrix is less aligned than its algorithm was promised");
  if (layout.isBf16() &&
      (reinterpret_cast<uintptr_t>(data) | layout.leading * layout.elementBytes) % 16 != 0)
    misuse("a matrix in bf16 is too badly aligned for the fast kernels of tensor cores");
}

void expectApart(const void *out, const Layout &outLayout, const void *in, const Layout &inLayout) {
  const auto *first = static_cast<const std::byte *>(out),
             *second = static_cast<const std::byte *>(in);
  if (first < second + inLayout.bytes() && second < first + outLayout.bytes())
    misuse("a product overwrites one of its factors");
}

template <typename Handle, typename Object>
cublasStatus_t give(Handle *made, const Object &object) {
  *made = reinterpret_cast<Handle>(new Object(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Object> Object &as(void *handle) { return *static_cast<Object *>(handle); }

template <typename Object> cublasStatus_t release(void *handle) {
  delete &as<Object>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Field> cublasStatus_t assign(Field &field, const void *value, size_t bytes) {
  if (bytes != sizeof(Field))
    return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void *>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace
} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char *cublasLtGetStatusString(cublasStatus_t) { return "an emulated error"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *made) { return give(made, currentGpu()); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return release<int>(handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t precision,
                                        cudaDataType_t) {
  return give(made, Operation{.precision = precision});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) {
  return release<Operation>(handle);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  auto &operation = as<Operation>(handle);
  switch (attribute) {
  case CUBLASLT_MATMUL_DESC_TRANSA:
    return assign(operation.flipA, value, bytes);
  case CUBLASLT_MATMUL_DESC_TRANSB:
    return assign(operation.flipB, value, bytes);
  case CUBLASLT_MATMUL_DESC_EPILOGUE:
    return assign(operation.epilogue, value, bytes);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
    return assign(operation.bias, value, bytes);
  default:
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  const Layout layout{static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading,
                      type == CUDA_R_16BF ? 2 : 4};
  if ((type != CUDA_R_32F && type != CUDA_R_16BF) || rows == 0 || columns == 0 ||
      leading < layout.rows)
    return CUBLAS_STATUS_INVALID_VALUE;
  return give(made, layout);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) {
  return release<Layout>(handle);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void *value, size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
    return assign(as<Layout>(handle).batches, value, bytes);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
    return assign(as<Layout>(handle).batchStride, value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
  return give(made, Preference());
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return release<Preference>(handle);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t bytes) {
  auto &preference = as<Preference>(handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return assign(preference.workspace, value, bytes);
  return assign(preference.alignments.at(attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t out,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *found) {
  const auto &operation = as<Operation>(description);
  *found = 0;
  // The header allows both ways of finding nothing.
  if (machine().refusal == Machine::Refusal::Epilogues &&
      operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (machine().refusal == Machine::Refusal::All || as<Layout>(out).batches > kMostBatches)
    return CUBLAS_STATUS_SUCCESS;
  const Algorithm algorithm{
      .preference = as<Preference>(preference),
      .epilogue = operation.epilogue,
      .biasAlignment = operation.has(CUBLASLT_EPILOGUE_BIAS) ? alignmentOfBias(operation.bias) : 1};
  std::memcpy(&results->algo, &algorithm, sizeof algorithm);
  results->state = CUBLAS_STATUS_SUCCESS;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t description, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t aLayout, const void *b,
                              cublasLtMatrixLayout_t bLayout, const void *beta, const void *,
                              cublasLtMatrixLayout_t, void *out, cublasLtMatrixLayout_t outLayout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspaceBytes, cudaStream_t stream) {
  const auto lock = lockMachine();
  const Operation operation = as<Operation>(description);
  const Layout ofA = as<Layout>(aLayout), ofB = as<Layout>(bLayout), ofOut = as<Layout>(outLayout);
  const Factor left = Factor::of(a, ofA, operation.flipA),
               right = Factor::of(b, ofB, operation.flipB);
  Algorithm chosen;
  std::memcpy(static_cast<void *>(&chosen), algorithm, sizeof chosen);
  const Preference &promised = chosen.preference;
  if (left.columns != right.rows || left.rows != ofOut.rows || right.columns != ofOut.columns ||
      ofA.batches != ofOut.batches || ofB.batches != ofOut.batches ||
      workspaceBytes < promised.workspace)
    return CUBLAS_STATUS_INVALID_VALUE;
  if (*static_cast<const float *>(alpha) != 1 || *static_cast<const float *>(beta) != 0 ||
      operation.epilogue != chosen.epilogue || ofA.isBf16() != ofB.isBf16() ||
      (ofA.isBf16() && operation.precision != CUBLAS_COMPUTE_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  expectOnGpu(workspace, workspaceBytes, "the workspace");
  expectMatrix(a, ofA, promised.alignments[0]);
  expectMatrix(b, ofB, promised.alignments[1]);
  expectMatrix(out, ofOut, promised.alignments[3]);
  if (operation.has(CUBLASLT_EPILOGUE_BIAS))
    expectMatrix(operation.bias, {ofOut.rows, 1, ofOut.rows, sizeof(float)}, chosen.biasAlignment);
  expectApart(out, ofOut, a, ofA);
  expectApart(out, ofOut, b, ofB);

  Stream::of(stream).launch([=] {
    counts().productsWithBias += operation.has(CUBLASLT_EPILOGUE_BIAS) ? 1 : 0;
    counts().productsInTf32 += operation.precision == CUBLAS_COMPUTE_32F_FAST_TF32 ? 1 : 0;
    counts().productsInBf16 += ofA.isBf16() ? 1 : 0;
    for (int64_t batch = 0; batch < ofOut.batches; ++batch)
      multiplyInto(static_cast<float *>(out) + batch * ofOut.batchStride, ofOut.leading,
                   Factor::of(a, ofA, operation.flipA, batch),
                   Factor::of(b, ofB, operation.flipB, batch), operation, chosen.sumsBackwards());
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
