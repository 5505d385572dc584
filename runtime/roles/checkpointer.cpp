#include "runtime/roles/checkpointer.h"

#include "runtime/net/wait_check.h"
#include "runtime/roles/control.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

Checkpointer::Checkpointer(const TrainingSetup &setup, const Start &start, RoleProcess &process,
                           const TrainingPosition &own)
    : setup_(setup), start_(start), process_(process), own_(own), policy_(setup, start),
      leads_(start.numbers), best_(process, start),
      savedStep_(start.resumes ? start.position.step : -1) {}

bool Checkpointer::isDue(int64_t step) const {
  return policy_.steps && step % *policy_.steps == 0 && step > start_.position.step;
}

bool Checkpointer::hasCheckpointOf(int64_t step) const {
  return start_.keepAlive->during(
      [&] { return hasCheckpoint(checkpointFolder(start_.outDir, step)); });
}

void Checkpointer::save(const TrainingPosition &position, Account account) {
  if (!start_.outDir.empty())
    commit(position, std::move(account), /*prunes=*/true);
  else if (setup_.test && account.bestStep == position.step)
    best_.copyEverywhere();
}

void Checkpointer::commit(const TrainingPosition &position, Account account, bool prunes) {
  const WaitCheck none;
  saver_.finish();
  NamedNumbers &numbers = account.numbers;
  policy_.save(numbers);
  leads_.save(numbers, position.step);
  // A run of 0.1.0 did not keep its best weights.
  if (account.bestStep > 0 &&
      (account.bestStep == position.step || hasCheckpointOf(account.bestStep)))
    numbers[kBestStep] = static_cast<double>(account.bestStep);
  if (std::exchange(savedStep_, position.step) == position.step) {
    if (account.isNews)
      start_.keepAlive->during([&] { amendCheckpoint(start_.outDir, position.step, numbers); });
    return;
  }
  control_.broadcast(control::kSaveTrainer, position);
  saver_.saveAsTrainer(setup_, position, own_, std::move(numbers),
                       [this, prunes, best = account.bestStep] {
                         if (prunes)
                           keepNewestCheckpoints(start_.outDir, policy_.kept, best);
                       });
}

Ending Checkpointer::saveLast(llvm::ArrayRef<Standing> trainers, Account account) {
  Ending ending;
  if (start_.outDir.empty())
    return ending;
  const ir::Cluster &cluster = setup_.plan.cluster;
  const TrainingPosition last = std::ranges::min(trainers, {}, [](const Standing &trainer) {
                                  return trainer.position.step;
                                }).position;
  bool isSound = true;
  for (int index = 0; index < cluster.trainers; ++index) {
    const Standing &trainer = trainers[index];
    isSound = isSound && trainer.earliestStep <= last.step;
    if (cluster.isAsynchronous())
      leads_.noteReached(index, trainer.position.step);
    if (ending.culprit < 0 && !trainer.failure.empty())
      ending = {.culprit = index, .failure = trainer.failure};
  }

  control_.broadcast(control::kHalt, last.step);
  control_.replies(control::kHalt);
  const WaitCheck none;
  saver_.finish();
  const bool hasFailed = ending.culprit >= 0;
  // A checkpoint of nothing would only make the next try need --resume.
  if (!isSound || (hasFailed && last.step == 0))
    return ending;
  // The error may be a sign of weights gone astray, which must not push out better ones.
  commit(last, std::move(account), /*prunes=*/!hasFailed);
  saver_.finish();
  ending.savedStep = last.step;
  return ending;
}

void Checkpointer::markLastAsBest() {
  if (!start_.outDir.empty())
    start_.keepAlive->during([&] {
      amendCheckpoint(start_.outDir, savedStep_, {{kBestStep, static_cast<double>(savedStep_)}});
    });
}

void Checkpointer::restore(int64_t step) {
  if (start_.outDir.empty() || hasCheckpointOf(step))
    best_.restoreEverywhere(step);
  else
    warn(start_.outDir, fmt::format("the best weights, of step {}, are no longer here, so the test "
                                    "scores the last ones",
                                    step));
}

void Checkpointer::follow(std::string_view edge) {
  const std::array orders{edge, control::kSaveTrainer.edge, control::kCopyWeights.edge,
                          control::kRestoreWeights.edge};
  const auto isOrder = [&](Peer, std::string_view arrived) {
    return llvm::is_contained(orders, arrived);
  };
  Channel &channel = process_.state().channel;
  for (std::string_view order;
       (order = channel.next(kChief, Senders::OnlyAwaited, isOrder).edge) != edge;) {
    const WaitCheck none;
    if (order == control::kSaveTrainer.edge)
      saver_.saveAsTrainer(setup_, control_.receive(control::kSaveTrainer), own_);
    else if (order == control::kCopyWeights.edge)
      best_.copyAsAsked();
    else
      best_.restoreAsAsked();
  }
}

} // namespace shardc::runtime
