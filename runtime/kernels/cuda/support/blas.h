#pragma once

#include <cuda_runtime_api.h>

#include <compare>
#include <cstdint>
#include <map>
#include <memory>

namespace shardc::runtime::cuda {

/// A multiplication of row-major matrices: [rows, depth] times [depth, columns], `batches` times.
/// No size is 0.
struct MatmulShape {
  int64_t batches = 1, rows = 0, columns = 0, depth = 0;
  /// Whether the operand is stored transposed.
  int32_t flipA = 0, flipB = 0;
  /// Whether both operands are bf16. Their rows are then padded to whole 16-byte vectors, as tensor
  /// cores need.
  int64_t isBf16 = 0;

  /// A matrix as it is stored.
  struct Stored {
    int64_t rows, columns, stride, elementBytes;

    int64_t bytes() const { return rows * stride * elementBytes; }
  };
  Stored a() const { return flipA != 0 ? operand(depth, rows) : operand(rows, depth); }
  Stored b() const { return flipB != 0 ? operand(columns, depth) : operand(depth, columns); }
  Stored out() const { return {rows, columns, columns, sizeof(float)}; }
  Stored operand(int64_t height, int64_t width) const {
    constexpr int64_t kInAVector = 8;
    if (isBf16 == 0)
      return {height, width, width, sizeof(float)};
    return {height, width, (width + kInAVector - 1) / kInAVector * kInAVector, sizeof(uint16_t)};
  }

  auto operator<=>(const MatmulShape &) const = default;
};

/// out = a * b + bias. A ReLU is never included: cuBLASLt's turns a NaN into 0, which would
/// hide ruined weights from the loss.
struct Matmul {
  MatmulShape shape;
  const void *a = nullptr, *b = nullptr;
  float *out = nullptr;
  /// Null, or a value for each column. Only for one batch.
  const float *bias = nullptr;
};

/// Matrix multiplications by cuBLASLt, which can add a bias on the way.
class Blas {
public:
  static constexpr size_t kWorkspaceBytes = 32 << 20;

  /// `workspace` is on the GPU, and outlives the `Blas`.
  Blas(void *workspace, bool tf32);
  Blas(const Blas &) = delete;
  Blas &operator=(const Blas &) = delete;
  ~Blas();

  /// Chooses the algorithm for matmuls like this one, unless one is chosen.
  void prepare(const Matmul &matmul);
  void multiply(const Matmul &matmul, cudaStream_t stream);

private:
  struct Library;
  struct Plan;
  /// All that the choice of an algorithm depends on, so that a rerun makes the same choice.
  struct Key {
    MatmulShape shape;
    bool hasBias;
    uint32_t alignment;

    auto operator<=>(const Key &) const = default;
  };

  const Plan &planFor(const Matmul &matmul);
  /// Null if cuBLAS has no algorithm for the key.
  std::unique_ptr<Plan> makePlan(const Key &key) const;
  void multiplyRun(const Matmul &matmul, cudaStream_t stream);

  std::unique_ptr<Library> library_;
  void *workspace_;
  bool tf32_;
  std::map<Key, std::unique_ptr<Plan>> plans_;
};

} // namespace shardc::runtime::cuda
