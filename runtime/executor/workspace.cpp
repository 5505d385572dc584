#include "runtime/executor/workspace.h"

#include "runtime/executor/device.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace shardc::runtime {

static int64_t padded(int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
  return static_cast<int64_t>(llvm::alignTo(bytes, kCacheLine));
}

Workspace::Workspace(const ir::Program &program, Device &device, const Workspace *twin)
    : program_(program), device_(device) {
  int64_t total = 0;
  for (const int64_t bytes : program.buffers)
    total += padded(bytes);
  arena_ = device.allocate(total);
  std::byte *next = arena_.get();
  for (const int64_t bytes : program.buffers) {
    buffers_.push_back({.data = next, .capacity = bytes});
    next += padded(bytes);
  }

  for (const ir::Value &value : program.values) {
    Slot &slot = slots_.emplace_back();
    slot.tensor = {.dtype = value.type.dtype, .shape = Sizes(value.type.shape.size())};
    for (const ir::Dim &dim : value.type.shape) {
      const int symbol = symbols_.try_emplace(dim.symbol, symbols_.size()).first->second;
      slot.extents.push_back({.factor = dim.factor, .symbol = symbol});
    }
  }
  sharedSizes_ =
      twin ? twin->sharedSizes_ : std::make_shared<std::vector<int64_t>>(symbols_.size());
  sizes_ = *sharedSizes_;
  sizes_[kOne] = 1;
  lengths_.resize(symbols_.size());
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
  auto &[tensor, extents] = slots_[value];
  for (size_t axis = 0; axis < extents.size(); ++axis)
    tensor.shape[axis] = extents[axis].factor * sizes_[extents[axis].symbol];

  const ir::Value &planned = program_.values[value];
  if (planned.buffer == ir::kNoBuffer)
    return;
  const int64_t idCount = planned.type.isRowSparse() ? tensor.rows() : 0;
  const int64_t bytes = bytesOf(planned.type.kind, tensor.dtype, idCount, tensor.elements());
  Buffer &buffer = buffers_[planned.buffer];
  // Nothing is copied: a buffer holds no live value when the next one is prepared.
  if (bytes > buffer.capacity) {
    buffer.capacity = bytes + bytes / 2;
    buffer.overflow = device_.allocate(buffer.capacity);
    buffer.data = buffer.overflow.get();
  }
  tensor.rowIds = reinterpret_cast<int64_t *>(buffer.data);
  tensor.data = tensor.rowIds + idCount;
}

} // namespace shardc::runtime
