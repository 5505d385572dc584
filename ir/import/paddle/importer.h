#pragma once

#include "ir/import/common/options.h"
#include "ir/import/paddle/program.h"

namespace shardc::ir::paddle {

/// A verified module with model.forward, and model.loss and model.schedule where the program has
/// them. Reads the startup program and the saved variables that `options` names.
Module importProgram(const Program &program, const ImportOptions &options);

/// The types of the ops for which `importProgram` refuses the program, in name order.
std::vector<std::string> unsupportedOps(const Program &program);

/// Each other reason for which the program would not train, with its fix. The ops behind one that
/// fails are not tried.
std::vector<std::string> importProblems(const Program &program);

} // namespace shardc::ir::paddle
