#pragma once

#include "runtime/roles/best_weights.h"
#include "runtime/roles/ending.h"
#include "runtime/roles/leads.h"
#include "runtime/roles/save_policy.h"
#include "runtime/roles/saving.h"

namespace shardc::runtime {

/// A trainer's part in keeping a run's weights. Trainer 0 decides what is kept, while the others
/// are in `follow`.
class Checkpointer {
public:
  /// What trainer 0 has to record beside the weights.
  struct Account {
    NamedNumbers numbers;
    /// The step of the best validation, or 0.
    int64_t bestStep = 0;
    /// Whether to record the account even if the weights of this step are saved already.
    bool isNews = false;
  };

  /// `own` is where this trainer is, at any time.
  Checkpointer(const TrainingSetup &setup, const Start &start, RoleProcess &process,
               const TrainingPosition &own);

  const SavePolicy &policy() const { return policy_; }
  const Leads &leads() const { return leads_; }
  bool isDue(int64_t step) const;

  /// In a run with no folder, it copies the weights if they are the best and a test is to come.
  void save(const TrainingPosition &position, Account account);
  /// Throws if a checkpoint has failed in the background.
  bool isWriting() { return saver_.isWriting(); }
  /// Call it before the channel closes.
  void finish() { saver_.finish(); }
  void salvage(const Error &error) { saver_.salvage(error); }
  /// Once every trainer has stopped: saves the last step that all have finished, if they can. No
  /// checkpoint is being written afterwards.
  Ending saveLast(llvm::ArrayRef<Standing> trainers, Account account);
  /// Makes the last checkpoint the best.
  void markLastAsBest();
  /// Takes every role back to that step's weights, for good.
  void restore(int64_t step);

  /// Does what trainer 0 asks for, until a message comes on `edge`. That message is not taken.
  void follow(std::string_view edge);

private:
  void commit(const TrainingPosition &position, Account account, bool prunes);
  bool hasCheckpointOf(int64_t step) const;

  const TrainingSetup &setup_;
  const Start &start_;
  RoleProcess &process_;
  const TrainingPosition &own_;
  Control control_ = controlOf(process_.state());
  SavePolicy policy_;
  Leads leads_;
  BestWeights best_;
  int64_t savedStep_;
  Saver saver_{process_, start_};
};

} // namespace shardc::runtime
