#include "runtime/roles/start.h"

#include "runtime/metrics/training_log.h"
#include "runtime/roles/control.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/update_counts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

namespace shardc::runtime {

static Start decideStart(const TrainingSetup &setup, const Control &link) {
  Start start{.outDir = setup.outDir,
              .resumes = !setup.outDir.empty() && hasCheckpoint(setup.outDir)};
  if (start.resumes || !setup.initFrom.empty())
    start.source =
        start.resumes ? Checkpoint::openNewest(setup.outDir) : Checkpoint::open(setup.initFrom);
  if (!setup.outDir.empty())
    discardUncommitted(setup.outDir);
  if (!setup.traceFile.empty())
    start.trace = std::make_unique<Trace>();

  const auto absolute = [](const std::string &path) {
    return path.empty() ? path : std::filesystem::absolute(path).string();
  };
  link.broadcast(control::kStart, {.step = start.source ? start.source->position().step : -1,
                                   .resumes = start.resumes,
                                   .isTraced = start.trace != nullptr,
                                   .hasRolesFile = !setup.outDir.empty() &&
                                                   llvm::sys::fs::exists(rolesFileIn(setup.outDir)),
                                   .outDir = absolute(setup.outDir),
                                   .initFrom = absolute(setup.initFrom)});
  return start;
}

static Start followStart(const TrainingSetup &setup, const Control &link, KeepAlive &keepAlive) {
  const control::StartDecision decision = link.receive(control::kStart);
  const auto folder = [](const char *flag, const std::string &own, const std::string &theirs) {
    if (theirs.empty() && !own.empty())
      throw badInput(flag, "this role was given it, but {} was not", kChief.name())
          .fix("give every role the same flags");
    return own.empty() ? theirs : own;
  };
  Start start{.outDir = folder("--out", setup.outDir, decision.outDir),
              .resumes = decision.resumes};
  const std::string initFrom = folder("--init-from", setup.initFrom, decision.initFrom);
  if (decision.hasRolesFile && !llvm::sys::fs::exists(rolesFileIn(start.outDir)))
    throw badInput(start.outDir, "this is not the folder to which {} writes", kChief.name())
        .fix("give every role the same --out, on a file system that all machines share");
  if (decision.step >= 0)
    start.source = keepAlive.during([&] {
      return Checkpoint::open(start.resumes ? checkpointFolder(start.outDir, decision.step)
                                            : initFrom);
    });
  if (start.source && start.source->position().step != decision.step)
    throw badInput(start.source->folder(), "{} starts from a checkpoint of step {}, not this one",
                   kChief.name(), decision.step)
        .fix("give every role the same --init-from, and name a checkpoint's own folder");
  if (decision.isTraced)
    start.trace = std::make_unique<Trace>();
  return start;
}

Start agreeOnStart(const TrainingSetup &setup, Peer self, Channel &channel) {
  channel.connect();
  const Control link(channel, self, setup.plan.cluster);
  auto keepAlive = std::make_unique<KeepAlive>(channel, setup.timeout);
  Start start = self == kChief ? keepAlive->during([&] { return decideStart(setup, link); })
                               : followStart(setup, link, *keepAlive);
  start.keepAlive = std::move(keepAlive);
  if (start.source)
    start.lineage = start.source->lineage();
  if (start.resumes) {
    start.position = start.source->position();
    start.numbers = start.source->numbers();
  }
  return start;
}

static std::string partOfTrace(const Trace &trace, const ir::Cluster &cluster, Peer self) {
  return trace.encode(self.name(), numberOf(cluster, self));
}

void runFromStart(const TrainingSetup &setup, Peer self, Channel &channel,
                  llvm::function_ref<void(Start &)> role) {
  Start start = agreeOnStart(setup, self, channel);
  try {
    role(start);
  } catch (const JobStopped &) {
    throw;
  } catch (const Error &) {
    if (start.trace && setup.rescueTrace)
      setup.rescueTrace(partOfTrace(*start.trace, setup.plan.cluster, self));
    throw;
  }
}

static bool keepsTally(const ir::Module &plan, ir::Role role, std::string_view name) {
  return llvm::any_of(plan.programs, [&](const ir::Program &program) {
    return program.role == role && llvm::any_of(program.ops, [&](const ir::Op &op) {
             return op.is("tally") && op.get<std::string>("name") == name;
           });
  });
}

RoleState stateAt(Start &start, const TrainingSetup &setup, Peer self, Channel &channel,
                  const ir::Module &lowered) {
  RoleState state{.plan = setup.plan, .self = self, .channel = channel, .lowered = lowered};
  state.comm.timeout = setup.timeout;
  state.trace = start.trace.get();
  state.progress.stepsDone = start.position.step;
  for (const auto &[name, count] :
       {std::pair("examples", start.position.examples), std::pair(kUpdateCounter, int64_t{0})})
    if (keepsTally(setup.plan, self.role, name))
      state.kept.tallies[name] = count;
  if (start.source) {
    restoreUpdateCounts(*start.source, start.resumes, state);
    state.restore = [source = *std::exchange(start.source, std::nullopt), &channel,
                     &plan = setup.plan, resumes = start.resumes,
                     &keepAlive = *start.keepAlive](Shard &shard) {
      const OnProgress onProgress = [&] { channel.noteProgress(); };
      keepAlive.during([&] {
        if (resumes)
          source.load(shard, onProgress);
        else
          source.loadWarmStart(plan, shard, onProgress);
      });
    };
  } else {
    startUpdateCounts(state);
  }
  return state;
}

void gatherTrace(const Start &start, const TrainingSetup &setup, Peer self, Channel &channel) {
  if (!start.trace)
    return;
  const ir::Cluster &cluster = setup.plan.cluster;
  const Control link(channel, self, cluster);
  std::vector<std::string> parts{partOfTrace(*start.trace, cluster, self)};
  if (self != kChief) {
    link.notify(control::kTrace, parts.front());
    return;
  }
  std::ranges::move(link.gather(control::kTrace), std::back_inserter(parts));
  writeTrace(setup.traceFile, parts);
}

} // namespace shardc::runtime
