#include "runtime/checkpoint/checkpoint.h"
#include "runtime/comm/message.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// Each of the server's programs, by the edge of the first message that it waits for.
static std::map<std::string, Executor *> programsByFirstEdge(RoleProcess &process) {
  std::map<std::string, Executor *> programs;
  for (const ir::Program &program : process.state().plan.programs) {
    const auto first =
        llvm::find_if(program.ops, [](const ir::Op &op) { return op.def->transfers != nullptr; });
    if (program.role == ir::Role::Server && first != program.ops.end())
      programs[first->def->transfers(*first).front().edge] = &process.executor(program.phase);
  }
  return programs;
}

static void save(const TrainingSetup &setup, RoleState &state) {
  const int64_t step =
      MessageReader(state.channel, kChief, control::kSave).take<int64_t>(1).front();
  sendText(state.channel, kChief, control::kSaved,
           writeShards(setup.outDir, step, fmt::format("server-{}", state.self.index),
                       state.parameters.all()));
}

static std::string awaitWork(const RoleState &state) {
  try {
    return state.channel.nextEdge(kChief);
  } catch (const Error &error) {
    throw error.at(fmt::format("{}, after step {}", state.self.name(), state.stepsDone));
  }
}

// A server reads no data, so it follows trainer 0 to know what comes next.
void runServer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device) {
  RoleProcess process({.plan = setup.plan, .self = self, .channel = channel}, device);
  RoleState &state = process.state();
  const std::map<std::string, Executor *> programs = programsByFirstEdge(process);
  for (std::string edge; (edge = awaitWork(state)) != control::kStop;) {
    if (edge == control::kSave) {
      save(setup, state);
      continue;
    }
    const auto found = programs.find(edge);
    if (found == programs.end())
      throw failure(self.name(), "{} sent '{}', which starts no program here", kChief.name(), edge)
          .fix("start every role from the same plan and the same version of shardc");
    found->second->run();
    if (found->second->program().phase == ir::phase::kStep)
      ++state.stepsDone;
  }
  channel.close();
}

} // namespace shardc::runtime
