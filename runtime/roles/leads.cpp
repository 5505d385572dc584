#include "runtime/roles/leads.h"

#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

static std::string nameOfLead(size_t trainer) { return fmt::format("trainer_step.{}", trainer); }

Leads::Leads(const NamedNumbers &numbers) {
  while (numbers.contains(nameOfLead(steps_.size())))
    steps_.push_back(std::llround(numbers.at(nameOfLead(steps_.size()))));
}

void Leads::noteReached(int trainer, int64_t step) {
  steps_.resize(std::max<size_t>(steps_.size(), trainer + 1));
  steps_[trainer] = std::max(steps_[trainer], step);
}

void Leads::save(NamedNumbers &numbers, int64_t step) const {
  if (llvm::any_of(steps_, [&](int64_t own) { return own > step; }))
    for (const auto [trainer, own] : llvm::enumerate(steps_))
      numbers[nameOfLead(trainer)] = static_cast<double>(own);
}

void Leads::checkResumable(const Checkpoint &source, const ir::Module &plan) {
  const std::vector<int64_t> steps = Leads(source.numbers()).steps_;
  if (steps.empty())
    return;
  const auto partitioningOf = [](const ir::Module &module) {
    const ir::TrainSpec &train = jobOf(module).train;
    return std::tuple(module.cluster.isAsynchronous(), module.cluster.trainers, train.batch,
                      train.shuffle, train.seed, train.shuffleWindow, train.shuffleLanes,
                      jobOf(module).data.shard);
  };
  if (partitioningOf(plan) != partitioningOf(source.plan()))
    throw badInput(source.folder(),
                   "this run stopped with its trainers at different steps, so on another cluster, "
                   "or with other batches, it would repeat some rows and miss others")
        .fix(fmt::format("resume with --mode {} --trainers {} and the same [train] keys up to step "
                         "{}, or start the data again with --init-from",
                         nameOf(source.plan().cluster.mode), steps.size(),
                         std::ranges::max(steps)));
}

} // namespace shardc::runtime
