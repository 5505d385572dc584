#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/dataset.h"
#include "runtime/data/sampling.h"
#include "runtime/executor/role_state.h"

#include <string>
#include <vector>

/// What a plan asks of its data files.
namespace shardc::runtime {

/// The files, checked against the inputs of a trainer's program.
Dataset openDatasetFor(const ir::Module &plan, const std::string &phase,
                       const std::vector<std::string> &patterns);
/// The dataset that another process has opened for the same plan and phase.
Dataset reopenDatasetFor(const ir::Module &plan, const std::string &phase,
                         const DatasetSnapshot &snapshot);

/// This trainer's local batch of each global batch, in the files' order.
Sampling samplingFor(const RoleState &state);

/// Whether the checkpoint was trained on the numbers that cells became in 0.1.0.
bool hasOldEncoding(const Checkpoint &checkpoint);
void keepOldEncoding(Dataset &dataset);

} // namespace shardc::runtime
