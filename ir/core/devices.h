#pragma once

#include "ir/core/op_def.h"

#include <optional>
#include <vector>

/// Where values live. An input is in the host's memory, and any other value in the memory of the
/// device that runs its op. Shapes, and the row ids of a row-sparse value, are always on the host.
namespace shardc::ir {

inline bool isCopy(const Op &op) { return op.is("upload") || op.is("download"); }

/// For each value, the device whose memory holds its elements.
std::vector<DeviceKind> memoriesOf(const Program &program);
/// The memory in which the op needs this operand.
DeviceKind memoryReadBy(const Op &op, size_t operand);

struct OperandOf {
  const Op *op = nullptr;
  size_t index = 0;
};
/// The first operand that is not in the memory that its op reads.
std::optional<OperandOf> findMisplacedOperand(const Program &program);

/// Throws if an op is on a device that cannot run it. Also throws for a misplaced operand, unless
/// insert-copies may still come: the program has no copy, no fusion and no memory plan.
void verifyDevices(const Module &module, const Program &program);

} // namespace shardc::ir
