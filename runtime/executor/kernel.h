#pragma once

#include "ir/core/op_def.h"
#include "ir/core/op_table.h"
#include "runtime/executor/role_state.h"
#include "runtime/executor/workspace.h"

#include <llvm/ADT/FunctionExtras.h>

#include <string_view>

namespace shardc::runtime {

class Device;

/// One run of one op. Its results have their shapes and memory, unless the op binds their size.
class Call {
public:
  Call(const ir::OpView &op, Workspace &workspace, const KernelState &state)
      : op_(op), workspace_(workspace), state_(state) {}

  const ir::OpView &op() const { return op_; }
  size_t operandCount() const { return op_.operandCount(); }
  const Tensor &operand(size_t index) const { return workspace_[op_.op.operands[index]]; }
  Tensor &result(size_t index = 0) const { return workspace_[op_.op.results[index]]; }
  /// For an op that binds a size. Shrinking a dense result keeps its contents.
  Tensor &resizeResult(size_t index, int64_t rows) const {
    return workspace_.bindRows(op_.op.results[index], rows);
  }
  /// For a size that none of the op's results has.
  void bindSize(std::string_view symbol, int64_t size) const { workspace_.bind(symbol, size); }

  /// For a fusion, whose values are those of the ops that follow its mark.
  Workspace &workspace() const { return workspace_; }
  /// Whether the op has already run on earlier tiles of this batch.
  bool continuesBatch() const { return workspace_.firstExample() > 0; }

  /// Ends this run of the program after this op.
  void skipRest() const { workspace_.isCutShort = true; }

  /// "FILE:LINE" of the example to which this element of an operand belongs, or else empty.
  std::string placeOf(size_t operandIndex, int64_t element) const;

private:
  const ir::OpView &op_;
  Workspace &workspace_;
  const KernelState &state_;
};

/// Only programs that train may add rows to a table.
inline RowAccess rowAccessOf(const ir::Program &program) {
  return program.infers() ? RowAccess::Peek : RowAccess::Train;
}

/// The shard that a `read` gives whole.
Shard &denseShardOf(const ir::OpView &read, const KernelState &state);

/// A kernel is made once for each op, so that it reads attributes and sizes its scratch memory only
/// once.
using Kernel = llvm::unique_function<void(const Call &)>;

template <typename Site> using KernelTable = ir::OpTable<Kernel (*)(const Site &)>;

/// What a kernel is made from. `state` outlives the kernel.
struct KernelSite {
  const ir::OpView &op;
  const CommKernelState &state;
  Device &device;
};

} // namespace shardc::runtime
