#pragma once

#include "runtime/executor/device.h"
#include "runtime/executor/precision.h"

#include <memory>

namespace shardc::runtime {

struct CudaOptions {
  int gpu = 0;
  /// Lets matrix multiplications round their operands to 10-bit mantissas.
  bool tf32 = false;
  Precision precision = Precision::F32;
  /// For the ops that stay on the host.
  int threads = 1;
};

/// Throws, with the cause and the fix, unless there is a driver with at least one GPU.
int countGpus();

/// The bytes of a GPU's memory. Throws if there is no such GPU.
int64_t memoryOfGpu(int gpu);

/// Use the device only on the thread that made it. No op falls back to the CPU.
std::unique_ptr<Device> makeCudaDevice(const CudaOptions &options);

} // namespace shardc::runtime
