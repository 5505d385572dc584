#include "runtime/checkpoint/piece_map.h"

#include <algorithm>
#include <set>

namespace shardc::runtime::checkpoint {

/// Why the pieces are not one from each holder, or nothing if they are.
static std::optional<std::string> hashedPiecesProblem(const ir::Parameter &table,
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

static bool hasTensorsFor(const ir::Strings &slots,
                          const std::map<std::string, std::string> &tensors) {
  return std::ranges::all_of(slots,
                             [&](const std::string &slot) { return tensors.contains(slot); });
}

PieceMap::PieceMap(const ir::Parameter &parameter, std::vector<const SavedPiece *> pieces)
    : pieces_(std::move(pieces)), unit_(unitOf(parameter)) {
  // A piece of one unit fits any stride; all others must share theirs.
  for (const SavedPiece *saved : pieces_)
    if (saved->piece.count > 1)
      stride_ = std::max(stride_, saved->piece.stride);
  std::ranges::sort(pieces_, {},
                    [&](const SavedPiece *saved) { return orderOf(saved->piece.first); });
  for (const SavedPiece *saved : pieces_)
    starts_.push_back(orderOf(saved->piece.first));
  problem_ = findProblem(parameter);
}

std::optional<std::string> PieceMap::findProblem(const ir::Parameter &parameter) const {
  for (const SavedPiece *saved : pieces_) {
    if (!hasTensorsFor(parameter.state, saved->state) ||
        !hasTensorsFor(parameter.rowState, saved->rowState))
      return fmt::format("a piece of '{}' lacks some of its optimizer state", parameter.name);
    if (std::max(saved->counterCount, saved->updates) > ir::kMaxElements)
      return fmt::format("a piece of '{}' has more counters or updates than can be",
                         parameter.name);
  }
  if (parameter.isHashed)
    return hashedPiecesProblem(parameter, pieces_);
  const char *noun = parameter.isTable ? "row" : "element";
  const int64_t units = ir::wholePiece(parameter).count;
  int64_t held = 0;
  std::pair<int64_t, int64_t> lastHeld{-1, -1};
  for (const SavedPiece *saved : pieces_) {
    const auto [first, stride, count] = saved->piece;
    if (!saved->ids.empty() || saved->unit != unit_ || count < 1 ||
        (count > 1 && stride != stride_) || first >= units ||
        count - 1 > (units - 1 - first) / stride_)
      return fmt::format("a piece of '{}' does not fit its shape {} and its other pieces",
                         parameter.name, ir::toString(parameter.shape));
    if (orderOf(first) <= lastHeld)
      return fmt::format("{} {} of '{}' is in two pieces", noun, first, parameter.name);
    lastHeld = orderOf(first + (count - 1) * stride_);
    held += count;
  }
  if (held != units)
    return fmt::format("the pieces hold {} of the {} {}s of '{}'", held, units, noun,
                       parameter.name);
  return std::nullopt;
}

int64_t PieceMap::units() const {
  int64_t count = 0;
  for (const SavedPiece *saved : pieces_)
    count += saved->piece.count;
  return count;
}

PieceMap::Run PieceMap::runFrom(int64_t element) const {
  const int64_t unit = element / unit_, within = element % unit_;
  const size_t index = std::ranges::upper_bound(starts_, orderOf(unit)) - starts_.begin() - 1;
  const ir::Piece &piece = pieces_[index]->piece;
  const int64_t position = (unit - piece.first) / stride_;
  const int64_t adjacentUnits = stride_ == 1 ? piece.count - position : 1;
  return {.piece = index,
          .offset = position * unit_ + within,
          .length = adjacentUnits * unit_ - within};
}

std::map<std::string, PieceMap> mapPieces(const ir::Module &plan, llvm::ArrayRef<SavedFile> files,
                                          llvm::function_ref<Error(const std::string &)> refuse) {
  std::map<std::string, std::vector<const SavedPiece *>> pieces;
  for (const SavedFile &file : files)
    for (const SavedPiece &piece : file.pieces)
      pieces[piece.parameter].push_back(&piece);
  std::map<std::string, PieceMap> maps;
  for (const ir::Parameter &parameter : plan.parameters) {
    PieceMap map(parameter, std::move(pieces[parameter.name]));
    if (const auto &problem = map.problem())
      throw refuse(*problem);
    maps.emplace(parameter.name, std::move(map));
    pieces.erase(parameter.name);
  }
  if (!pieces.empty())
    throw refuse(
        fmt::format("'{}' is saved, but the plan has no such parameter", pieces.begin()->first));
  return maps;
}

} // namespace shardc::runtime::checkpoint
