#include "passes/analysis/traffic.h"

#include "ir/core/collective_choice.h"
#include "ir/core/op_def.h"
#include "ir/core/storage_size.h"
#include "ir/ops/communication.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

namespace shardc::passes {

using namespace ir;

double StepTraffic::total() const {
  double sum = 0;
  for (const auto &[process, load] : loads)
    sum += load.sent;
  return sum;
}

Process StepTraffic::busiest() const {
  return std::ranges::max_element(loads, {}, [](const auto &it) { return it.second.total(); })
      ->first;
}

namespace {

class TrafficCounter {
public:
  TrafficCounter(const Module &plan, const std::vector<DistinctIdList> &lists)
      : plan_(plan), cluster_(plan.cluster), rowsRead_(rowsRead(plan, lists)) {
    for (const DistinctIdList &list : lists)
      listsBySymbol_[list.symbol] = &list;
  }

  StepTraffic run() && {
    for (const Process process : processesOf(cluster_))
      traffic_.loads[process] = {};
    for (const Program &program : plan_.programs)
      if (program.role != Role::Model &&
          (program.phase == phase::kStep || program.phase == phase::kExchange))
        for (const Op &op : program.ops)
          count({.module = plan_, .program = program, .op = op});
    return std::move(traffic_);
  }

private:
  using Flow = StepTraffic::Flow;
  static constexpr double kInteger = sizeOf(DType::I64);

  void count(const OpView &view) {
    const Op &op = view.op;
    const double trainers = cluster_.trainers;
    // A pull is counted once, at its wait.
    if (op.def->contexts && op.def->role == Role::Trainer && !op.is("pull_start"))
      countItems(view, *op.def->contexts);
    else if (op.isOneOf({"all_reduce", "all_reduce_start"}) ||
             (op.is("sum_ranks") && view.program.rank <= 0))
      countRing(
          {.name = "all-reduce", .dense = 2 * (trainers - 1) / trainers * bytesIn(view.result())});
    else if (op.is("count_shares"))
      countGather(Type::i64({}));
    else if (op.is("all_gather"))
      countGather(view.operand(1));
    else if (op.isOneOf({"exchange_ids", "all_to_all"}))
      countExchange(view);
    else if (op.is("send"))
      countSend(view);
    else if (op.isOneOf({"sum_servers", "add_servers_sum"}))
      countNorm(view);
  }

  const DistinctIdList *listSizing(const Type &type) const {
    return type.shape.empty() ? nullptr : listsBySymbol_.lookup(type.shape.front().symbol);
  }

  /// A value's bytes, without the ids of a row-sparse value.
  double bytesIn(const Type &type) const {
    const DistinctIdList *list = listSizing(type);
    return static_cast<double>(list != nullptr
                                   ? list->count * staticProduct(type.shape) * sizeOf(type.dtype)
                                   : plan_.boundBytes(type.withShape(type.shape)));
  }

  void addFlow(const Flow &flow) {
    if (indicesOfFlows_.try_emplace(flow.name, traffic_.flows.size()).second)
      traffic_.flows.push_back({.name = flow.name});
    Flow &sum = traffic_.flows[indicesOfFlows_.at(flow.name)];
    sum.dense += flow.dense;
    sum.rows += flow.rows;
  }

  void addMessage(Process from, Process to, double bytes) {
    traffic_.loads[from].sent += bytes;
    traffic_.loads[to].received += bytes;
  }

  void countRing(const Flow &flow) {
    addFlow(flow);
    for (int rank = 0; rank < cluster_.trainers; ++rank)
      addMessage(Process::trainer(rank), Process::trainer((rank + 1) % cluster_.trainers),
                 flow.dense + flow.rows);
  }

  void countGather(const Type &own) {
    Flow flow{.name = "all-gather"};
    (listSizing(own) != nullptr ? flow.rows : flow.dense) = (cluster_.trainers - 1) * bytesIn(own);
    if (gathersInARing(cluster_.trainers, std::llround(bytesIn(own)))) {
      countRing(flow);
      return;
    }
    addFlow(flow);
    for (int rank = 1; rank < cluster_.trainers; ++rank) {
      const int parent = rank - static_cast<int>(std::bit_floor(static_cast<unsigned>(rank)));
      addMessage(Process::trainer(rank), Process::trainer(0), bytesIn(own));
      addMessage(Process::trainer(parent), Process::trainer(rank),
                 cluster_.trainers * bytesIn(own));
    }
  }

  /// Ids are taken to be spread evenly over their owners.
  void countExchange(const OpView &op) {
    const double others = cluster_.trainers - 1;
    Flow flow{.name = "all-to-all"};
    if (op.op.is("exchange_ids"))
      flow.rows = others * static_cast<double>(op.operandCount()) * kInteger;
    for (const ValueId value : llvm::concat<const ValueId>(op.op.operands, op.op.results))
      if (const Type &type = op.program.typeOf(value); listSizing(type) != nullptr)
        flow.rows += bytesIn(type) * others / cluster_.trainers;
    countRing(flow);
  }

