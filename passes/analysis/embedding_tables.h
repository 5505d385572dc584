#pragma once

#include "ir/core/module.h"

#include <set>
#include <string>

namespace shardc::passes {

/// The parameters that can be read and updated by row: the hashed tables, and any other parameter
/// that only lookups by the examples' ids read. Throws if an op needs all of a hashed table.
std::set<std::string> findEmbeddingTables(const ir::Module &module);

/// For each value, the name of the parameter that it is a whole read of, or an empty string.
ir::Strings parametersRead(const ir::Program &program);

} // namespace shardc::passes
