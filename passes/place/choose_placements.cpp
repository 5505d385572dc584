#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "passes/analysis/memory_cost.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/table_choice.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::passes {

using namespace ir;

using TableLoads = std::map<std::string, TableLoad>;

/// A table that the step does not read has no ids.
static TableLoads loadsOf(Module &module, const DistinctIdsByTable &counted) {
  TableLoads loads;
  for (const Group &group : module.groups)
    if (group.isSparse)
      loads[group.parameters.front()] = {.table = &module.parameter(group.parameters.front()),
                                         .isTrained = group.hasGradient};
  const Program &step = needStep(module);
  const std::vector<const Op *> definitions = definingOps(step);
  std::map<const Op *, Strings> tablesOfLists;
  for (const Op &op : step.ops)
    if (op.is("read_rows"))
      tablesOfLists[definitions[op.operands.front()]].push_back(op.get<std::string>("parameter"));
  for (const auto &[distinct, tables] : tablesOfLists) {
    if (distinct == nullptr || !distinct->is("distinct_ids"))
      throw lacks(module, fmt::format("the distinct ids of '{}'", tables.front()), "dedup-ids");
    const Parameter &first = module.parameter(distinct->get<std::string>("parameter"));
    const auto height = static_cast<double>(first.isHashed ? kMaxElements : first.rows());
    const auto all =
        static_cast<double>(module.bound(step.typeOf(distinct->results.front()).shape.front()));
    const DistinctIds most{.inLocalBatch = std::min(all, height),
                           .inGlobalBatch = std::min(all * module.cluster.trainers, height)};
    for (const std::string &table : tables) {
      if (!loads.contains(table))
        throw lacks(module, fmt::format("a group for '{}'", table), "merge-pairs");
      loads[table].ids = counted.contains(first.name) ? counted.at(first.name) : most;
      loads[table].tablesOfList = static_cast<int>(tables.size());
    }
  }
  return loads;
}

static TableChoice optionsFor(const TableLoad &load, const Cluster &cluster,
                              std::optional<Placement> requested) {
  const Parameter &table = *load.table;
  const bool outgrowsReplicas =
      table.isHashed && table.maxRows == 0 && load.isTrained && cluster.trainers > 1;
  const auto bytesAmong = [&](int owners) {
    return footprintOfPartition(table, 0, owners).total();
  };
  TableChoice choice{.table = table.name, .ids = load.ids};
  for (const Placement placement :
       {Placement::Replicated, Placement::Sharded, Placement::Servers}) {
    const bool isOption = requested ? placement == *requested
                                    : cluster.supports(placement) &&
                                          (placement != Placement::Replicated || !outgrowsReplicas);
    if (!isOption)
      continue;
    BytesByRole bytes;
    if (placement == Placement::Servers)
      bytes.server = bytesAmong(cluster.servers);
    else
      bytes.trainer = bytesAmong(placement == Placement::Sharded ? cluster.trainers : 1);
    choice.options.push_back(
        {.placement = placement, .seconds = secondsOf(load, placement, cluster), .bytes = bytes});
  }
  std::ranges::sort(choice.options, {}, [](const TableChoice::Option &option) {
    return std::pair(option.seconds, option.placement);
  });
  choice.reason = requested ? TableChoice::Reason::SetByJob : TableChoice::Reason::Fastest;
  return choice;
}

namespace {

/// One option for each table, which changes until the tables fit.
class Assignment {
public:
  Assignment(std::vector<TableChoice> tables, BytesByRole budget, bool shards)
      : tables_(std::move(tables)), budget_(budget), shards_(shards) {
    for (TableChoice &table : tables_) {
      while (!allows(table, table.chosen))
        ++table.chosen;
      add(table.option().bytes, 1);
    }
  }

  /// Makes the changes that free a byte most cheaply.
  Assignment &fitCheaply() {
    while (excess() > 0) {
      TableChoice *best = nullptr;
      size_t bestOption = 0;
      double leastPrice = 0;
      for (TableChoice &table : tables_)
        for (size_t option = 0; option < table.options.size(); ++option) {
          const auto freed = static_cast<double>(excess() - excessWith(table, option));
          if (freed <= 0 || !allows(table, option))
            continue;
          const double price = (table.options[option].seconds - table.option().seconds) / freed;
          if (best == nullptr || price < leastPrice)
            std::tie(best, bestOption, leastPrice) = std::tuple(&table, option, price);
        }
      if (best == nullptr)
        break;
      change(*best, bestOption);
    }
    return *this;
  }

