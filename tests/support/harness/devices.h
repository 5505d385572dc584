#pragma once

#include "runtime/executor/device.h"

#include <functional>
#include <memory>

namespace shardc::test {

using DeviceMaker = std::function<std::unique_ptr<runtime::Device>(int trainer)>;

/// While it lives, the harness gives trainers these devices in place of the CPU.
class TrainersOn {
public:
  explicit TrainersOn(DeviceMaker maker);
  TrainersOn(const TrainersOn &) = delete;
  TrainersOn &operator=(const TrainersOn &) = delete;
  ~TrainersOn();
};

std::unique_ptr<runtime::Device> deviceFor(runtime::Peer self, int threads);

} // namespace shardc::test
