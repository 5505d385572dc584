#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/net/peer.h"
#include "runtime/roles/stop_request.h"

namespace shardc::runtime {

/// Where one trainer is when its training ends, for whatever reason.
struct Standing {
  TrainingPosition position;
  /// The trainer's weights can go into a checkpoint of this step or a later one.
  int64_t earliestStep = 0;
  /// The cause of the error that stopped the trainer, or empty.
  std::string failure;
};

/// How training ended, as trainer 0 tells all roles.
struct Ending {
  /// The step of the checkpoint that was saved, or -1.
  int64_t savedStep = -1;
  int signal = 0;
  /// The trainer that could not go on, or -1, and why.
  int culprit = -1;
  std::string failure;

  bool isEarly() const { return signal != 0 || culprit >= 0; }
  /// What a role throws after an early ending. `own` is the error that stopped the role, if any.
  JobStopped errorFor(Peer self, const std::optional<Error> &own, const std::string &outDir) const;
};

} // namespace shardc::runtime
