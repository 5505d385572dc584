#pragma once

#include "runtime/executor/device.h"

#include <memory>

namespace shardc::runtime {

/// Starts `threads - 1` threads, so a process that forks makes its device afterwards.
std::unique_ptr<Device> makeCpuDevice(int threads);

} // namespace shardc::runtime
