#pragma once

#include "runtime/executor/device.h"

#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Runs one program of a verified plan, again and again. Once warm, it allocates nothing.
class Executor {
public:
  /// The role's startup program must have run, unless this is it.
  Executor(const ir::Program &program, RoleState &state, Device &device);

  /// `inputs` are in host memory, in the program's order, with `rows` examples each. A ragged one
  /// is as long as its lengths add up to.
  void run(llvm::ArrayRef<const void *> inputs = {}, int64_t rows = 0);

  /// Copies an output of the last run into `values`, whose type must be the output's.
  template <typename T> void fetch(std::string_view name, std::vector<T> &values) {
    const Tensor &tensor = output(name, sizeof(T));
    values.resize(tensor.elements());
    device_.download(values.data(), tensor.data, tensor.bytes());
  }

  const ir::Program &program() const { return program_; }
  /// "trainer 2, step 418", counting from 1.
  std::string place() const;

private:
  struct Instruction {
    ir::OpView op;
    Kernel kernel;
    /// The results whose size is known before the op runs.
    ir::Values sized;
  };

  const Tensor &output(std::string_view name, size_t elementSize) const;

  const ir::Program &program_;
  RoleState &state_;
  Device &device_;
  Workspace workspace_;
  std::vector<Instruction> instructions_;
};

} // namespace shardc::runtime
