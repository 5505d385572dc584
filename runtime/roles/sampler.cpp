#include "runtime/roles/sampler.h"

#include "ir/support/text.h"
#include "runtime/data/batcher.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"

namespace shardc::runtime {

int fileSetsOf(const ir::Module &plan) {
  return jobOf(plan).data.shard == ir::ShardBy::Files ? plan.cluster.localBatches() : 1;
}

Sampling orderOfSet(const ir::Module &plan, int set, int64_t epoch) {
  const ir::TrainSpec &spec = jobOf(plan).train;
  const int sets = fileSetsOf(plan);
  return {.batch = localBatchSize(spec.batch, set, sets),
          .shuffleWindow = spec.shuffle ? spec.shuffleWindow : 0,
          .lanes = spec.shuffleLanes,
          .seed = spec.seed,
          .epoch = epoch,
          .firstFile = set,
          .fileStride = sets};
}

bool evaluatesInRuns(const ir::Module &plan) {
  return plan.cluster.localBatches() > 1 && jobOf(plan).data.onBadRow == ir::OnBadRow::Error &&
         llvm::none_of(programOf(plan, ir::Role::Trainer, ir::phase::kEval).ops,
                       [](const ir::Op &op) { return op.def->isCollective; });
}

Sampler::Sampler(RoleState &state, const Dataset &dataset, const Statistics &statistics,
                 const Sampling &sampling, int64_t batchesDone, const InputOptions &input)
    : reader_(dataset, statistics, sampling, input) {
  if (sampling.fileStride == 1)
    return;
  files_.emplace(state, dataset, reader_, batchesDone, [&](bool fromStart) {
    Sampling counted = sampling;
    if (fromStart) {
      counted.from = {};
      counted.batchesDone = 0;
    }
    return countRows(dataset, statistics, counted, input.scratchFolder, input.onProgress);
  });
}

Sampler Sampler::forTraining(RoleState &state, const Dataset &dataset, const Statistics &statistics,
                             const TrainingPosition &from, const InputOptions &input) {
  const int sets = fileSetsOf(state.plan);
  Sampling sampling = orderOfSet(state.plan, state.self.index % sets, from.epoch);
  if (sets == 1) {
    const Sampling local = samplingFor(state);
    sampling.rank = local.rank;
    sampling.trainers = local.trainers;
    sampling.dropLast = jobOf(state.plan).train.dropLast;
    // Trainers at their own pace may be saved at different steps, and must find the same rows.
    sampling.leavesHoles = dataset.spec.onBadRow == ir::OnBadRow::Skip &&
                           state.plan.cluster.isAsynchronous() && sampling.trainers > 1;
  } else if (state.self.index == 0 && from.epoch == 0 && std::ssize(dataset.files) < sets) {
    warn(dataset.spec.place,
         fmt::format(
             "shard = \"files\" partitions {} over {} trainers, so some have nothing to do, and "
             "batches are smaller; \"rows\" would use them all",
             counted(std::ssize(dataset.files), "file"), sets));
  }
  sampling.from = from.read;
  if (from.read.rows == ReadPosition::kUnknown) {
    sampling.from = {.shuffle = from.read.shuffle};
    sampling.batchesDone = from.batchInEpoch;
  }
  return {state, dataset, statistics, sampling, from.batchInEpoch, input};
}

Sampler Sampler::forEvaluation(RoleState &state, const Dataset &dataset,
                               const Statistics &statistics, const InputOptions &input) {
  Sampling sampling = samplingFor(state);
  sampling.keepsBatches = !evaluatesInRuns(state.plan);
  return {state, dataset, statistics, sampling, 0, input};
}

void checkSamePartitioning(const ir::Module &saved, const ir::Module &plan, int64_t batchesDone,
                           const std::string &place) {
  if (batchesDone == 0 || !saved.job || fileSetsOf(saved) == fileSetsOf(plan))
    return;
  const auto describe = [](int sets) {
    return sets == 1 ? "as one stream" : fmt::format("by file on {} trainers", sets);
  };
  throw badInput(place,
                 "this run stopped in mid-epoch, reading its data {}; read {}, the rest of the "
                 "epoch would repeat some rows and miss others",
                 describe(fileSetsOf(saved)), describe(fileSetsOf(plan)))
      .fix("resume with the same `shard` and --trainers, or start the data again with --init-from");
}

} // namespace shardc::runtime
