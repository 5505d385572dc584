#pragma once

#include "ir/core/program.h"
#include "runtime/params/host_memory.h"
#include "runtime/simd/matmul.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace shardc::runtime::cpu {

/// The weights that one thread's tiles multiply by. Each is packed once for a batch, however many
/// tiles and ops use it.
class PackedOperands {
public:
  class Operand {
  public:
    Operand(int64_t depth, int64_t columns)
        : depth_(depth), columns_(columns),
          memory_(allocateHost(simd::packedFloats(depth, columns) * sizeof(float))) {}

    const float *packed(const simd::Matrix &matrix, simd::Multiplier multiplier) {
      auto *floats = reinterpret_cast<float *>(memory_.get());
      if (!std::exchange(isCurrent_, true))
        simd::pack(matrix, depth_, columns_, multiplier, floats);
      return floats;
    }
    void expire() { isCurrent_ = false; }

  private:
    int64_t depth_, columns_;
    Allocation memory_;
    bool isCurrent_ = false;
  };

  /// The value is a matrix of a fixed shape.
  Operand &of(const ir::Program &program, ir::ValueId value, bool isTransposed) {
    const ir::Shape &shape = program.typeOf(value).shape;
    return operands_
        .try_emplace({value, isTransposed}, shape[isTransposed ? 1 : 0].factor,
                     shape[isTransposed ? 0 : 1].factor)
        .first->second;
  }
  void expire() {
    for (Operand &operand : llvm::make_second_range(operands_))
      operand.expire();
  }

private:
  std::map<std::pair<ir::ValueId, bool>, Operand> operands_;
};

} // namespace shardc::runtime::cpu
