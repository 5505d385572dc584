#pragma once

#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "runtime/kernels/comm/message.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace shardc::runtime::comm {

/// What an op's contexts say about its messages: the values, in order, and each server's slice.
struct Route {
  using RowsOfSet = llvm::function_ref<int64_t(int idSet)>;

  struct Item : ir::CommItem {
    /// By server. Empty for the step counter.
    std::vector<ir::Slice> slices;

    bool isCounter() const { return parameter == nullptr; }
    bool isTable() const { return idSet != ir::kNoIdSet; }
    /// The item's floats in a message to or from this server, given the rows in each set of ids.
    int64_t floatsOn(int server, RowsOfSet rowsOf) const;
  };

  Route(const ir::OpView &op, ir::Direction direction);

  /// The floats of all items.
  int64_t floatsOn(int server, RowsOfSet rowsOf) const;
  int64_t denseFloatsOn(int server) const {
    return floatsOn(server, [](int) { return int64_t{0}; });
  }

  std::string edge, replyEdge;
  ir::WireType wire;
  int trainers, servers, idSets;
  std::vector<Item> items;
  /// For each set of ids, where its tables' rows are.
  std::vector<ir::RowPartition> placements;
};

/// A trainer's list of distinct rows, partitioned by the server that owns each.
class PartitionedRows {
public:
  void partition(llvm::ArrayRef<int64_t> rows, ir::RowPartition placement, int servers);

  int64_t countOn(int server) const { return starts_[server + 1] - starts_[server]; }
  /// Writes the count and the ids of the rows that this server owns.
  void writeIds(int server, MessageWriter &message) const;
  /// `gather` and `scatter` copy this server's rows between `all`, which has a row for each in the
  /// list, and a message.
  void gather(int server, const simd::Rows &all, float *part) const;
  void scatter(int server, const float *part, int64_t width, float *all) const;

private:
  bool isWhole() const { return starts_.size() == 2; }
  llvm::ArrayRef<int64_t> positionsOn(int server) const {
    return llvm::ArrayRef(positions_).slice(starts_[server], countOn(server));
  }

  llvm::ArrayRef<int64_t> rows_;
  /// Where the rows are in the list, server after server. Unused if one server has them all.
  std::vector<int64_t> positions_;
  /// Where each server starts in `positions_`, and then the end.
  std::vector<int64_t> starts_;
  std::vector<int32_t> owners_;
};

/// The integers that the lists of ids for one server take in a message.
int64_t integersFor(llvm::ArrayRef<PartitionedRows> sets, int server);

} // namespace shardc::runtime::comm
