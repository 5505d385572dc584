#include "runtime/kernels/cuda/ops/tile_layout.h"

#include "ir/core/dataflow.h"
#include "ir/core/fusion.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <limits>

namespace shardc::runtime::cuda {

static_assert(kTileFloats == ir::kFloatsOfAGpuTile && kTileAxes == ir::kMostAxesInAGpuTile);

namespace {

/// Hands out the first gap that fits, among the values that are still alive.
class FirstFit {
public:
  explicit FirstFit(int64_t capacity) : capacity_(capacity) {}

  /// Room that the op `now` writes, and that the op `until` is the last to read.
  std::optional<int64_t> take(int64_t floats, int now, int until) {
    std::erase_if(taken_, [&](const auto &entry) { return entry.second.until < now; });
    int64_t start = 0;
    for (const auto &[begin, room] : taken_) {
      if (start + floats <= begin)
        break;
      start = room.end;
    }
    if (start + floats > capacity_)
      return std::nullopt;
    taken_[start] = {.end = start + floats, .until = until};
    peak_ = std::max(peak_, start + floats);
    return start;
  }
  int64_t peak() const { return peak_; }

private:
  struct Room {
    int64_t end;
    int until;
  };

  int64_t capacity_, peak_ = 0;
  std::map<int64_t, Room> taken_;
};

} // namespace

/// 0 for a value that all examples share.
static int32_t elementsOfAnExample(const ir::Type &type) {
  const bool isByExample = !type.shape.empty() && type.shape.front().symbol == ir::kBatchSymbol;
  return isByExample ? static_cast<int32_t>(staticProduct(type.shape)) : 0;
}

TileLayout::TileLayout(const ir::Program &program, const ir::Op &mark) : program_(program) {
  const llvm::ArrayRef<ir::Op> ops = opsFusedBy(program, mark);
  const std::vector<int> lastUse = lastUses(program);
  const auto indexOf = [&](const ir::Op *op) { return static_cast<int>(op - program.ops.data()); };
  FirstFit shared(kTileFloats), spilled(std::numeric_limits<int32_t>::max());
  for (const ir::Op &op : ops) {
    const ir::ValueId result = op.results.front();
    const ir::Type &type = program.typeOf(result);
    if (op.def->storage == ir::Storage::View) {
      const auto earlier = roots_.find(op.operands.front());
      const ir::ValueId root = earlier == roots_.end() ? op.operands.front() : earlier->second;
      roots_[result] = root;
    } else if (isStatic(type.shape)) {
      sums_[result] = static_cast<int32_t>(sumFloats_);
      places_[result] = {.memory = TileMemory::Sums, .offset = sums_[result]};
      // Later kernels load vectors of four.
      sumFloats_ += static_cast<int64_t>(llvm::alignTo(staticProduct(type.shape), 4));
    } else if (lastUse[result] < indexOf(ops.end())) {
      const int64_t floats = elementsOfAnExample(type) * mark.get<int64_t>("examples");
      const std::optional<int64_t> room = shared.take(floats, indexOf(&op), lastUse[result]);
      places_[result] = {
          .memory = room ? TileMemory::Shared : TileMemory::Spilled,
          .offset = static_cast<int32_t>(
              room ? *room : spilled.take(floats, indexOf(&op), lastUse[result]).value()),
          .ofExample = elementsOfAnExample(type)};
    }
  }
  spilledFloats_ = spilled.peak();
}

TileOperand TileLayout::operandOf(ir::ValueId value) {
  if (const auto root = roots_.find(value); root != roots_.end())
    value = root->second;
  const auto [place, isNew] = places_.try_emplace(value);
  if (isNew) {
    place->second = {.memory = TileMemory::Global,
                     .pointer = static_cast<int32_t>(sources_.size()),
                     .ofExample = elementsOfAnExample(program_.typeOf(value))};
    sources_.push_back({.value = value});
  }
  return place->second;
}

TileOperand TileLayout::tableOf(const ir::Op &gather) {
  sources_.push_back({.table = gather.get<std::string>("parameter")});
  return {.memory = TileMemory::Global, .pointer = static_cast<int32_t>(sources_.size() - 1)};
}

} // namespace shardc::runtime::cuda
