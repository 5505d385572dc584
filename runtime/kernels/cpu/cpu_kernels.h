#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/executor/thread_pool.h"
#include "runtime/simd/matmul.h"

/// Each *_kernels.cpp of this folder implements the family of ops with its name.
namespace shardc::runtime::cpu {

class PackedOperands;
class Tape;

/// `state`, `pool`, `packed` and `tape` outlive the kernel.
struct Site {
  const ir::OpView &op;
  const KernelState &state;
  ThreadPool &pool;
  simd::Multiplier multiplier = simd::Multiplier::F32;
  /// Null unless the op runs on tiles.
  PackedOperands *packed = nullptr;
  /// Null unless each tile has the op's values at the same addresses. A kernel does all of its work
  /// through it, or none.
  Tape *tape = nullptr;
};

using Kernels = KernelTable<Site>;

Kernels deltaKernels();
Kernels dropoutKernels();
Kernels elementwiseKernels();
Kernels keyKernels();
Kernels lookupKernels();
Kernels lossKernels();
Kernels matmulKernels();
Kernels optimizerKernels();
Kernels pickKernels();
Kernels randomKernels();
Kernels rowwiseKernels();
Kernels segmentKernels();
Kernels shapeKernels();
Kernels stateKernels();
Kernels tileKernels();
Kernels viewKernels();

const Kernels &allKernels();

} // namespace shardc::runtime::cpu
