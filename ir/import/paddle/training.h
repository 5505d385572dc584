#pragma once

#include "ir/core/module.h"
#include "ir/import/common/options.h"
#include "ir/import/paddle/program.h"

namespace shardc::ir::paddle {

/// Reads how the program trains: each parameter's optimizer, clip and regulariser, which parameters
/// it leaves frozen, and model.schedule. Throws for an op that it cannot account for.
///
/// Needs: the parameters, model.forward and, if there is one, model.loss. `startup` may be null;
/// `saved` has the saved variables that are no parameters.
void readTraining(Module &module, const Program &main, const Program *startup,
                  const std::map<std::string, std::vector<float>> &saved,
                  const ImportOptions &options = {});

/// The types of the backward, optimizer and schedule ops that readTraining never accepts, sorted.
std::vector<std::string> unsupportedTrainingOps(const Program &program);

} // namespace shardc::ir::paddle
