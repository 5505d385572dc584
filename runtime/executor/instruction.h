#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// "trainer 2, step 418", counting from 1.
std::string placeOfRun(const ir::Program &program, const KernelState &state);

/// An op with its kernel.
class Instruction {
public:
  /// Throws if the kernel is empty.
  Instruction(const ir::OpView &op, Kernel kernel);

  const ir::OpView &op() const { return op_; }
  /// The op after this one and after those that it fuses.
  const ir::Op *end() const { return end_; }
  /// Prepares the results and calls the kernel. An error that has no place gets the op's.
  void run(Workspace &workspace, const KernelState &state);

private:
  ir::OpView op_;
  const ir::Op *end_;
  Kernel kernel_;
  /// The results whose size is known before the op runs.
  ir::Values sized_;
};

} // namespace shardc::runtime
