#pragma once

#include "runtime/roles/training.h"
#include "tools/driver/options.h"

/// What a role of a training run does, wherever it runs.
namespace shardc::tools {

/// Copies into `setup` the options that roles act on.
void applyOptions(runtime::TrainingSetup &setup, const TrainOptions &options);

/// The device of a role whose launcher starts all roles on this machine.
std::unique_ptr<runtime::Device> openOwnDevice(const DeviceOptions &options, const ir::Module &plan,
                                               runtime::Peer self);

/// Lowers the plan for the role's device, and runs the role to its end. Only trainer 0 has a
/// result.
std::optional<runtime::RunResult> runRole(const runtime::TrainingSetup &setup, runtime::Peer self,
                                          runtime::Channel &channel, runtime::Device &device);

/// Initial values may be as large as the embedding tables, so each process drops them once its
/// shards are filled.
void dropInitialValues(ir::Module &plan);

} // namespace shardc::tools
