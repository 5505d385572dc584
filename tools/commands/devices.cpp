#include "tools/commands/devices.h"

#include "runtime/cpu/cpu_device.h"

namespace shardc::tools {

ClusterFlags withDevices(ClusterFlags cluster, const DeviceFlags &) { return cluster; }

std::unique_ptr<runtime::Device> openDevice(const DeviceFlags &, ir::Role, int, int threads) {
  return runtime::makeCpuDevice(threads);
}

} // namespace shardc::tools
