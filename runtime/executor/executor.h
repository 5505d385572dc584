#pragma once

#include "runtime/executor/device.h"
#include "runtime/executor/instruction.h"

#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Runs one program of a verified plan, again and again. A warm executor allocates nothing.
class Executor {
public:
  /// `program` is one of `state.lowered`. The startup program must run before any other is made.
  Executor(const ir::Program &program, RoleState &state, Device &device);
  Executor(const Executor &) = delete;
  Executor &operator=(const Executor &) = delete;
  ~Executor() { device_.cancelDownloads(); }

  /// What another thread has done for a run.
  struct HeadStart {
    /// Unless it is empty: fills in an op's results and gives true, or leaves the op to its kernel.
    llvm::function_ref<bool(const ir::Op &, Workspace &)> give;
    PinnedBatch *pinned = nullptr;
  };

  /// `inputs` are in host memory, in the program's order, with `rows` examples each. A ragged input
  /// is as long as its lengths add up to.
  void run(llvm::ArrayRef<const void *> inputs = {}, int64_t rows = 0);
  /// The same, but reads the inputs where they lie, so they must last until the outputs are
  /// fetched.
  void runInPlace(llvm::ArrayRef<const void *> inputs, int64_t rows, const HeadStart &headStart);

  /// Copies an output of the last run into `values`, whose type must be the output's.
  template <typename T> void fetch(std::string_view name, std::vector<T> &values) {
    startFetch(name, values);
    finishFetches();
  }
  /// `fetch` without the wait. The program may run again, but leave `values` alone until
  /// `finishFetches`.
  template <typename T> void startFetch(std::string_view name, std::vector<T> &values) {
    const ir::ValueId value = output(name, sizeof(T));
    values.resize(workspace_[value].elements());
    startCopy(value, values.data());
  }
  void finishFetches();
  /// Whether `run` returns before the device has done the work.
  bool runsAhead() const { return device_.kind() != ir::DeviceKind::Cpu; }

  /// Of an output that the last run has left in host memory.
  const Tensor &tensorOf(ir::ValueId value) const { return workspace_[value]; }
  const ir::Program &program() const { return program_; }
  /// The program's ops up to the one at which the last run ended or threw.
  llvm::ArrayRef<ir::Op> opsBegun() const { return {program_.ops.data(), endOfBegun_}; }
  std::string place() const { return placeOfRun(program_, state_); }

private:
  void bindInputs(llvm::ArrayRef<const void *> inputs, int64_t rows);
  void runOps(const HeadStart &headStart);
  ir::ValueId output(std::string_view name, size_t elementSize) const;
  void startCopy(ir::ValueId value, void *host);
  /// Runs `work`, and gives this program's place to an error that has none.
  void withPlace(llvm::function_ref<void()> work) const;

  const ir::Program &program_;
  CommKernelState state_;
  Trace *trace_;
  Device &device_;
  Workspace workspace_;
  std::vector<Instruction> instructions_;
  const ir::Op *endOfBegun_ = program_.ops.data();
};

} // namespace shardc::runtime
