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

Piece wholePiece(const Parameter &parameter);

/// What `server` holds of each of the context's parameters. A piece may be empty.
std::vector<Piece> piecesOn(const Module &module, const CommContext &context, int server);

/// The receive context through which servers hold this parameter, or null if trainers hold it.
const CommContext *servingContext(const Module &module, std::string_view parameter);

/// What `server` holds of a parameter that servers hold.
Piece pieceOn(const Module &module, std::string_view parameter, int server);

} // namespace shardc::ir
