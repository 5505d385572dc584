#pragma once

#include "ir/core/module.h"

#include <string>
#include <vector>

namespace shardc::tools {

/// Compiles the job in each mode, at about the size of `cluster`, and gives a table of their costs
/// and a recommendation. `distinctIds` is as for `idListsOf`.
std::string compareModes(const ir::Module &job, const ir::Cluster &cluster,
                         const std::vector<int64_t> &distinctIds);

} // namespace shardc::tools
