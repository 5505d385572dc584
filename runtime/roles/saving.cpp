#include "runtime/roles/saving.h"

#include "ir/core/placement.h"
#include "ir/support/diagnostics.h"
#include "ir/support/system_limits.h"
#include "runtime/kernels/comm/message.h"
#include "runtime/roles/resumed_data.h"
#include "runtime/roles/update_counts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <thread>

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

/// The number of updates, or -1 unless this role counts them.
static int64_t updatesCounted(const RoleState &state) {
  const auto tally = state.kept.tallies.find(kUpdateCounter);
  return tally == state.kept.tallies.end() ? -1 : tally->second;
}

/// Less takes about as long to write as a step, and is then safe before training goes on.
static bool isWorthAThread(llvm::ArrayRef<const Shard *> shards) {
  constexpr int64_t kLeastBytes = int64_t{16} << 20;
  int64_t bytes = 0;
  for (const Shard *shard : shards)
    bytes += ir::storedBytes(shard->parameter(), shard->slice().count);
  return bytes >= kLeastBytes;
}

static std::future<void> inBackground(std::function<void()> work) {
  return std::async(std::launch::async,
                    [work = std::move(work), handler = DiagnosticScope::current()] {
                      const DiagnosticScope scope(handler);
                      work();
                    });
}

// A GPU updates a fixed table with no word to its shard.
Saver::Saver(RoleProcess &process, const Start &start)
    : process_(process), state_(process.state()), start_(start), control_(controlOf(state_)),
      writer_(start.outDir, fmt::format("{}-{}", nameOf(state_.self.role), state_.self.index),
              /*seesChanges=*/process.device().kind() == ir::DeviceKind::Cpu),
      lineage_(start.lineage) {}

Saver::~Saver() { isGivenUp_ = true; }

void Saver::finish() {
  isAwaited_ = true;
  if (background_.valid())
    background_.get();
  isAwaited_ = false;
}

bool Saver::isWriting() {
  if (background_.valid() && background_.wait_for(Seconds(0)) == std::future_status::ready)
    finish();
  return background_.valid();
}

void Saver::salvage(const Error &error) try {
  const auto isSettled = [&] {
    return !llvm::sys::fs::exists(lastFolder_) || hasCheckpoint(lastFolder_);
  };
  // On trainer 0, the error may be the checkpoint's own.
  if (error.fault() == Fault::Peer || (state_.self == kChief && !background_.valid()) ||
      isSettled())
    return;
  finish();
  state_.channel.supervise("the checkpoint", [&](Seconds slice) {
    std::this_thread::sleep_for(slice);
    return isSettled();
  });
} catch (const Error &problem) {
  warn(lastFolder_, "this checkpoint was not finished: " + problem.cause());
}

std::string Saver::write() {
  return start_.keepAlive->during([&] {
    return writer_.write([&] {
      if (isGivenUp_)
        throw failure("", "it stopped before its checkpoint was written");
      state_.channel.noteProgress();
    });
  });
}

control::Snapshotted Saver::snapshot(int64_t step, llvm::ArrayRef<const Shard *> shards) {
  finish();
  start_.keepAlive->during([&] { writer_.begin(step, shards); });
  control::Snapshotted part{.updates = updatesCounted(state_)};
  if (!isWorthAThread(shards))
    part.report = write();
  if (state_.self != kChief)
    lastFolder_ = checkpointFolder(start_.outDir, step);
  return part;
}

void Saver::writeAndReport() {
  control::Written written;
  const auto fail = [&](const Error &error) {
    written = {.place = error.place(), .cause = error.cause(), .advice = error.advice()};
  };
  try {
    written.report = write();
  } catch (const Error &error) {
    fail(error);
  } catch (const std::bad_alloc &) {
    fail(outOfMemory());
  }
  if (!isGivenUp_)
    control_.notify(control::kWritten, written);
}

// A wait on the channel would count as one of the training, and have its deadline.
std::string Saver::reportOf(Peer role) {
  while (!isAwaited_ && !state_.channel.hasArrived(role, control::kWritten.edge)) {
    if (isGivenUp_)
      throw failure("", "it stopped before its checkpoint was committed");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const control::Written written = control_.receive(control::kWritten, role);
  if (!written.cause.empty())
    throw failure(written.place.empty() ? role.name() : written.place, "{}", written.cause)
        .fix(written.advice);
  return written.report;
}

void Saver::saveAsServer() {
  const int64_t step = control_.receive(control::kSaveServer);
  const Trace::Span span(state_.trace, "checkpoint", step);
  const control::Snapshotted own = snapshot(step, state_.parameters.all());
  if (!own.report)
    background_ = inBackground([this] { writeAndReport(); });
  control_.reply(control::kSaveServer, own);
}

void Saver::saveAsTrainer(const TrainingSetup &setup, TrainingPosition position,
                          const TrainingPosition &own, NamedNumbers numbers,
                          std::function<void()> onCommitted) {
  const Trace::Span span(state_.trace, "checkpoint", position.step);
  const std::vector<const Shard *> shards = shardsToSave(state_);
  DataRecord data = gatherDataRecord(process_, setup.train, position, own);
  if (state_.self == kChief || !shards.empty())
    process_.device().fetchParameters();
  if (state_.self != kChief) {
    const control::Snapshotted part = snapshot(position.step, shards);
    if (!part.report)
      background_ = inBackground([this] { writeAndReport(); });
    control_.reply(control::kSaveTrainer, part);
    return;
  }

  for (int index = 0; index < state_.plan.cluster.servers; ++index)
    sendOptimizerState(state_, Peer::server(index));
  control_.broadcast(control::kSaveServer, position.step);
  std::map<Peer, control::Snapshotted> parts{{kChief, snapshot(position.step, shards)}};
  for (const auto &[index, part] : llvm::enumerate(control_.replies(control::kSaveServer)))
    parts[Peer::server(static_cast<int>(index))] = part;
  for (const auto &[index, part] : llvm::enumerate(control_.replies(control::kSaveTrainer)))
    parts[Peer::trainer(static_cast<int>(index) + 1)] = part;
  // The first is server 0, if there is one.
  const int64_t updates = std::max(updatesCounted(state_), parts.begin()->second.updates);
  saveUpdateCounts(state_, updates < 0 ? position.step : updates, numbers);

  const bool isWritten =
      llvm::all_of(parts, [](const auto &part) { return part.second.report.has_value(); });
  auto commit = [this, position, parts = std::move(parts), numbers = std::move(numbers),
                 data = std::move(data), onCommitted = std::move(onCommitted)] {
    const std::optional<std::string> &first = parts.at(kChief).report;
    std::vector<std::string> reports{first ? *first : write()};
    for (const auto &[role, part] : parts)
      if (role != kChief)
        reports.push_back(part.report ? *part.report : reportOf(role));
    start_.keepAlive->during([&] {
      lineage_ = commitCheckpoint(start_.outDir, state_.plan, position, start_.statistics, reports,
                                  numbers, data, lineage_);
      onCommitted();
    });
  };
  if (isWritten) {
    commit();
    return;
  }
  background_ = inBackground(std::move(commit));
  lastFolder_ = checkpointFolder(start_.outDir, position.step);
}

} // namespace shardc::runtime
