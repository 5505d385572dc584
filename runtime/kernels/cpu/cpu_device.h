#pragma once

#include "runtime/executor/device.h"
#include "runtime/executor/precision.h"

#include <memory>

namespace shardc::runtime {

/// Starts `threads - 1` threads, so a process that forks makes its device afterwards. Throws if
/// the processor lacks the instructions for `precision`.
std::unique_ptr<Device> makeCpuDevice(int threads, Precision precision = Precision::F32);

} // namespace shardc::runtime
