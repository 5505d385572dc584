// The messages of sharded tables. Like the other collectives' kernels, they serve any device.
#include "ir/core/placement.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/net/collective/collective.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime {

using RunLengths = std::vector<int64_t>;

/// The rows of each rank in a value of this type.
static RunLengths &runsOf(const KernelSite &site, const ir::Type &type) {
  RunLengths &runs = collectiveOf(site).notes.runs[type.shape.front().symbol];
  runs.resize(site.state.plan.cluster.trainers);
  return runs;
}

namespace {

class IdExchange {
public:
  explicit IdExchange(const KernelSite &site)
      : collective_(collectiveOf(site)), edge_(site.op.get<std::string>("edge")),
        ones_(site.state.plan.cluster.trainers, 1) {
    for (const auto [index, table] : llvm::enumerate(site.op.get<ir::Strings>("parameters")))
      lists_.push_back({.partition = rowPartitionOf(site.op.parameter(table)),
                        .own = runsOf(site, site.op.operand(index)),
                        .asked = runsOf(site, site.op.result(1 + index))});
    exchanges_.resize(lists_.size());
  }

  void operator()(const Call &call) {
    for (const auto [index, list] : llvm::enumerate(lists_)) {
      measureRuns(call.operand(index).integers(), list);
      exchanges_[index] = {.from = list.own.data(),
                           .to = list.asked.data(),
                           .sent = ones_,
                           .received = ones_,
                           .rowBytes = sizeof(int64_t)};
    }
    collective_.allToAllOnHost(edge_, exchanges_);
    for (const auto [index, list] : llvm::enumerate(lists_))
      exchanges_[index] = {
          .from = call.operand(index).data,
          .to =
              call.resizeResult(1 + index, std::reduce(list.asked.begin(), list.asked.end())).data,
          .sent = list.own,
          .received = list.asked,
          .rowBytes = sizeof(int64_t)};
    collective_.allToAllOnHost(edge_, exchanges_);
  }

private:
  struct List {
    ir::RowPartition partition;
    RunLengths &own, &asked;
  };

  /// `distinct_ids` has grouped the ids by owner.
  static void measureRuns(llvm::ArrayRef<int64_t> ids, const List &list) {
    const auto owners = static_cast<int>(list.own.size());
    for (int owner = 0; owner < owners; ++owner) {
      const auto isOwners = [&](int64_t id) { return list.partition.ownerOf(id, owners) == owner; };
      list.own[owner] = llvm::partition_point(ids, isOwners) - ids.begin();
      ids = ids.drop_front(list.own[owner]);
    }
  }

  Collective &collective_;
  std::string edge_;
  RunLengths ones_;
  std::vector<List> lists_;
  std::vector<Exchange> exchanges_;
};

} // namespace

static Kernel allToAll(const KernelSite &site) {
  std::vector<Exchange> exchanges;
  for (size_t index = 0; index + 1 < site.op.operandCount(); ++index) {
    const ir::Type &rows = site.op.result(index);
    exchanges.push_back({.sent = runsOf(site, site.op.operand(1 + index)),
                         .received = runsOf(site, rows),
                         .rowBytes = ir::staticProduct(rows.shape) * sizeOf(rows.dtype)});
  }
  return [&collective = collectiveOf(site), edge = site.op.get<std::string>("edge"),
          exchanges](const Call &call) mutable {
    for (auto [index, exchange] : llvm::enumerate(exchanges)) {
      exchange.from = call.operand(1 + index).data;
      exchange.to = call.result(index).data;
    }
    collective.allToAll(edge, exchanges);
  };
}

const KernelTable<KernelSite> &exchangeKernels() {
  static const KernelTable<KernelSite> table{
      {"exchange_ids", [](const KernelSite &site) -> Kernel { return IdExchange(site); }},
      {"all_to_all", allToAll},
  };
  return table;
}

} // namespace shardc::runtime
