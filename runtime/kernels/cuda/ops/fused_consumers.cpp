#include "runtime/kernels/cuda/ops/fused_consumers.h"

namespace shardc::runtime::cuda {

bool fuseBias(const GpuCall &add) {
  const size_t sum = add.producerOf(0) != nullptr ? 0 : 1;
  const Command *producer = add.producerOf(sum);
  if (producer == nullptr)
    return false;
  // An empty batch has no matmul, and for one row an epilogue would rule out cuBLAS's vector
  // kernel.
  const auto *matmul = std::get_if<Matmul>(producer);
  if (matmul == nullptr || matmul->shape.rows == 1) {
    add.queue.add(*producer);
    return false;
  }
  Matmul withBias = *matmul;
  withBias.bias = add.operand(1 - sum).f32();
  withBias.out = add.result().f32();
  add.queue.add(withBias);
  return true;
}

bool fuseGather(const GpuCall &call, Pool pool) {
  const Command *producer = call.producerOf(0);
  if (producer == nullptr)
    return false;
  const auto &gather = std::get<MoveRows>(*producer);
  pool.values = gather.table;
  pool.stride = gather.stride;
  pool.choice = gather.choice;
  call.queue.add(pool);
  return true;
}

} // namespace shardc::runtime::cuda
