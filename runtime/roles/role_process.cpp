#include "runtime/roles/role_process.h"

#include "ir/core/op_def.h"
#include "runtime/net/wait_check.h"
#include "runtime/roles/work_ahead.h"

#include <cmath>
#include <numeric>

namespace shardc::runtime {

static Error incomplete(const ir::Module &plan, const std::string &what) {
  return badInput(plan.file, "the plan has no {}", what)
      .fix("rebuild it with `shardc transpile JOB -o PLAN`");
}

const ir::Program &programOf(const ir::Module &plan, ir::Role role, const std::string &phase,
                             int rank) {
  if (const ir::Program *program = plan.findProgram(role, phase, rank))
    return *program;
  throw incomplete(plan, fmt::format("program {}.{}", nameOf(role), phase));
}

const ir::Job &jobOf(const ir::Module &plan) {
  if (!plan.job)
    throw incomplete(plan, "job");
  return *plan.job;
}

RoleProcess::RoleProcess(RoleState state, Device &device, InputOptions input)
    : state_(std::move(state)), device_(device), input_(std::move(input)) {
  executor(ir::phase::kStartup).run();
  // Lets go of the checkpoint's files, whose pages would count as this process's memory.
  state_.restore = nullptr;
}

Executor &RoleProcess::executor(const std::string &phase) {
  return executors_
      .try_emplace(phase, programOf(state_.lowered, state_.self.role, phase, state_.self.index),
                   state_, device_)
      .first->second;
}

InputOptions RoleProcess::inputFor(const std::string &phase) {
  InputOptions input = input_;
  input.onProgress = [this] { state_.channel.noteProgress(); };
  const ir::Program &program = programOf(state_.plan, state_.self.role, phase, state_.self.index);
  if (catalog_)
    input.negatives = catalog_->negativesFor(program, input);
  if (input.workers == 0)
    return input;
  const auto [entry, isNew] = earlyPrograms_.try_emplace(phase);
  if (isNew)
    entry->second = EarlyProgram::of(
        state_.lowered, programOf(state_.lowered, state_.self.role, phase, state_.self.index));
  if (entry->second)
    input.makeWork = [this, &early = *entry->second] {
      return std::make_unique<WorkAhead>(early, state_, device_);
    };
  return input;
}

void RoleProcess::run(Executor &executor, const BatchReader &reader, const Batch &batch) {
  state_.batch.globalRows = batch.globalRows;
  state_.batch.ownRows = batch.rows;
  if (executor.program().infers())
    state_.batch.firstExample = batch.firstPosition;
  state_.batch.placeOfExample = [&reader](int64_t row) { return reader.placeOf(row); };
  WaitCheck::run();
  std::optional<WaitCheck> none;
  if (WaitCheck::isSet() && mustFinishRuns(executor)) {
    meetOtherTrainers();
    none.emplace();
  }
  unfinished_ = &executor;
  const auto inputs = llvm::ArrayRef(batch.inputs).take_front(executor.program().inputs.size());
  if (auto *const ahead = dynamic_cast<WorkAhead *>(batch.work))
    ahead->early.finish(executor, inputs, batch.rows);
  else
    executor.runInPlace(inputs, batch.rows, {});
  unfinished_ = nullptr;
  // Servers that have no part in this program hear nothing else for as long as it is run. Nor do
  // the trainers that have finished their own local batches, while they wait for a slower one's.
  const ir::Cluster &cluster = state_.plan.cluster;
  const std::string &phase = executor.program().phase;
  if (cluster.isAsynchronous() || ((cluster.servers > 0 || executor.program().infers()) &&
                                   state_.plan.findProgram(ir::Role::Server, phase) == nullptr))
    state_.channel.noteProgress();
}

void RoleProcess::meetOtherTrainers() {
  const Control link = controlOf(state_);
  if (state_.self == kChief) {
    link.gather(control::kMeet);
    link.broadcast(control::kMet);
  } else {
    link.notify(control::kMeet);
    link.receive(control::kMet);
  }
}

bool RoleProcess::mustFinishRuns(const Executor &executor) const {
  return executor.runsAhead() && state_.comm.collective && state_.plan.cluster.trainers > 1;
}

static bool updatesWeights(const ir::Op &op) {
  return op.def->effect == ir::Effect::UpdatesParameters;
}

bool RoleProcess::isSoundAfterError() const {
  const auto leadsToUpdate = [](const ir::Op &op) {
    return updatesWeights(op) || op.def->isPush();
  };
  return unfinished_ == nullptr || (!mustFinishRuns(*unfinished_) &&
                                    std::ranges::none_of(unfinished_->opsBegun(), leadsToUpdate));
}

int64_t RoleProcess::earliestSavableStep(const Executor &step) const {
  if (unfinished_ != nullptr && std::ranges::any_of(unfinished_->opsBegun(), updatesWeights))
    return std::numeric_limits<int64_t>::max();
  const bool holdsSteps = !state_.plan.cluster.isAsynchronous() &&
                          std::ranges::any_of(step.program().ops, updatesWeights);
  return holdsSteps ? state_.progress.stepsDone : 0;
}

double RoleProcess::fetchLoss(Executor &executor, std::string_view name) {
  if (state_.batch.ownRows == 0 || executor.program().outputs.empty())
    return 0;
  executor.fetch(name, loss_);
  const double loss = std::accumulate(loss_.begin(), loss_.end(), 0.0);
  if (!std::isfinite(loss))
    throw UnscorableRows(
        failure(executor.place(), "the loss is not finite on the rows from {}",
                state_.batch.placeOfExample(0))
            .fix("look there for a huge value; if there is none, train again with a lower `lr`"));
  return loss;
}

} // namespace shardc::runtime
