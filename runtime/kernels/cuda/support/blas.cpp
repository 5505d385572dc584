// cuBLAS is column-major, so it is asked for the transposed result: b' * a'.
#include "runtime/kernels/cuda/support/blas.h"

#include "ir/support/shared_library.h"
#include "runtime/kernels/cuda/kernels/arguments.h"
#include "runtime/kernels/cuda/support/handles.h"

#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <limits>

namespace shardc::runtime::cuda {

template <typename Handle> using BlasObject = std::shared_ptr<std::remove_pointer_t<Handle>>;

struct Blas::Library {
  SharedLibrary library{"--device cuda", "cuBLAS",
                        fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)};
  SHARDC_IMPORT(cublasLtGetStatusString);
  SHARDC_IMPORT(cublasLtCreate);
  SHARDC_IMPORT(cublasLtDestroy);
  SHARDC_IMPORT(cublasLtMatmulDescCreate);
  SHARDC_IMPORT(cublasLtMatmulDescDestroy);
  SHARDC_IMPORT(cublasLtMatmulDescSetAttribute);
  SHARDC_IMPORT(cublasLtMatrixLayoutCreate);
  SHARDC_IMPORT(cublasLtMatrixLayoutDestroy);
  SHARDC_IMPORT(cublasLtMatrixLayoutSetAttribute);
  SHARDC_IMPORT(cublasLtMatmulPreferenceCreate);
  SHARDC_IMPORT(cublasLtMatmulPreferenceDestroy);
  SHARDC_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  SHARDC_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  SHARDC_IMPORT(cublasLtMatmul);
  BlasObject<cublasLtHandle_t> handle = make(cublasLtCreate, cublasLtDestroy);

  void check(cublasStatus_t status, std::string_view doing) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw failure("", "cuBLAS failed to {}: {}", doing, cublasLtGetStatusString(status))
          .fix("check the GPU's free memory with `nvidia-smi`; CUBLASLT_LOG_LEVEL=1 tells more");
  }

  template <typename Handle, typename... Parameters, typename... Arguments>
  BlasObject<Handle> make(cublasStatus_t (*create)(Handle *, Parameters...),
                          cublasStatus_t (*destroy)(Handle), Arguments... arguments) const {
    Handle made = nullptr;
    check(create(&made, arguments...), "make a handle");
    return {made, [destroy, describe = cublasLtGetStatusString](Handle object) {
              if (const cublasStatus_t status = destroy(object); status != CUBLAS_STATUS_SUCCESS)
                warnOfRelease("releasing a cuBLAS handle", describe(status));
            }};
  }

  /// `Value` must be the type that cublasLt.h gives the attribute.
  template <typename Value, typename Handle, typename Attribute>
  void set(cublasStatus_t (*setter)(Handle, Attribute, const void *, size_t),
           const BlasObject<Handle> &object, Attribute attribute, Value value) const {
    check(setter(object.get(), attribute, static_cast<const void *>(&value), sizeof(Value)),
          "set an attribute");
  }

  /// The layout of `batches` row-major matrices that lie end to end.
  BlasObject<cublasLtMatrixLayout_t> layout(int64_t batches, MatmulShape::Stored matrix) const {
    auto made = make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy,
                     matrix.elementBytes == sizeof(float) ? CUDA_R_32F : CUDA_R_16BF,
                     matrix.columns, matrix.rows, matrix.stride);
    if (batches > 1) {
      set(cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
          static_cast<int32_t>(batches));
      set<int64_t>(cublasLtMatrixLayoutSetAttribute, made,
                   CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.rows * matrix.stride);
    }
    return made;
  }

  void setBias(const BlasObject<cublasLtMatmulDesc_t> &operation, const void *bias) const {
    set(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }
};

struct Blas::Plan {
  BlasObject<cublasLtMatmulDesc_t> operation;
  BlasObject<cublasLtMatrixLayout_t> a, b, out;
  bool addsBias = false;
  cublasLtMatmulAlgo_t algorithm{};
};

Blas::Blas(void *workspace, bool tf32)
    : library_(std::make_unique<Library>()), workspace_(workspace), tf32_(tf32) {}

Blas::~Blas() = default;

/// Splits a batch into runs, since kernels lay it along an axis of their grid that ends at 65,535.
static void forEachRun(Matmul matmul, const auto &use) {
  constexpr int64_t kMostBatches = 32768;
  const MatmulShape whole = matmul.shape;
  for (int64_t done = 0; done < whole.batches; done += matmul.shape.batches) {
    matmul.shape.batches = std::min(whole.batches - done, kMostBatches);
    use(matmul);
    matmul.a = static_cast<const std::byte *>(matmul.a) + matmul.shape.batches * whole.a().bytes();
    matmul.b = static_cast<const std::byte *>(matmul.b) + matmul.shape.batches * whole.b().bytes();
    matmul.out += matmul.shape.batches * whole.rows * whole.columns;
  }
}

/// The heuristic reads only how a bias's address is aligned. This one is aligned no better than the
/// key says, so that the algorithm suits every matmul with that key, wherever the first one lay.
static const void *addressAlignedTo(uint32_t alignment) {
  constexpr uintptr_t kPage = 4096;
  return reinterpret_cast<const void *>(kPage + alignment); // NOLINT(performance-no-int-to-ptr)
}

