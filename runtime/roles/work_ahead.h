#pragma once

#include "runtime/data/batch.h"
#include "runtime/executor/early_run.h"
#include "runtime/kernels/cpu/cpu_device.h"

namespace shardc::runtime {

/// Has the input workers prepare a batch's ids, and pin what a GPU takes of the batch.
class WorkAhead final : public BatchWork {
public:
  /// The arguments must outlive this object.
  WorkAhead(const EarlyProgram &program, const RoleState &state, Device &device)
      : early(program, state, makeCpuDevice(1), device) {}

  void run(const Batch &batch) override { early.run(batch.inputs, batch.rows); }

  EarlyRun early;
};

} // namespace shardc::runtime
