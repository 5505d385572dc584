#pragma once

#include "ir/core/op_def.h"

#include <llvm/ADT/StringMap.h>

#include <optional>

/// A fusion is a mark and the ops that follow it. They give the same bits when they run one by one,
/// so a device may ignore the mark.
namespace shardc::ir {

inline constexpr OpName kFuseTiles = "fuse_tiles", kFuseMatmul = "fuse_product";

inline bool marksFusion(const OpDef &def) {
  return def.name == kFuseTiles || def.name == kFuseMatmul;
}

/// The ops that `op`, which must lie in the program, fuses. None unless it is a mark.
llvm::ArrayRef<Op> opsFusedBy(const Program &program, const Op &op);

/// How an op runs on a tile: some neighbouring examples of the batch.
enum class Tiling : uint8_t {
  None,
  /// It makes the tile's part of its results from the tile's part of its operands.
  PerExample,
  /// It adds the tile's terms to one result, in the order that it has for a whole batch.
  Sum,
};

class TilingRules {
public:
  TilingRules(const Module &module, const Program &program);

  /// Whether the value lies example after example, so that a tile has one run of it.
  bool isCut(ValueId value) const;
  Tiling tilingOf(const Op &op) const;

private:
  bool followsExamples(const Dim &dim) const;
  bool isShared(ValueId value) const;
  bool takesItsOwnLengths(const Op &op) const;

  const Module &module_;
  const Program &program_;
  /// The input with the lengths, for each ragged input's symbol.
  llvm::StringMap<ValueId> lengths_;
};

/// What is done to each sum of a matrix product, in this order.
struct Epilogue {
  /// What the last op so far gives.
  ValueId result = 0;
  std::optional<ValueId> bias;
  bool hasRelu = false;
  /// A sum becomes 0 unless this is above 0 at its place.
  std::optional<ValueId> gates;

  /// Empty unless the op is a product with one matrix for all rows.
  static std::optional<Epilogue> after(const Program &program, const Op &op);
  /// Adds `op` to the end if it reads `result` and fits there.
  bool absorb(const Program &program, const Op &op);
};

/// Throws unless the ops after each mark may be fused so. The ops themselves must be verified.
void verifyFusions(const Module &module, const Program &program);

} // namespace shardc::ir
