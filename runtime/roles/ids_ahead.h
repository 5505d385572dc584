#pragma once

#include "runtime/data/batch.h"
#include "runtime/executor/early_ids.h"
#include "runtime/kernels/cpu/cpu_device.h"

namespace shardc::runtime {

/// Has the input workers de-duplicate a batch's ids.
class IdsAhead final : public BatchWork {
public:
  /// The arguments must outlive this object.
  IdsAhead(const IdProgram &program, const RoleState &state)
      : ids_(program, state, makeCpuDevice(1)) {}

  void run(const Batch &batch) override { ids_.run(batch.inputs, batch.rows); }
  const EarlyIds &ids() const { return ids_; }

private:
  EarlyIds ids_;
};

} // namespace shardc::runtime
