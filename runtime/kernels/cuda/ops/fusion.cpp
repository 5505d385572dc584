#include "runtime/kernels/cuda/ops/fusion.h"

#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

/// The last command, if it is the product that made this operand and the op overwrites that.
static Product *productOverwritten(const GpuCall &call, size_t operand) {
  std::vector<Command> &held = call.queue.held();
  Product *product = held.empty() ? nullptr : std::get_if<Product>(&held.back());
  if (product == nullptr || product->out != call.operand(operand).data ||
      product->out != call.result().data)
    return nullptr;
  // Vectors and batches have kernels of their own in cuBLAS, which an epilogue would rule out.
  const MatmulShape &shape = product->shape;
  const bool isPlain = shape.batches == 1 && std::min({shape.rows, shape.columns, shape.depth}) > 1;
  return isPlain ? product : nullptr;
}

bool fuseBias(const GpuCall &add) {
  const size_t sum = productOverwritten(add, 0) != nullptr ? 0 : 1;
  Product *product = productOverwritten(add, sum);
  const Tensor &row = add.operand(1 - sum);
  if (product == nullptr || product->bias != nullptr || row.elements() != product->shape.columns ||
      row.shape.back() != product->shape.columns)
    return false;
  product->bias = row.f32();
  return true;
}

/// What the command writes, if it only gathers rows.
static const float *gatheredInto(const Command &command) {
  if (const auto *pool = std::get_if<Pool>(&command))
    return pool->out;
  const auto *move = std::get_if<MoveRows>(&command);
  return move != nullptr && move->writesTable == 0 ? move->list : nullptr;
}

bool fuseGather(const GpuCall &call, Pool pool) {
  std::vector<Command> &held = call.queue.held();
  // The gather moves down past others, such as those of the same `lookup`.
  const auto found = std::ranges::find_if(held.rbegin(), held.rend(), [&](const Command &command) {
    return gatheredInto(command) == nullptr || gatheredInto(command) == pool.values;
  });
  const auto *gather = found == held.rend() ? nullptr : std::get_if<MoveRows>(&*found);
  if (gather == nullptr || gatheredInto(*found) != pool.values || !call.isOnlyReaderOf(0) ||
      gather->width != pool.lists.width || gather->stride != gather->width)
    return false;
  // The memory plan may have given the gather's table to another value since.
  const auto overwritesTable = [&](const Command &later) {
    return gatheredInto(later) == gather->table;
  };
  if (pool.out == gather->table || std::any_of(held.rbegin(), found, overwritesTable))
    return false;
  pool.values = gather->table;
  pool.rows = gather->rows;
  held.erase(std::next(found).base());
  held.emplace_back(pool);
  return true;
}

// The update moves up to the sum, since the memory of the sum's terms may be reused after it.
bool fuseSegmentSum(const GpuCall &call, size_t gradient, UpdateRows update) {
  const ir::Op *maker = call.makerOf(gradient);
  if (maker == nullptr || !maker->is("lookup_grad") || !call.isOnlyReaderOf(gradient) ||
      !call.isOnHost(ir::kUpdateGradientScale))
    return false;
  for (Command &command : llvm::reverse(call.queue.held())) {
    if (const auto *move = std::get_if<MoveRows>(&command); move && move->table == update.table)
      return false;
    if (const auto *pool = std::get_if<Pool>(&command); pool && pool->values == update.table)
      return false;
    if (const auto *sum = std::get_if<SumSegments>(&command);
        sum != nullptr && sum->out == call.operand(gradient).data) {
      update.gradient = sum->segments;
      command = update;
      return true;
    }
  }
  return false;
}

} // namespace shardc::runtime::cuda
