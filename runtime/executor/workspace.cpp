#include "runtime/executor/workspace.h"

#include "ir/core/devices.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace shardc::runtime {

static int64_t padded(int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  return static_cast<int64_t>(llvm::alignTo(bytes, kCacheLine));
}

Workspace::Workspace(const ir::Program &program, Allocator allocateOnDevice)
    : program_(program), allocateOnDevice_(std::move(allocateOnDevice)),
      buffers_(program.buffers.size()) {
  const std::vector<ir::DeviceKind> memories = ir::memoriesOf(program);
  std::vector memoryOfBuffers(program.buffers.size(), ir::DeviceKind::Cpu);
  for (const auto [value, memory] : llvm::zip(program.values, memories)) {
    Slot &slot = slots_.emplace_back();
    slot.tensor = {.dtype = value.type.dtype, .shape = Sizes(value.type.shape.size())};
    slot.memory = memory;
    for (const ir::Dim &dim : value.type.shape) {
      const int symbol = symbols_.try_emplace(dim.symbol, symbols_.size()).first->second;
      slot.extents.push_back({.factor = dim.factor, .symbol = symbol});
    }
    if (value.buffer != ir::kNoBuffer)
      memoryOfBuffers[value.buffer] = memory;
  }
  for (const ir::DeviceKind memory : {ir::DeviceKind::Cpu, ir::DeviceKind::Cuda})
    if (llvm::is_contained(memoryOfBuffers, memory))
      layOutArena(memory, memoryOfBuffers);
  sizes_.resize(symbols_.size());
  sizes_[kOne] = 1;
  lengths_.resize(symbols_.size());
}

Allocation Workspace::allocate(ir::DeviceKind memory, int64_t bytes) const {
  return memory == ir::DeviceKind::Cpu ? allocateHost(bytes) : allocateOnDevice_(bytes);
}

void Workspace::layOutArena(ir::DeviceKind memory, llvm::ArrayRef<ir::DeviceKind> memoryOfBuffers) {
  int64_t total = 0;
  for (const auto [bytes, own] : llvm::zip(program_.buffers, memoryOfBuffers))
    total += own == memory ? padded(bytes) : 0;
  std::byte *next = arenas_.emplace_back(allocate(memory, total)).get();
  for (const auto [buffer, bytes, own] : llvm::zip(buffers_, program_.buffers, memoryOfBuffers))
    if (own == memory) {
      buffer = {.data = next, .capacity = bytes};
      next += padded(bytes);
    }
}

void Workspace::bind(std::string_view symbol, int64_t size) {
  if (const auto found = symbols_.find(symbol); found != symbols_.end())
    sizes_[found->second] = size;
}

void Workspace::bindLists(ir::ValueId input, const int64_t *lengths) {
  const int symbol = slots_[input].extents.front().symbol;
  lengths_[symbol] = lengths;
  sizes_[symbol] = std::accumulate(lengths, lengths + sizes_[kBatch], int64_t{0});
}

void Workspace::adopt(ir::ValueId value, const Tensor &tensor) {
  slots_[value].tensor = tensor;
  for (const auto [extent, size] : llvm::zip(slots_[value].extents, tensor.shape))
    if (extent.symbol != kOne)
      sizes_[extent.symbol] = size / extent.factor;
}

std::optional<int64_t> Workspace::exampleAt(ir::ValueId value, size_t axis,
                                            int64_t position) const {
  const auto [factor, symbol] = slots_[value].extents[axis];
  int64_t item = position / factor;
  if (symbol == kBatch)
    return firstExample_ + item;
  if (const int64_t *lengths = lengths_[symbol])
    for (int64_t example = 0; example < sizes_[kBatch]; ++example)
      if (item -= lengths[example]; item < 0)
        return firstExample_ + example;
  return std::nullopt;
}

Tensor &Workspace::bindRows(ir::ValueId value, int64_t rows) {
  sizes_[slots_[value].extents.front().symbol] = rows;
  prepare(value);
  return slots_[value].tensor;
}

void Workspace::prepare(ir::ValueId value) {
  auto &[tensor, extents, memory, rowIds] = slots_[value];
  for (size_t axis = 0; axis < extents.size(); ++axis)
    tensor.shape[axis] = extents[axis].factor * sizes_[extents[axis].symbol];

  const ir::Value &planned = program_.values[value];
  const bool keepsIdsApart = memory != ir::DeviceKind::Cpu && planned.type.isRowSparse();
  if (keepsIdsApart) {
    rowIds.resize(tensor.rows());
    tensor.rowIds = rowIds.data();
  }
  if (planned.buffer == ir::kNoBuffer)
    return;
  const int64_t idCount = planned.type.isRowSparse() && !keepsIdsApart ? tensor.rows() : 0;
  const int64_t bytes = bytesOf(planned.type.kind, tensor.dtype, idCount, tensor.elements());
  Buffer &buffer = buffers_[planned.buffer];
  // Nothing is copied: a buffer holds no live value when the next one is prepared.
  if (bytes > buffer.capacity) {
    buffer.capacity = bytes + bytes / 2;
    buffer.overflow = allocate(memory, buffer.capacity);
    buffer.data = buffer.overflow.get();
  }
  auto *start = reinterpret_cast<int64_t *>(buffer.data);
  tensor.data = start + idCount;
  if (!keepsIdsApart)
    tensor.rowIds = start;
}

} // namespace shardc::runtime
