#pragma once

#include "ir/core/program.h"
#include "runtime/executor/tensor.h"
#include "runtime/params/host_memory.h"

#include <llvm/ADT/StringMap.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace shardc::runtime {

/// A program's values, laid out in each memory's arena as plan-memory said, and its symbols' sizes.
class Workspace {
public:
  using Allocator = std::function<Allocation(size_t bytes)>;

  /// `allocateOnDevice` is needed only if some values are not on the host.
  explicit Workspace(const ir::Program &program, Allocator allocateOnDevice = {});

  Tensor &operator[](ir::ValueId value) { return slots_[value].tensor; }
  const Tensor &operator[](ir::ValueId value) const { return slots_[value].tensor; }
  bool isOnHost(ir::ValueId value) const { return slots_[value].memory == ir::DeviceKind::Cpu; }

  /// A tile holds the examples from `first` on.
  void bindBatch(int64_t rows, int64_t first = 0) {
    sizes_[kBatch] = rows;
    firstExample_ = first;
  }
  int64_t batchRows() const { return sizes_[kBatch]; }
  int64_t firstExample() const { return firstExample_; }
  /// Does nothing if no value has the symbol.
  void bind(std::string_view symbol, int64_t size);
  /// Binds the symbol of the value's first dimension, and prepares the value.
  Tensor &bindRows(ir::ValueId value, int64_t rows);
  /// Binds the symbol of a ragged input. `lengths` are in host memory, and outlive the run.
  void bindLists(ir::ValueId input, const int64_t *lengths);
  /// The lengths that the symbol of the value's first dimension was bound to.
  const int64_t *lengthsOf(ir::ValueId value) const {
    return lengths_[slots_[value].extents.front().symbol];
  }
  /// Makes a value stand for another workspace's until it is next prepared, and binds its symbols
  /// to match.
  void adopt(ir::ValueId value, const Tensor &tensor);
  /// The example that a position on this axis belongs to; empty if the axis follows no example.
  std::optional<int64_t> exampleAt(ir::ValueId value, size_t axis, int64_t position) const;
  /// Gives the value its shape and, if it lives in the arena, its memory.
  void prepare(ir::ValueId value);

  /// Set by an op to skip the rest of this run.
  bool isCutShort = false;

private:
  static constexpr int kOne = 0, kBatch = 1;

  struct Extent {
    int64_t factor;
    int symbol;
  };
  struct Slot {
    Tensor tensor;
    std::vector<Extent> extents;
    ir::DeviceKind memory = ir::DeviceKind::Cpu;
    /// The row ids of a row-sparse value whose elements are on a GPU.
    std::vector<int64_t> rowIds;
  };
  struct Buffer {
    std::byte *data = nullptr;
    int64_t capacity = 0;
    /// Takes over from the arena if a value turns out larger than the plan expected.
    Allocation overflow;
  };

  Allocation allocate(ir::DeviceKind memory, int64_t bytes) const;
  void layOutArena(ir::DeviceKind memory, llvm::ArrayRef<ir::DeviceKind> memoryOfBuffers);

  const ir::Program &program_;
  Allocator allocateOnDevice_;
  std::vector<Allocation> arenas_;
  std::vector<Buffer> buffers_;
  std::vector<Slot> slots_;
  llvm::StringMap<int> symbols_{{"", kOne}, {ir::kBatchSymbol, kBatch}};
  std::vector<int64_t> sizes_;
  /// For each symbol, the lengths of the ragged input that sets it, or null.
  std::vector<const int64_t *> lengths_;
  int64_t firstExample_ = 0;
};

} // namespace shardc::runtime
