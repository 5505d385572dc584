#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/executor/early_run.h"
#include "runtime/roles/catalog.h"
#include "runtime/roles/control.h"

#include <map>
#include <string>

namespace shardc::runtime {

/// Rows on which a scoring gave no finite loss.
class UnscorableRows : public Error {
public:
  explicit UnscorableRows(const Error &error) : Error(error) {}
};

inline Control controlOf(const RoleState &state) {
  return {state.channel, state.self, state.plan.cluster};
}

/// One role's state and programs. Making it runs the startup program.
class RoleProcess {
public:
  /// Of `input`, the workers and the scratch folder count.
  RoleProcess(RoleState state, Device &device, InputOptions input = {});
  RoleProcess(const RoleProcess &) = delete;
  RoleProcess &operator=(const RoleProcess &) = delete;
  /// A collective's work may still point into the executors' memory.
  ~RoleProcess() { state_.comm.collective.reset(); }

  RoleState &state() { return state_; }
  /// Of the training files.
  FileMarks &fileMarks() { return fileMarks_; }
  Device &device() { return device_; }
  /// A plan that ranks or samples candidates needs this before it reads a batch.
  void useCatalog(Catalog catalog) { catalog_.emplace(std::move(catalog)); }
  Catalog &catalog() { return *catalog_; }
  Executor &executor(const std::string &phase);
  /// How to read the batches of a program.
  InputOptions inputFor(const std::string &phase);
  void dropExecutors() { executors_.clear(); }

  /// Runs a program on the reader's current batch. Errors ask the reader for places until the next.
  void run(Executor &executor, const BatchReader &reader, const Batch &batch);
  /// The loss of the executor's last run, summed over this trainer's examples. Throws unless it is
  /// finite.
  double fetchLoss(Executor &executor, std::string_view name = ir::output::kLoss);

  /// A device that runs ahead queues an update before the other trainers' gradients have come, so
  /// it cannot give up a run that one of them never finishes.
  bool mustFinishRuns(const Executor &executor) const;
  /// Whether all roles can still go back to before a `run` that has thrown, if one has.
  bool isSoundAfterError() const;
  /// The first step whose checkpoint may take this trainer's weights, as they are now.
  int64_t earliestSavableStep(const Executor &step) const;

private:
  void meetOtherTrainers();

  RoleState state_;
  Device &device_;
  InputOptions input_;
  FileMarks fileMarks_;
  std::optional<Catalog> catalog_;
  std::map<std::string, std::optional<EarlyProgram>> earlyPrograms_;
  std::map<std::string, Executor> executors_;
  std::vector<float> loss_;
  /// Set from the start of a `run` until it returns.
  const Executor *unfinished_ = nullptr;
};

/// Both throw if the plan lacks what is asked for, as a plan that was edited by hand may.
const ir::Program &programOf(const ir::Module &plan, ir::Role role, const std::string &phase,
                             int rank = 0);
const ir::Job &jobOf(const ir::Module &plan);

} // namespace shardc::runtime
