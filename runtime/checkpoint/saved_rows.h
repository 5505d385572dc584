#pragma once

#include "ir/support/error.h"
#include "runtime/checkpoint/manifest.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <string>
#include <vector>

/// The saved pieces of a hashed table: one from each of its holders, sorted by id.
namespace shardc::runtime::checkpoint {

/// Why the pieces are not one from each holder, or nothing if they are.
std::optional<std::string> hashedPiecesProblem(const ir::Parameter &table,
                                               llvm::ArrayRef<const SavedPiece *> pieces);

struct SavedRow {
  uint64_t id = 0;
  size_t piece = 0;
  int64_t position = 0; ///< Within its piece.

  auto operator<=>(const SavedRow &) const = default;
};

/// Merges the pieces' ids, and visits each row in their order. Stops and gives false at an id that
/// is out of order, or in two pieces.
bool forEachSavedRow(llvm::ArrayRef<llvm::ArrayRef<uint64_t>> idsOfPieces,
                     llvm::function_ref<void(const SavedRow &)> visit);

} // namespace shardc::runtime::checkpoint
