#include "tests/support/harness/devices.h"

#include "runtime/kernels/cpu/cpu_device.h"

namespace shardc::test {

static DeviceMaker &trainersDeviceMaker() {
  static DeviceMaker maker;
  return maker;
}

TrainersOn::TrainersOn(DeviceMaker maker) { trainersDeviceMaker() = std::move(maker); }
TrainersOn::~TrainersOn() { trainersDeviceMaker() = nullptr; }

std::unique_ptr<runtime::Device> deviceFor(runtime::Peer self, int threads) {
  if (trainersDeviceMaker() && self.role == ir::Role::Trainer)
    return trainersDeviceMaker()(self.index);
  return runtime::makeCpuDevice(threads);
}

} // namespace shardc::test
