#pragma once

#include "runtime/executor/executor.h"

#include <unordered_map>

namespace shardc::runtime {

/// The host's part of a program that needs the batch alone: its distinct ids or its keys, and what
/// a GPU takes of it.
struct EarlyProgram {
  /// `whole` is one of the programs of `lowered`, and must outlive the result. Empty if it has no
  /// such part.
  static std::optional<EarlyProgram> of(const ir::Module &lowered, const ir::Program &whole);

  /// Chooses its own inputs from those of the whole.
  void chooseInputs(llvm::ArrayRef<const void *> all, std::vector<const void *> &own) const;

  ir::Program program;
  const ir::Program *whole = nullptr;
  /// For each of its inputs, the index among those of the whole.
  std::vector<size_t> inputs;
  /// For a value of the whole, the index of the output that stands for it.
  std::unordered_map<ir::ValueId, size_t> outputs;
  /// The first outputs are those that a GPU takes as they are. These are their number, and their
  /// bytes in a batch of the expected size.
  size_t uploads = 0, uploadBytes = 0;
};

/// Runs an EarlyProgram on any thread, so that a step finds its ids prepared and its batch in
/// pinned memory. Only `run` is for that thread, and all else for the thread of `device`.
class EarlyRun {
public:
  /// `early` comes from the lowered plan of `role`. It and `device`, which runs the whole program,
  /// must outlive this object. `cpu` has one thread.
  EarlyRun(const EarlyProgram &early, const RoleState &role, std::unique_ptr<Device> cpu,
           Device &device);

  /// Takes the inputs of the whole program. A bad id is left for that program to report.
  void run(llvm::ArrayRef<const void *> inputs, int64_t rows);
  /// Runs the rest of a program on the same inputs, or all of it if it is another.
  void finish(Executor &executor, llvm::ArrayRef<const void *> inputs, int64_t rows);

private:
  void pin();
  bool give(const ir::Op &op, Workspace &workspace) const;

  const EarlyProgram &early_;
  /// Apart from the role's, which its own thread writes.
  RoleState state_;
  std::unique_ptr<Device> cpu_;
  Device &device_;
  Executor executor_;
  std::vector<const void *> inputs_;
  /// Of the last run.
  std::vector<Tensor> outputs_;
  bool hasOutputs_ = false;
  PinnedBatch pinned_;
  /// A batch that needs more than the capacity is not pinned, and its step copies it.
  size_t neededBytes_ = 0;
};

} // namespace shardc::runtime
