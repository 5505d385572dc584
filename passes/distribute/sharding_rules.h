#pragma once

#include "ir/core/op_def.h"

/// What analyze-sharding asks about one op of the step as `local` runs it.
namespace shardc::passes {

using Shardings = std::vector<ir::Sharding>;

/// The sharding of a result, if each trainer runs the op on its own operands.
ir::Sharding shardingOf(const ir::Type &result, const Shardings &operands);

/// Whether applying the op to each trainer's part and adding up gives the op of the total, once the
/// replicated operands of a jointly linear op have been made parts too.
bool commutesWithSum(const ir::OpView &op, const Shardings &operands);

/// Whether the op needs several examples at once, for anything but a sum over them.
bool mixesExamples(const ir::OpView &op);

} // namespace shardc::passes
