#include "ir/core/placement.h"
#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

ValueSources::Source exchangeBehind(const ValueSources &sources, const Program &program,
                                    const Op *distinct) {
  const Op *exchange = sources.named(program, distinct, 0, "exchange_ids");
  if (exchange == nullptr || distinct->operands.size() != 1)
    return {};
  return {.op = exchange, .result = sources.of(program, distinct->operands.front()).result - 1};
}

static bool haveSameOwners(const Module &plan, const std::string &a, const std::string &b) {
  return rowPartitionOf(plan.parameter(a)) == rowPartitionOf(plan.parameter(b));
}

static void checkListsAreGrouped(const ValueSources &sources, const OpView &exchange) {
  for (const auto [index, table] : llvm::enumerate(exchange.get<Strings>("parameters"))) {
    const Op *distinct = sources.named(exchange.program, &exchange.op, index, "distinct_ids");
    if (distinct == nullptr || distinct->results.front() != exchange.op.operands[index] ||
        distinct->get<int64_t>("owners") != exchange.module.cluster.trainers ||
        !haveSameOwners(exchange.module, table, distinct->get<std::string>("parameter")))
      throw planError(exchange, "takes '{}', whose ids are not grouped by the {} owners of '{}'",
                      exchange.program.nameOf(exchange.op.operands[index]),
                      exchange.module.cluster.trainers, table);
  }
}

static void checkFollowsLists(const ValueSources &sources, const OpView &transfer) {
  const Op *exchange = sources.named(transfer.program, &transfer.op, 0, "exchange_ids");
  if (exchange == nullptr)
    throw planError(transfer, "needs the token of an exchange_ids");
  const auto lengthOf = [&](ValueId value) {
    return transfer.program.typeOf(value).shape.front().symbol;
  };
  std::map<std::string, std::string> otherEnds;
  for (const auto [own, asked] :
       llvm::zip(exchange->operands, llvm::drop_begin(exchange->results))) {
    otherEnds[lengthOf(own)] = lengthOf(asked);
    otherEnds[lengthOf(asked)] = lengthOf(own);
  }
  for (const auto [from, to] :
       llvm::zip(llvm::drop_begin(transfer.op.operands), transfer.op.results))
    if (otherEnds[lengthOf(from)] != lengthOf(to))
      throw planError(transfer, "turns {} rows into {}, which are not the two ends of one list",
                      lengthOf(from), lengthOf(to));
}

static void checkReadsOwnRows(const ValueSources &sources, const OpView &read) {
  const auto &table = read.get<std::string>("parameter");
  if (!sources.sharded().contains(table))
    return;
  const Op *distinct =
      read.op.is("read_rows") ? sources.named(read.program, &read.op, 0, "distinct_ids") : nullptr;
  const auto [exchange, list] = exchangeBehind(sources, read.program, distinct);
  if (exchange == nullptr || distinct->results.front() != read.op.operands.front() ||
      !haveSameOwners(read.module, table, exchange->get<Strings>("parameters")[list]))
    throw planError(read, "reads rows of the sharded '{}' that this trainer may not own", table);
}

static bool sumsPartitions(const ValueSources &sources, const Program &program, const Op *op) {
  return op != nullptr && op->is("sum_squares") && llvm::any_of(op->operands, [&](ValueId value) {
           const Op *total = sources.of(program, value).op;
           return total != nullptr && total->is("row_sparse") &&
                  sources.sharded().contains(total->get<std::string>("parameter"));
         });
}

static void checkNormCountsAllOnce(const ValueSources &sources, const OpView &op) {
  for (const ValueId operand : op.op.operands)
    if (!op.op.is("all_reduce") &&
        sumsPartitions(sources, op.program, sources.of(op.program, operand).op))
      throw planError(op, "takes the norm of one trainer's partition for that of all");
  if (!sumsPartitions(sources, op.program, &op.op))
    return;
  for (size_t index = 0; index < op.operandCount(); ++index)
    if (!sources.sharded().contains(ownerOfTotal(sources, op, index)))
      throw planError(op, "would count '{}' once for each trainer",
                      op.program.nameOf(op.op.operands[index]));
}

void checkExchanges(const Module &plan) {
  const ValueSources sources(plan);
  for (const OpView &op : opsOfRoles(plan)) {
    if (op.op.is("exchange_ids"))
      checkListsAreGrouped(sources, op);
    else if (op.op.is("all_to_all"))
      checkFollowsLists(sources, op);
    else if (op.op.def->effect == Effect::ReadsParameters)
      checkReadsOwnRows(sources, op);
    if (!sources.sharded().empty())
      checkNormCountsAllOnce(sources, op);
  }
}

} // namespace shardc::passes
