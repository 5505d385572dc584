#pragma once

#include "runtime/executor/workspace.h"
#include "runtime/kernels/cuda/queue.h"

#include <vector>

namespace shardc::runtime::cuda {

/// The operand whose memory the result of an op with Storage::View shares.
ir::ValueId viewedBy(const ir::Op &op);

/// Where each value of a program is during a run. Shapes, and the ids of row-sparse values, are
/// always in the host's workspace. Elements cross over when the other side first needs them.
class Values {
public:
  Values(const ir::Program &program, Workspace &host, Device &gpu, Queue &queue);

  Workspace &gpuWorkspace() { return gpu_; }

  /// Every value counts as made on the host until it is made on the GPU.
  void beginRun();
  bool isOnHost(ir::ValueId value) const { return owners_[ownerOf_[value]].isOnHost; }
  /// Whether just one op, and no output, reads its elements.
  bool hasOneReader(ir::ValueId value) const { return owners_[ownerOf_[value]].readers == 1; }
  const ir::Op *makerOf(ir::ValueId value) const { return makers_[ownerOf_[value]]; }

  const Tensor &onGpu(ir::ValueId value);
  /// It is in the host's workspace after the queue's next `finishDownloads`. False if it is
  /// already.
  bool startDownload(ir::ValueId value);
  const Tensor &onHost(ir::ValueId value);

  /// Gives a result its place in the GPU's arena.
  void makeOnGpu(ir::ValueId value);
  /// For a result that an op has sized in the GPU's workspace.
  void adoptFromGpu(ir::ValueId value);
  /// For a result that lies outside the arena.
  void placeOnGpu(ir::ValueId value, void *data, bool isAlsoOnHost);

private:
  /// A value with memory of its own, which its views share.
  struct Owner {
    int readers = 0;
    bool isOnHost = true, isOnGpu = false;
  };

  const ir::Program &program_;
  Workspace &host_;
  Workspace gpu_;
  Queue &queue_;
  std::vector<const ir::Op *> makers_;
  ir::Values ownerOf_;
  std::vector<Owner> owners_;
};

} // namespace shardc::runtime::cuda
