#include "runtime/roles/saving.h"

#include "ir/core/placement.h"
#include "runtime/kernels/comm/message.h"
#include "runtime/roles/control.h"
#include "runtime/roles/resumed_data.h"
#include "runtime/roles/update_counts.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// Of several trainers that hold a copy of a parameter, the first saves it, unless the servers do.
static std::vector<const Shard *> shardsToSave(const RoleState &state) {
  std::vector<const Shard *> shards = state.parameters.all();
  const ir::ServedParameters served(state.plan);
  std::erase_if(shards,
                [&](const Shard *shard) { return served.contains(shard->parameter().name); });
  const std::set<std::string> sharded = shardedTablesOf(state.plan);
  for (int rank = 0; rank < state.self.index && !shards.empty(); ++rank) {
    const std::set<std::string> held = parametersHeldBy(state.plan, ir::Role::Trainer, rank);
    std::erase_if(shards, [&](const Shard *shard) {
      return held.contains(shard->parameter().name) && !sharded.contains(shard->parameter().name);
    });
  }
  return shards;
}

/// Dense parameters that the servers save while the trainers run the optimizer and hold its state.
static std::vector<const ir::Parameter *> statefulCopies(const ir::Module &plan) {
  const ir::ServedParameters served(plan);
  const std::set<std::string> held = parametersHeldBy(plan, kChief.role, kChief.index);
  std::vector<const ir::Parameter *> copies;
  for (const ir::Parameter &parameter : plan.parameters)
    if (!parameter.isTable && !parameter.state.empty() && served.contains(parameter.name) &&
        held.contains(parameter.name))
      copies.push_back(&parameter);
  return copies;
}

static void sendOptimizerState(RoleState &state, Peer server) {
  const ir::ServedParameters served(state.plan);
  std::vector<float> values;
  for (const ir::Parameter *parameter : statefulCopies(state.plan)) {
    const ir::Slice slice = served.sliceOn(parameter->name, server.index);
    const Shard &shard = state.parameters.at(parameter->name);
    for (int64_t slot = 1; slot <= std::ssize(parameter->state); ++slot)
      llvm::append_range(values, llvm::ArrayRef(shard.row(0, slot) + slice.first, slice.count));
  }
  if (!values.empty())
    controlOf(state).sendBytes(control::kOptimizerState, server, bytesOf<float>(values));
}

void takeOptimizerState(RoleState &state) {
  MessageReader message(kChief, controlOf(state).receive(control::kOptimizerState));
  for (const ir::Parameter *parameter : statefulCopies(state.plan)) {
    const Shard &shard = state.parameters.at(parameter->name);
    for (int64_t slot = 1; slot <= std::ssize(parameter->state); ++slot)
      std::ranges::copy(message.take<float>(shard.width()), shard.row(0, slot));
  }
  message.expectEnd();
}

static std::string writeAsOwner(const RoleState &state, const Start &start, int64_t step,
                                llvm::ArrayRef<const Shard *> shards) {
  const std::string owner = fmt::format("{}-{}", nameOf(state.self.role), state.self.index);
  return start.keepAlive->during([&] {
    return writeShards(start.outDir, step, owner, shards, [&] { state.channel.noteProgress(); });
  });
}

/// The number of updates, or -1 unless this role counts them.
static int64_t updatesCounted(const RoleState &state) {
  const auto tally = state.kept.tallies.find(kUpdateCounter);
  return tally == state.kept.tallies.end() ? -1 : tally->second;
}

void saveAsServer(RoleState &state, const Start &start) {
  const Control link = controlOf(state);
  const int64_t step = link.receive(control::kSaveServer);
  const Trace::Span span(state.trace, "checkpoint", step);
  link.reply(control::kSaveServer,
             {.shards = writeAsOwner(state, start, step, state.parameters.all()),
              .updates = updatesCounted(state)});
}

void saveAsTrainer(RoleProcess &process, const TrainingSetup &setup, const Start &start,
                   TrainingPosition position, const TrainingPosition &own, NamedNumbers numbers,
                   std::optional<uint64_t> &lineage) {
  RoleState &state = process.state();
  const Control link = controlOf(state);
  const Trace::Span span(state.trace, "checkpoint", position.step);
  const std::vector<const Shard *> shards = shardsToSave(state);
  const DataRecord data = gatherDataRecord(process, setup.train, position, own);
  if (state.self == kChief || !shards.empty())
    process.device().fetchParameters();
  if (state.self != kChief) {
    link.reply(control::kSaveTrainer, writeAsOwner(state, start, position.step, shards));
    return;
  }

  for (int index = 0; index < state.plan.cluster.servers; ++index)
    sendOptimizerState(state, Peer::server(index));
  link.broadcast(control::kSaveServer, position.step);
  std::vector<std::string> records{writeAsOwner(state, start, position.step, shards)};
  const std::vector<control::ServerRecord> servers = link.replies(control::kSaveServer);
  for (const control::ServerRecord &server : servers)
    records.push_back(server.shards);
  llvm::append_range(records, link.replies(control::kSaveTrainer));
  const int64_t updates =
      std::max(updatesCounted(state), servers.empty() ? -1 : servers.front().updates);

  saveUpdateCounts(state, updates < 0 ? position.step : updates, numbers);
  start.keepAlive->during([&] {
    lineage = commitCheckpoint(start.outDir, state.plan, position, start.statistics, records,
                               numbers, data, lineage);
  });
}

} // namespace shardc::runtime