  /// Puts each table, from the largest, where it leaves the most room. That may fit where single
  /// changes get stuck.
  Assignment &fitLargestFirst() {
    std::vector<TableChoice *> order;
    llvm::append_range(order, llvm::make_pointer_range(tables_));
    const auto bytesOf = [](const TableChoice::Option &option) {
      return option.bytes.trainer + option.bytes.server;
    };
    std::ranges::sort(order, {}, [&](const TableChoice *table) {
      return std::tuple(table->options.size() > 1,
                        -bytesOf(std::ranges::min(table->options, {}, bytesOf)), table);
    });
    used_ = {};
    for (TableChoice *table : order) {
      const auto fullness = [&](const TableChoice::Option &option) {
        return option.placement == Placement::Servers
                   ? used_.server + option.bytes.server - budget_.server
                   : used_.trainer + option.bytes.trainer - budget_.trainer;
      };
      table->chosen =
          std::ranges::min_element(table->options, {}, fullness) - table->options.begin();
      add(table->option().bytes, 1);
    }
    return *this;
  }

  /// Less is better.
  std::pair<int64_t, double> score(const Cluster &cluster) const {
    double seconds = 0, exchanges = 0;
    for (const TableChoice &table : tables_) {
      seconds += table.option().seconds;
      if (table.option().placement == Placement::Sharded)
        exchanges = secondsOfExchanges(cluster);
    }
    return {excess(), seconds + exchanges};
  }

  std::vector<TableChoice> withReasons() && {
    for (TableChoice &table : tables_)
      if (table.chosen > 0)
        table.reason = table.chosen == 1 && !allows(table, 0)
                           ? TableChoice::Reason::NotWorthExchanges
                           : TableChoice::Reason::FasterDoNotFit;
    return std::move(tables_);
  }

private:
  bool allows(const TableChoice &table, size_t option) const {
    return shards_ || table.options.size() == 1 ||
           table.options[option].placement != Placement::Sharded;
  }

  int64_t excessOf(BytesByRole used) const {
    return std::max<int64_t>(used.trainer - budget_.trainer, 0) +
           std::max<int64_t>(used.server - budget_.server, 0);
  }
  int64_t excess() const { return excessOf(used_); }
  int64_t excessWith(const TableChoice &table, size_t option) const {
    const BytesByRole now = table.option().bytes, then = table.options[option].bytes;
    return excessOf({.trainer = used_.trainer - now.trainer + then.trainer,
                     .server = used_.server - now.server + then.server});
  }

  void add(BytesByRole bytes, int sign) {
    used_.trainer += sign * bytes.trainer;
    used_.server += sign * bytes.server;
  }
  void change(TableChoice &table, size_t option) {
    add(table.option().bytes, -1);
    table.chosen = option;
    add(table.option().bytes, 1);
  }

  std::vector<TableChoice> tables_;
  BytesByRole budget_, used_;
  /// Whether a table that has another option may be sharded.
  bool shards_;
};

} // namespace

std::vector<TableChoice> choosePlacementsFrom(Module &module, const PlacementFacts &facts) {
  if (module.cluster.mode != Mode::Auto)
    return {};
  if (module.groups.empty() || !module.contexts.empty())
    throw lacks(module, "groups that have no contexts yet", "merge-pairs");
  std::map<std::string, std::optional<Placement>> requested;
  for (const TableSpec &table : needJob(module).tables)
    requested[table.name] = table.placement;
  std::vector<TableChoice> tables;
  for (const auto &[name, load] : loadsOf(module, facts.distinctIds))
    tables.push_back(optionsFor(load, module.cluster, requested[name]));

  const auto score = [&](const Assignment &candidate) { return candidate.score(module.cluster); };
  Assignment best =
      std::ranges::min({Assignment(tables, facts.budget, /*shards=*/true).fitCheaply(),
                        Assignment(tables, facts.budget, /*shards=*/false).fitCheaply()},
                       {}, score);
  if (score(best).first > 0)
    best = std::ranges::min(
        best, Assignment(tables, facts.budget, /*shards=*/true).fitLargestFirst(), {}, score);
  tables = std::move(best).withReasons();

  std::map<std::string, Placement> chosen;
  for (TableChoice &table : tables) {
    if (const auto forced = facts.forced.find(table.table); forced != facts.forced.end()) {
      table.chosen = forced->second;
      table.reason =
          table.chosen == 0 ? TableChoice::Reason::Fastest : TableChoice::Reason::FasterDoNotFit;
    }
    chosen[table.table] = table.option().placement;
  }
  for (Group &group : module.groups)
    if (group.isSparse)
      group.placement = chosen.at(group.parameters.front());
  return tables;
}

void choosePlacements(Module &module) { choosePlacementsFrom(module, {}); }

} // namespace shardc::passes
