#pragma once

#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "runtime/comm/message.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace shardc::runtime::comm {

/// What an op's contexts say about its messages: the values, in order, and each server's piece.
struct Route {
  struct Item : ir::Cargo {
    /// By server. Empty for the step counter.
    std::vector<ir::Piece> pieces;

    bool isCounter() const { return parameter == nullptr; }
    bool isTable() const { return idSet != ir::kNoIdSet; }
  };

  Route(const ir::OpView &op, ir::Direction direction);

  /// The floats in a message to or from this server, given the rows in each set of ids.
  int64_t floatsOn(int server, llvm::function_ref<int64_t(int idSet)> rowsOf) const;

  std::string edge, replyEdge;
  ir::WireType wire;
  int trainers, servers, idSets;
  std::vector<Item> items;
  /// For each set of ids, where its tables' rows are.
  std::vector<ir::RowPlacement> placements;
};

/// A trainer's list of distinct rows, dealt to the servers that own them.
class DealtRows {
public:
  void deal(llvm::ArrayRef<int64_t> rows, ir::RowPlacement placement, int servers);

  /// Where the rows that this server owns are in the list.
  llvm::ArrayRef<int64_t> positionsOn(int server) const { return positions_[server]; }
  int64_t countOn(int server) const { return std::ssize(positions_[server]); }
  /// Writes their count and their ids.
  void writeIds(int server, MessageWriter &message) const;

private:
  llvm::ArrayRef<int64_t> rows_;
  std::vector<std::vector<int64_t>> positions_;
};

/// The integers that the lists of ids for one server take in a message.
int64_t integersFor(llvm::ArrayRef<DealtRows> sets, int server);

} // namespace shardc::runtime::comm
