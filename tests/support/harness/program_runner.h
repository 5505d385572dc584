#pragma once

#include "runtime/roles/role_process.h"

#include <memory>

namespace shardc::test {

/// Without its `fuse_tiles` marks, a program runs those ops with their own kernels.
enum class Tiles : uint8_t { Kept, Dropped };

/// Splits the module into roles, and plans its memory; model.forward counts as predict.
ir::Module planOfProgram(ir::Module module);

/// Runs one program of a module in this thread, on inputs that the test supplies.
class ProgramRunner {
public:
  /// Runs the module's last program, as `planOfProgram` compiles it.
  explicit ProgramRunner(ir::Module module, int threads = 1, Tiles tiles = Tiles::Kept);

  const ir::Module &plan() const { return plan_; }
  const ir::Program &program() const { return executor_->program(); }
  runtime::Device &device() { return *device_; }
  runtime::RoleState &state() { return process_->state(); }

  /// `inputs` are in the order of `program().inputs`.
  void run(llvm::ArrayRef<const void *> inputs = {}, int64_t rows = 0);
  template <typename T = float> std::vector<T> output(std::string_view name = "out") {
    std::vector<T> values;
    executor_->fetch(name, values);
    return values;
  }

private:
  ir::Module plan_, lowered_;
  std::unique_ptr<runtime::Channel> channel_;
  std::unique_ptr<runtime::Device> device_;
  std::unique_ptr<runtime::RoleProcess> process_;
  runtime::Executor *executor_;
};

} // namespace shardc::test
