#pragma once

#include "ir/core/op_def.h"

#include <llvm/ADT/StringMap.h>

#include <optional>

/// A fusion is a mark and the ops that follow it. The executor runs the mark's kernel in their
/// place. The CPU has `fuse_tiles` and `fuse_product`, which change no bit. A GPU has `fuse_tiles`
/// and `fuse_producers`.
namespace shardc::ir {

inline constexpr OpName kFuseTiles = "fuse_tiles", kFuseMatmul = "fuse_product",
                        kFuseProducers = "fuse_producers";

inline bool marksFusion(const OpDef &def) {
  return def.name == kFuseTiles || def.name == kFuseMatmul || def.name == kFuseProducers;
}

/// The ops that `op`, which must lie in the program, fuses. Empty unless `op` is a mark.
llvm::ArrayRef<Op> opsFusedBy(const Program &program, const Op &op);

/// How an op runs on a tile: some neighbouring examples of the batch.
enum class Tiling : uint8_t {
  None,
  /// The op makes the tile's slice of its results from the tile's slice of its operands.
  PerExample,
  /// The op adds the tile's terms to one result, in the same order as for a whole batch.
  Sum,
  /// The op adds the tile's terms to the sums of their groups of examples. The result is complete
  /// only after the last tile. On a GPU, a group is the tiles that one block takes.
  GroupedSum,
};

/// An `outer_sum` with many terms from each example sums each group of so many examples apart,
/// fused or not. That is a power of two, or 0 for any other op.
int64_t examplesInGroup(const Program &program, const Op &op);

/// The floats of a GPU block's shared memory, in which it keeps a tile's values. Five such blocks
/// fit a multiprocessor of an H100.
inline constexpr int64_t kFloatsOfAGpuTile = 10 << 10;
/// The most axes of a value in such a tile.
inline constexpr int kMostAxesInAGpuTile = 5;

/// The rules of the device that the module is lowered for.
class TilingRules {
public:
  TilingRules(const Module &module, const Program &program);

  /// Whether the value lies example after example, so that a tile has one slice of it.
  bool isSliced(ValueId value) const;
  Tiling tilingOf(const Op &op) const;

private:
  Tiling tilingOnCpu(const Op &op) const;
  Tiling tilingOnGpu(const Op &op) const;
  bool worksByExample(const Op &op) const;
  bool followsExamples(const Dim &dim) const;
  bool isShared(ValueId value) const;
  bool takesItsOwnLengths(const Op &op) const;

  const Module &module_;
  const Program &program_;
  /// The input with the lengths, for each ragged input's symbol.
  llvm::StringMap<ValueId> lengths_;
};

/// What is done to each sum of a matrix multiplication, in this order.
struct Epilogue {
  /// The result of the last op so far.
  ValueId result = 0;
  std::optional<ValueId> bias;
  bool hasRelu = false;
  /// A sum becomes 0 unless the element of `gates` at its position is above 0.
  std::optional<ValueId> gates;

  /// Empty unless the op is a matmul with one matrix for all rows.
  static std::optional<Epilogue> after(const Program &program, const Op &op);
  /// Adds `op` to the end if it reads `result` and fits there.
  bool absorb(const Program &program, const Op &op);
};

/// Throws unless the ops after each mark fit that kind of fusion. The ops themselves must be
/// verified.
void verifyFusions(const Module &module, const Program &program);

} // namespace shardc::ir
