#include "runtime/kernels/cuda/values.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"

#include <numeric>
#include <utility>

namespace shardc::runtime::cuda {

ir::ValueId viewedBy(const ir::Op &op) { return op.operands[op.is("row_sparse") ? 1 : 0]; }

Values::Values(const ir::Program &program, Workspace &host, Device &gpu, Queue &queue)
    : program_(program), host_(host), gpu_(program, gpu, &host), queue_(queue),
      makers_(ir::definingOps(program)), ownerOf_(program.values.size()),
      owners_(program.values.size()) {
  std::iota(ownerOf_.begin(), ownerOf_.end(), 0);
  for (const ir::Op &op : program.ops) {
    if (op.def->storage == ir::Storage::View)
      ownerOf_[op.results.front()] = ownerOf_[viewedBy(op)];
    else
      for (const ir::ValueId operand : op.operands)
        ++owners_[ownerOf_[operand]].readers;
  }
  for (const ir::Output &output : program.outputs)
    ++owners_[ownerOf_[output.value]].readers;
}

void Values::beginRun() {
  for (Owner &owner : owners_)
    owner = {.readers = owner.readers};
}

const Tensor &Values::onGpu(ir::ValueId value) {
  const ir::ValueId owner = ownerOf_[value];
  if (!std::exchange(owners_[owner].isOnGpu, true))
    gpu_[owner].data =
        queue_.stageCopy<std::byte>({static_cast<const std::byte *>(host_[owner].data),
                                     static_cast<size_t>(host_[owner].bytes())});
  Tensor &tensor = gpu_[value];
  tensor.shape = host_[value].shape;
  tensor.rowIds = host_[value].rowIds;
  tensor.data = gpu_[owner].data;
  return tensor;
}

bool Values::startDownload(ir::ValueId value) {
  const ir::ValueId owner = ownerOf_[value];
  if (std::exchange(owners_[owner].isOnHost, true))
    return false;
  queue_.startDownload(host_[owner].data, gpu_[owner].data, host_[owner].bytes());
  return true;
}

const Tensor &Values::onHost(ir::ValueId value) {
  // Wherever the value is, so that the mistake shows with any model.
  queue_.checkMayWait();
  if (startDownload(value))
    queue_.finishDownloads();
  return host_[value];
}

void Values::makeOnGpu(ir::ValueId value) {
  gpu_.prepare(value);
  Tensor &tensor = gpu_[value];
  // With no ids before them, the elements stay in one place from run to run.
  if (program_.typeOf(value).isRowSparse())
    tensor.data = std::exchange(tensor.rowIds, host_[value].rowIds);
  placeOnGpu(value, tensor.data, /*isAlsoOnHost=*/false);
}

void Values::adoptFromGpu(ir::ValueId value) {
  host_.prepare(value);
  placeOnGpu(value, gpu_[value].data, /*isAlsoOnHost=*/false);
}

void Values::placeOnGpu(ir::ValueId value, void *data, bool isAlsoOnHost) {
  gpu_[ownerOf_[value]].data = data;
  owners_[ownerOf_[value]].isOnGpu = true;
  owners_[ownerOf_[value]].isOnHost = isAlsoOnHost;
}

} // namespace shardc::runtime::cuda
