#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/program.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::ir::paddle {

/// Sets the parameters' `initial` values from `path`: a folder with a file for each variable, or
/// one combined file. Warns of the parameters that it lacks. Returns the other variables that are
/// saved there: learning rates, moments and step counters.
std::map<std::string, std::vector<float>> loadSavedVariables(Module &module, const Program &program,
                                                             const std::string &path);

/// The persistable variables that the program declares, and that none of its ops reads.
Strings unreadParameters(const Program &program);

} // namespace shardc::ir::paddle
