#include "passes/distribute/rank_order.h"

#include "ir/core/op_def.h"
#include "passes/analysis/refusing_ops.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

namespace shardc::passes {

using namespace ir;

static int rankOfResults(const OpView &view, const std::vector<int> &ranks,
                         const StageAssignment &assignment) {
  const Op &op = view.op;
  std::set<int> present;
  for (const ValueId operand : op.operands)
    present.insert(ranks[operand]);
  if (op.def->effect == Effect::ReadsParameters || op.is("gradient"))
    present.insert(assignment.rankHolding(op.get<std::string>("parameter")));
  if (op.is("cross"))
    present.insert(static_cast<int>(op.get<int64_t>("from")));
  present.erase(kEveryRank);
  // Each rank takes its own part of this one.
  if (op.is("sum_squares") && present.size() > 1)
    return kEveryRank;
  if (present.size() > 1)
    throw view
        .error("needs values of the ranks {} and {}, and nothing sends them", *present.begin(),
               *present.rbegin())
        .fix("run cut-stages before derive-backward");
  if (op.is("cross"))
    return static_cast<int>(op.get<int64_t>("to"));
  return present.empty() ? kEveryRank : *present.begin();
}

std::vector<int> ranksOfValues(const Module &module, const Program &program,
                               const StageAssignment &assignment) {
  std::vector<int> ranks(program.values.size(), kEveryRank);
  for (const Op &op : program.ops) {
    if (op.results.empty())
      continue;
    const int rank =
        rankOfResults({.module = module, .program = program, .op = op}, ranks, assignment);
    for (const ValueId result : op.results)
      ranks[result] = rank;
  }
  return ranks;
}

/// The values cross in rounds, each as soon as it can. Any other op runs before the first round
/// that needs it, or in which its rank would wait. One that may refuse a row runs as soon as it
/// can, since another rank updates its weights once it has its gradients.
static void orderByRounds(const Program &program, llvm::MutableArrayRef<Op> ops,
                          const std::vector<int> &ranks) {
  constexpr int kAfterAll = std::numeric_limits<int>::max();
  std::vector<int> arrivals(ranks.size());
  std::set<std::pair<int, int>> waits;
  for (const Op &op : ops) {
    int round = 0;
    for (const ValueId operand : op.operands)
      round = std::max(round, arrivals[operand]);
    if (op.is("cross"))
      waits.emplace(ranks[op.results.front()], ++round);
    for (const ValueId result : op.results)
      arrivals[result] = round;
  }

  // By an op's first result, once all its users have been seen.
  std::vector<int> deadlines(ranks.size(), kAfterAll);
  for (const Op &op : llvm::reverse(ops)) {
    const ValueId first = op.results.front();
    int &round = deadlines[first];
    for (const ValueId result : op.results)
      round = std::min(round, deadlines[result]);
    const auto wait = waits.upper_bound({ranks[first], arrivals[first]});
    if (op.is("cross"))
      round = arrivals[first];
    else if (wait != waits.end() && wait->first == ranks[first])
      round = std::min(round, wait->second);
    if (mayRefuseRow(program, op))
      round = std::min(round, arrivals[first] + 1);
    for (const ValueId operand : op.operands)
      deadlines[operand] = std::min(deadlines[operand], round);
  }
  // A multimap keeps the order of equal keys.
  std::multimap<std::pair<int, bool>, Op> byTurn;
  for (Op &op : ops) {
    const std::pair turn(deadlines[op.results.front()], op.is("cross"));
    byTurn.emplace(turn, std::move(op));
  }
  for (auto [op, entry] : llvm::zip(ops, byTurn))
    op = std::move(entry.second);
}

/// Whether later ops may depend on it in a way that their operands do not show.
static bool keepsItsPlace(const Op &op) {
  return op.results.empty() || op.def->binds != nullptr ||
         (!op.def->isRemovable() && op.def->effect != Effect::Declares);
}

void orderForOverlap(Program &program, const std::vector<int> &ranks) {
  for (llvm::MutableArrayRef<Op> rest = program.ops; !rest.empty();) {
    const llvm::MutableArrayRef<Op> movable = rest.take_until(keepsItsPlace);
    if (llvm::any_of(movable, [](const Op &op) { return op.is("cross"); }))
      orderByRounds(program, movable, ranks);
    rest = rest.drop_front(std::min(rest.size(), movable.size() + 1));
  }
}

} // namespace shardc::passes
