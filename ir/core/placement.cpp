#include "ir/core/placement.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::ir {

RowPlacement placementOf(const Parameter &table) {
  if (!table.isHashed)
    return {};
  // Each virtual shard evicts alone. With this many rows in each, they fill within a tenth of one
  // another, so that little is evicted before the table is full.
  constexpr int64_t kLeastRows = 1024, kMost = RowPlacement::kMostVirtualShards;
  return {
      .virtualShards = static_cast<int>(
          table.maxRows == 0 ? kMost : std::clamp<int64_t>(table.maxRows / kLeastRows, 1, kMost))};
}

bool isOnlyCached(const Module &module, Role role, const Parameter &parameter) {
  return role == Role::Trainer && parameter.isTable &&
         servingContext(module, parameter.name) != nullptr;
}

Piece wholePiece(const Parameter &parameter) {
  return {.count = parameter.isTable ? parameter.rows() : parameter.elements()};
}

std::vector<Piece> piecesOn(const Module &module, const CommContext &context, int server) {
  if (context.kind == ContextKind::Sparse)
    return {{.first = server,
             .stride = std::ssize(context.sections),
             .count = context.sections[server].size}};

  int64_t begin = 0, size = 0;
  for (const Section &section : context.sections) {
    if (section.server == server) {
      size = section.size;
      break;
    }
    begin += section.size;
  }
  std::vector<Piece> pieces;
  for (const std::string &name : context.parameters) {
    const int64_t elements = module.parameter(name).elements();
    const int64_t first = std::clamp<int64_t>(begin, 0, elements);
    const int64_t end = std::clamp<int64_t>(begin + size, 0, elements);
    pieces.push_back({.first = first, .count = end - first});
    begin -= elements;
  }
  return pieces;
}

const CommContext *servingContext(const Module &module, std::string_view parameter) {
  for (const CommContext &context : module.contexts)
    if (context.direction == Direction::Receive &&
        llvm::is_contained(context.parameters, parameter))
      return &context;
  return nullptr;
}

Piece pieceOn(const Module &module, std::string_view parameter, int server) {
  const CommContext &context = *servingContext(module, parameter);
  const size_t index = llvm::find(context.parameters, parameter) - context.parameters.begin();
  return piecesOn(module, context, server)[index];
}

} // namespace shardc::ir
