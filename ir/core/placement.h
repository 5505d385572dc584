#pragma once

#include "ir/core/module.h"

#include <vector>

namespace shardc::ir {

/// The part of a parameter that one process holds: `count` units, `stride` apart, from `first`.
/// The unit is a row for a table and an element for any other parameter, whose stride is 1.
struct Piece {
  int64_t first = 0;
  int64_t stride = 1;
  int64_t count = 0;

  bool operator==(const Piece &) const = default;
};

/// Which of `servers` holds this row. A hashed table's ids go there by way of a fixed number of
/// virtual shards, so that what is counted for each shard never depends on the servers.
inline constexpr uint64_t kVirtualShards = 1 << 16;
constexpr uint64_t virtualShardOf(int64_t id) {
  constexpr uint64_t kOddMixer = 0xd6e8feb86659fd93;
  const auto bits = static_cast<uint64_t>(id);
  return ((bits ^ (bits >> 32)) * kOddMixer >> 32) * kVirtualShards >> 32;
}
constexpr int serverOf(int64_t id, bool isHashed, int servers) {
  if (servers == 1)
    return 0;
  return static_cast<int>((isHashed ? virtualShardOf(id) : static_cast<uint64_t>(id)) % servers);
}

Piece wholePiece(const Parameter &parameter);

/// What `server` holds of each of the context's parameters. A piece may be empty.
std::vector<Piece> piecesOn(const Module &module, const CommContext &context, int server);

/// The receive context through which servers hold this parameter, or null if trainers hold it.
const CommContext *servingContext(const Module &module, std::string_view parameter);

/// What `server` holds of a parameter that servers hold.
Piece pieceOn(const Module &module, std::string_view parameter, int server);

} // namespace shardc::ir
