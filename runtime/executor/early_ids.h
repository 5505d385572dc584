#pragma once

#include "runtime/executor/executor.h"

namespace shardc::runtime {

/// The part of a program that finds a batch's distinct ids from its inputs alone.
struct IdProgram {
  /// Empty if the program has no such part.
  static std::optional<IdProgram> of(const ir::Program &whole);

  /// Its outputs are the results of each `distinct_ids` in turn.
  ir::Program program;
  /// For each of its inputs, the index among those of the whole.
  std::vector<size_t> inputs;
  /// The first output of each `distinct_ids`, by its `count`.
  llvm::StringMap<size_t> firstOutputs;
};

/// Runs an IdProgram on any thread, so that a step finds its ids de-duplicated.
class EarlyIds {
public:
  /// `ids` comes from the plan of `role`, and must outlive this object. `cpu` has one thread.
  EarlyIds(const IdProgram &ids, const RoleState &role, std::unique_ptr<Device> cpu);

  /// Takes the inputs of the whole program. A bad id is left for that program to report.
  void run(llvm::ArrayRef<const void *> inputs, int64_t rows);
  /// Fills in the op's results, if the last run has made them.
  bool give(const ir::Op &op, Workspace &workspace) const;

private:
  const IdProgram &ids_;
  /// Apart from the role's, which its own thread writes.
  RoleState state_;
  std::unique_ptr<Device> cpu_;
  Executor executor_;
  std::vector<const void *> inputs_;
  bool hasResults_ = false;
};

} // namespace shardc::runtime
