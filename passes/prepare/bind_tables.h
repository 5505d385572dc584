#pragma once

#include "ir/core/module.h"

namespace shardc::passes {

/// Applies the job's [tables] to the imported model: kinds, initializers and padding ids. A second
/// call changes nothing. `hasWeights` is as for `prepareForWeights`.
void bindTables(ir::Module &module, const ir::Job &job, bool hasWeights = false);

/// The lookups of the imported programs, by the parameter whose rows they read.
using LookupsByTable = std::map<std::string, std::vector<ir::Op *>>;
LookupsByTable lookupsIn(ir::Module &module);

} // namespace shardc::passes
