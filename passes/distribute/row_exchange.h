#pragma once

#include "passes/distribute/lowering.h"

/// How a trainer reads and updates a sharded table, whose rows other trainers own.
namespace shardc::passes {

/// Replaces the reads of sharded tables. The ids go to their owners, who send the rows back.
AskedRowsByTable askOwnersForRows(ir::Module &module, ir::Program &program);

/// Sends the tables' gradients to the rows' owners, who add them in rank order. Maps each gradient
/// to its total over this trainer's own rows.
ValueMap sumAtOwners(ir::Builder &b, const AskedRowsByTable &asked,
                     const ValuesByParameter &gradients);

} // namespace shardc::passes