static Map additionOfBias(const Matmul &matmul) {
  const MatmulShape &shape = matmul.shape;
  const Strided out{.data = matmul.out, .strides = {1, shape.columns}};
  return {.formulaIndex = formula::elementwiseIndex<formula::Add>(),
          .rank = 2,
          .elements = shape.rows * shape.columns,
          .shape = {shape.columns, shape.rows},
          .out = out,
          .inputs = {out, Strided{.data = const_cast<float *>(matmul.bias), .strides = {1, 0}}}};
}

/// At most 16, which is all that staging promises, so that the place of a buffer changes no bits.
static uint32_t alignmentOf(const Matmul &matmul) {
  uintptr_t bits = 16;
  for (const void *address :
       std::initializer_list<const void *>{matmul.a, matmul.b, matmul.bias, matmul.out})
    bits |= reinterpret_cast<uintptr_t>(address);
  if (const MatmulShape &shape = matmul.shape; shape.batches > 1)
    bits |= shape.a().bytes() | shape.b().bytes() | shape.out().bytes();
  return 1U << std::countr_zero(bits);
}

std::unique_ptr<Blas::Plan> Blas::makePlan(const Key &key) const {
  const Library &lt = *library_;
  const auto [batches, rows, columns, depth, flipA, flipB, isBf16] = key.shape;
  if (std::max({rows, columns, depth}) > std::numeric_limits<int32_t>::max())
    throw badInput("", "a matrix multiplication has a side over {}",
                   std::numeric_limits<int32_t>::max())
        .fix("use a smaller batch");
  auto plan = std::make_unique<Plan>(Plan{
      .operation = lt.make(lt.cublasLtMatmulDescCreate, lt.cublasLtMatmulDescDestroy,
                           tf32_ && isBf16 == 0 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                           CUDA_R_32F),
      .a = lt.layout(batches, key.shape.a()),
      .b = lt.layout(batches, key.shape.b()),
      .out = lt.layout(batches, key.shape.out()),
      .addsBias = key.hasBias});
  const auto describe = lt.cublasLtMatmulDescSetAttribute;
  lt.set<int32_t>(describe, plan->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                  flipB != 0 ? CUBLAS_OP_T : CUBLAS_OP_N);
  lt.set<int32_t>(describe, plan->operation, CUBLASLT_MATMUL_DESC_TRANSB,
                  flipA != 0 ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (key.hasBias) {
    lt.set<uint32_t>(describe, plan->operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                     CUBLASLT_EPILOGUE_BIAS);
    lt.setBias(plan->operation, addressAlignedTo(key.alignment));
  }

  const auto limits =
      lt.make(lt.cublasLtMatmulPreferenceCreate, lt.cublasLtMatmulPreferenceDestroy);
  const auto prefer = lt.cublasLtMatmulPreferenceSetAttribute;
  lt.set<uint64_t>(prefer, limits, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  for (const auto matrix :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    lt.set<uint32_t>(prefer, limits, matrix, key.alignment);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = lt.cublasLtMatmulAlgoGetHeuristic(
      lt.handle.get(), plan->operation.get(), plan->b.get(), plan->a.get(), plan->out.get(),
      plan->out.get(), limits.get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED)
    lt.check(status, "choose an algorithm");
  if (status != CUBLAS_STATUS_SUCCESS || found == 0 || best.state != CUBLAS_STATUS_SUCCESS)
    return nullptr;
  plan->algorithm = best.algo;
  return plan;
}

const Blas::Plan &Blas::planFor(const Matmul &matmul) {
  // Ragged inputs bring a new shape at nearly every step.
  constexpr size_t kMostPlans = 4096;
  const Key key{matmul.shape, matmul.bias != nullptr, alignmentOf(matmul)};
  if (const auto found = plans_.find(key); found != plans_.end())
    return *found->second;
  if (plans_.size() == kMostPlans)
    plans_.clear();
  std::unique_ptr<Plan> plan = makePlan(key);
  if (!plan && key.hasBias)
    plan = makePlan({key.shape, false, key.alignment});
  if (!plan)
    throw failure("", "cuBLAS has no way to multiply [{0},{1}] by [{1},{2}]", key.shape.rows,
                  key.shape.depth, key.shape.columns)
        .fix("use a smaller batch or a later cuBLAS; CUBLASLT_LOG_LEVEL=4 tells more");
  return *plans_.emplace(key, std::move(plan)).first->second;
}

void Blas::prepare(const Matmul &matmul) {
  forEachRun(matmul, [&](const Matmul &run) { planFor(run); });
}

void Blas::multiply(const Matmul &matmul, cudaStream_t stream) {
  forEachRun(matmul, [&](const Matmul &run) { multiplyRun(run, stream); });
}

void Blas::multiplyRun(const Matmul &matmul, cudaStream_t stream) {
  const Library &lt = *library_;
  const Plan &plan = planFor(matmul);
  if (plan.addsBias)
    lt.setBias(plan.operation, matmul.bias);
  const float one = 1, zero = 0;
  lt.check(lt.cublasLtMatmul(lt.handle.get(), plan.operation.get(), &one, matmul.b, plan.b.get(),
                             matmul.a, plan.a.get(), &zero, matmul.out, plan.out.get(), matmul.out,
                             plan.out.get(), &plan.algorithm, workspace_, kWorkspaceBytes, stream),
           "multiply matrices");
  if (matmul.bias != nullptr && !plan.addsBias)
    check(launch(additionOfBias(matmul), stream), "launching a kernel");
}

} // namespace shardc::runtime::cuda
