#include "runtime/checkpoint/saved_rows.h"

#include <functional>
#include <queue>
#include <set>

namespace shardc::runtime::checkpoint {

std::optional<std::string> hashedPiecesProblem(const ir::Parameter &table,
                                               llvm::ArrayRef<const SavedPiece *> pieces) {
  const int64_t holders = pieces.empty() ? 1 : pieces.front()->piece.stride;
  std::set<int64_t> heard;
  for (const SavedPiece *saved : pieces) {
    const auto [holder, stride, count] = saved->piece;
    if (saved->ids.empty() || saved->unit != table.width() || stride != holders ||
        holder >= holders || count > ir::kMaxElements / table.width() ||
        !heard.insert(holder).second)
      return fmt::format("a piece of the hashed table '{}' does not fit it and its other pieces",
                         table.name);
  }
  if (std::ssize(heard) != holders)
    return fmt::format("{} of the {} pieces of '{}' are there", heard.size(), holders, table.name);
  return std::nullopt;
}

bool forEachSavedRow(llvm::ArrayRef<llvm::ArrayRef<uint64_t>> idsOfPieces,
                     llvm::function_ref<void(const SavedRow &)> visit) {
  std::priority_queue<SavedRow, std::vector<SavedRow>, std::greater<>> heads;
  const auto enter = [&](size_t piece, int64_t position) {
    if (position < std::ssize(idsOfPieces[piece]))
      heads.push({.id = idsOfPieces[piece][position], .piece = piece, .position = position});
  };
  for (size_t piece = 0; piece < idsOfPieces.size(); ++piece)
    enter(piece, 0);
  while (!heads.empty()) {
    const SavedRow row = heads.top();
    heads.pop();
    enter(row.piece, row.position + 1);
    if (!heads.empty() && heads.top().id <= row.id)
      return false;
    visit(row);
  }
  return true;
}

} // namespace shardc::runtime::checkpoint
