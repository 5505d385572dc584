#pragma once

#include "runtime/net/peer.h"

#include <vector>

namespace shardc::runtime {

/// Reports progress and results, and commits checkpoints.
inline const Peer kChief = Peer::trainer(0);

std::vector<Peer> rolesOf(const ir::Cluster &cluster);

/// Every trainer talks to every server, and every process to the first of its own role.
std::vector<Peer> peersOf(const ir::Cluster &cluster, Peer self);

/// The edges that the roles' own loops use, beside those of the plan.
namespace control {
inline constexpr const char *kStart = "control.start";
/// A server has made or loaded its parameters.
inline constexpr const char *kReady = "control.ready";
inline constexpr const char *kLoss = "control.loss";
inline constexpr const char *kDone = "control.done";
/// Trainers that cannot give up a run half way meet before each.
inline constexpr const char *kMeet = "control.meet";
inline constexpr const char *kRelease = "control.release";
inline constexpr const char *kMetrics = "control.metrics";
inline constexpr const char *kValidated = "control.validated";
inline constexpr const char *kRate = "control.rate";
inline constexpr const char *kOptimizerState = "control.optimizer_state";
inline constexpr const char *kSave = "control.save";
inline constexpr const char *kSaved = "control.saved";
inline constexpr const char *kUpdates = "control.updates";
inline constexpr const char *kInterrupt = "control.interrupt";
inline constexpr const char *kLastStep = "control.last_step";
inline constexpr const char *kStanding = "control.standing";
/// Holds the last step, after which a server finishes no program that it has begun.
inline constexpr const char *kHalt = "control.halt";
/// Tells the other trainers how training has ended, and the servers that the weights are saved.
inline constexpr const char *kTrained = "control.trained";
inline constexpr const char *kCopyWeights = "control.copy_weights";
inline constexpr const char *kRestoreWeights = "control.restore_weights";
/// Ends a server. It holds an `Ending`.
inline constexpr const char *kStop = "control.stop";
inline constexpr const char *kTrace = "control.trace";
} // namespace control

} // namespace shardc::runtime
