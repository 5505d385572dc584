#include "runtime/roles/ending.h"

namespace shardc::runtime {

JobStopped Ending::errorFor(Peer self, const std::optional<Error> &own,
                            const std::string &outDir) const {
  if (culprit < 0)
    return JobStopped(shardc::failure("", "the job was stopped by {} after step {}, which is saved",
                                      signalName(signal), savedStep)
                          .fix("run it again with --resume"));
  const Peer failed = Peer::trainer(culprit);
  if (self != failed || !own)
    return JobStopped(Error(Fault::Peer, "", fmt::format("{} failed: {}", failed.name(), failure))
                          .fix(fmt::format("see the error of {}", failed.name())));
  // Every other kind of error gets such a note from the command.
  if (savedStep < 0 || own->fault() != Fault::BadInput)
    return JobStopped(*own);
  return JobStopped(own->note(
      checkpointFolder(outDir, savedStep),
      fmt::format("this checkpoint has step {}, and --resume goes on from it", savedStep)));
}

} // namespace shardc::runtime