  void countSend(const OpView &send) {
    const int from = send.program.rank, to = static_cast<int>(send.get<int64_t>("to"));
    const double bytes = bytesIn(send.operand(0));
    addFlow({.name = fmt::format("{}, from rank {} to {}", send.get<std::string>("edge"), from, to),
             .dense = bytes});
    addMessage(Process::trainer(from), Process::trainer(to), bytes);
  }

  /// The clip's sums go by way of the first process of each role.
  void countNorm(const OpView &op) {
    const double bytes = bytesIn(op.result());
    const bool isAmongServers = op.op.is("sum_servers");
    for (const Process other : processesOf(cluster_)) {
      if (isAmongServers && other.role == Role::Server && other.index > 0) {
        addMessage(other, Process::server(0), bytes);
        addMessage(Process::server(0), other, bytes);
      } else if (!isAmongServers) {
        addMessage(other.role == Role::Server ? Process::trainer(0) : Process::server(0), other,
                   bytes);
      }
    }
  }

  /// The bytes between one trainer and one server in a step or, in `geo`, in an exchange.
  struct LinkBytes {
    double dense = 0;
    /// Rows and their ids, from the trainer and to it.
    double up = 0, down = 0;
  };

  static double unitsOn(const CommContext &context, int server) {
    int64_t units = 0;
    for (const Section &section : context.sections)
      units += section.server == server ? section.size : 0;
    return static_cast<double>(units);
  }

  /// `hasOwnIds` is false for a table whose ids another has already brought.
  void addRows(const OpView &op, const CommItem &item, bool hasOwnIds, double perValue, int server,
               LinkBytes &link) const {
    const Parameter &table = *item.parameter;
    const double rows =
        rowsRead_.lookup(table.name) *
        (table.isHashed ? 1.0 / cluster_.servers
                        : unitsOn(*item.context, server) / static_cast<double>(table.rows()));
    const double ids = (1 + rows) * kInteger;
    const double values = rows * static_cast<double>(table.width()) * perValue;
    const double state =
        rows * static_cast<double>(storedBytes(table, 1) - table.width() * sizeOf(DType::F32));
    if (op.op.is("fetch_rows")) {
      link.up += (2 * cluster_.geoSteps + rows) * kInteger;
      link.down += (cluster_.geoSteps + rows) * kInteger + state + values;
    } else if (op.op.is("return_rows")) {
      link.up += state > 0 ? ids + state : 0;
    } else {
      link.up += hasOwnIds ? ids : 0;
      (op.op.is("pull_wait") ? link.down : link.up) += values;
      if (op.op.is("pull_wait") && op.get<int64_t>("marks") != 0 && isMarkedInPulls(table))
        link.down += rows * sizeOf(DType::F32);
    }
  }

  LinkBytes linkBytesOf(const OpView &op, const std::vector<CommItem> &items, int server) const {
    const double perValue = wireOf(op, items) == WireType::F32 ? 4 : 2;
    LinkBytes link{.dense = op.op.is("push_queued") ? kInteger : 0};
    const CommContext *previous = nullptr;
    std::set<int> idSets;
    for (const CommItem &item : items) {
      if (std::exchange(previous, item.context) == item.context)
        continue;
      if (item.idSet != kNoIdSet)
        addRows(op, item, idSets.insert(item.idSet).second, perValue, server, link);
      else
        link.dense +=
            item.parameter == nullptr ? kInteger : unitsOn(*item.context, server) * perValue;
    }
    return link;
  }

  void countItems(const OpView &op, Direction direction) {
    const std::vector<CommItem> items = itemsOf(op, direction);
    const bool isPush = direction == Direction::Send || op.op.is("return_rows");
    const double steps = std::max(cluster_.geoSteps, 1);
    StepTraffic::Load ofATrainer;
    for (int server = 0; server < cluster_.servers; ++server) {
      const LinkBytes link = linkBytesOf(op, items, server);
      addFlow({.name = isPush ? "push" : "pull", .dense = link.dense, .rows = link.up + link.down});
      const double up = (link.up + (isPush ? link.dense : 0)) / steps;
      const double down = (link.down + (isPush ? 0 : link.dense)) / steps;
      ofATrainer.sent += up;
      ofATrainer.received += down;
      traffic_.loads[Process::server(server)].sent += down * cluster_.trainers;
      traffic_.loads[Process::server(server)].received += up * cluster_.trainers;
    }
    for (int rank = 0; rank < cluster_.trainers; ++rank) {
      traffic_.loads[Process::trainer(rank)].sent += ofATrainer.sent;
      traffic_.loads[Process::trainer(rank)].received += ofATrainer.received;
    }
  }

  const Module &plan_;
  const Cluster &cluster_;
  RowsRead rowsRead_;
  llvm::StringMap<const DistinctIdList *> listsBySymbol_;
  llvm::StringMap<size_t> indicesOfFlows_;
  StepTraffic traffic_;
};

} // namespace

StepTraffic trafficOf(const Module &plan, const std::vector<DistinctIdList> &lists) {
  return TrafficCounter(plan, lists).run();
}

} // namespace shardc::passes
