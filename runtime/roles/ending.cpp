#include "runtime/roles/ending.h"

#include "runtime/kernels/comm/message.h"
#include "runtime/roles/topology.h"

namespace shardc::runtime {

std::vector<Standing> gatherStandings(Channel &channel, Peer self, int trainers,
                                      const Standing &own) {
  if (self != kChief) {
    sendValues(channel, kChief, control::kStanding, llvm::ArrayRef(own.position));
    sendValues(channel, kChief, control::kStanding, llvm::ArrayRef(own.earliestStep));
    sendText(channel, kChief, control::kStanding, own.failure);
    return {};
  }
  std::vector<Standing> all{own};
  for (int index = 1; index < trainers; ++index) {
    const Peer from = Peer::trainer(index);
    const auto next = [&] { return MessageReader(channel, from, control::kStanding); };
    all.push_back({.position = next().take<TrainingPosition>(1).front(),
                   .earliestStep = next().take<int64_t>(1).front(),
                   .failure = std::string(channel.receive(from, control::kStanding).text())});
  }
  return all;
}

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

void Ending::send(Channel &channel, Peer to, std::string_view edge) const {
  if (!isEarly()) {
    sendText(channel, to, edge, "");
    return;
  }
  sendValues<int64_t>(channel, to, edge, {savedStep, signal, culprit});
  sendText(channel, to, edge, failure);
}

Ending Ending::receive(Channel &channel, std::string_view edge) {
  Payload first = channel.receive(kChief, edge);
  if (first.size() == 0)
    return {};
  MessageReader message(kChief, std::move(first));
  const llvm::ArrayRef<int64_t> numbers = message.take<int64_t>(3);
  return {.savedStep = numbers[0],
          .signal = static_cast<int>(numbers[1]),
          .culprit = static_cast<int>(numbers[2]),
          .failure = std::string(channel.receive(kChief, edge).text())};
}

} // namespace shardc::runtime
