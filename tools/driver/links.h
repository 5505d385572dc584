#pragma once

#include "runtime/net/fingerprint.h"
#include "runtime/roles/training.h"
#include "tools/driver/options.h"

namespace shardc::tools {

/// What the channels of all roles share: the deadlines, the token and TLS. Refuses a job that asks
/// for TLS and would send values without it.
runtime::ChannelOptions linkOptionsFor(const NetworkOptions &network, const ir::Module &plan);

/// What roles that were started apart must agree on: the cluster, the job, the plan and the data.
runtime::Fingerprint fingerprintOf(const runtime::TrainingSetup &setup, const TrainOptions &options,
                                   runtime::Peer self);

/// Left alone, NCCL listens on the machine's network even when all its ranks are on that machine.
/// NCCL reads only the environment, so this is for a process that is a role.
void keepNcclOnLoopback(const TrainOptions &options);

} // namespace shardc::tools
