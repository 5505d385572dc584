// All trainers run one straight-line program, so their collectives match unless some skip them.
#include "ir/core/dataflow.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

/// The op of this name that makes the user's operand, or null.
static const Op *sourceOf(const Program &program, const Op *user, size_t operand,
                          std::string_view name) {
  if (user == nullptr)
    return nullptr;
  const auto source = llvm::find_if(program.ops, [&](const Op &op) {
    return llvm::is_contained(op.results, user->operands[operand]);
  });
  return source != program.ops.end() && source->is(name) ? &*source : nullptr;
}

/// The table whose gradient this row_sparse holds, added up at the places of all trainers' ids.
static std::string gatheredTable(const Program &program, const Op *total) {
  const Op *sums = sourceOf(program, total, 1, "lookup_grad");
  const Op *mark = sourceOf(program, sourceOf(program, sums, 0, "all_gather"), 1, "gradient");
  const Op *own = sourceOf(program, mark, 0, "row_sparse");
  const Op *merge = sourceOf(program, sums, 1, "distinct_ids");
  const Op *ids = sourceOf(program, merge, 0, "all_gather");
  const bool isSound = own != nullptr && ids != nullptr && sums->operands.size() == 2 &&
                       ids->operands[1] == own->operands[0] &&
                       merge->results[0] == total->operands[0] &&
                       merge->results[1] == sums->operands[1];
  return isSound ? mark->get<std::string>("parameter") : "";
}

std::string ownerOfTotal(const OpView &user, size_t operand) {
  const Op *wait = sourceOf(user.program, &user.op, operand, "all_reduce_wait");
  if (wait == nullptr)
    return gatheredTable(user.program, sourceOf(user.program, &user.op, operand, "row_sparse"));
  const auto result = llvm::find(wait->results, user.op.operands[operand]);
  return wait->get<Strings>("parameters")[result - wait->results.begin()];
}

static void checkAllJoin(const OpView &op) {
  const Cluster &cluster = op.module.cluster;
  if (cluster.trainsApart() || cluster.mode == Mode::Local)
    throw planError(op, "needs trainers that go in step, which mode {} lacks",
                    nameOf(cluster.mode));
  const Program &startup = *op.module.findProgram(Role::Trainer, phase::kStartup);
  if (llvm::none_of(startup.ops, [](const Op &other) { return other.is("open_collective"); }))
    throw planError(op, "needs an open_collective in trainer.startup");
  for (const Op *earlier = op.program.ops.data(); earlier != &op.op; ++earlier)
    if (earlier->def->effect == Effect::Skips)
      throw planError(op, "would wait forever for a trainer that a {} has let skip it",
                      earlier->name());
}

static void checkBucket(const OpView &start) {
  for (const auto [index, name] : llvm::enumerate(start.get<Strings>("parameters")))
    if (const Op *mark = sourceOf(start.program, &start.op, index, "gradient");
        mark == nullptr || mark->get<std::string>("parameter") != name)
      throw planError(start, "takes '{}' for this trainer's gradient of '{}', which it is not",
                      start.program.nameOf(start.op.operands[index]), name);
  const ValueId bucket = start.op.results.front();
  const Op *wait = nullptr;
  for (const Op &op : start.program.ops) {
    if (!llvm::is_contained(op.operands, bucket))
      continue;
    if (wait != nullptr || !op.is("all_reduce_wait") || op.attributes != start.op.attributes)
      throw planError({.module = start.module, .program = start.program, .op = op},
                      "uses the bucket '{}', which only its one all_reduce_wait may",
                      start.program.nameOf(bucket))
          .note(start.place(), describeInProgram(start) + " fills it");
    wait = &op;
  }
  if (wait == nullptr)
    throw planError(start, "is never waited for");
}

/// Of an all_gather or an own_share.
static void checkShares(const OpView &op) {
  const Op *count = sourceOf(op.program, &op.op, 0, "count_shares");
  const bool gathers = op.op.is("all_gather");
  const std::string &own = (gathers ? op.operand(1) : op.result()).shape.front().symbol;
  const std::string &whole = (gathers ? op.result() : op.operand(1)).shape.front().symbol;
  if (count == nullptr || count->get<std::string>("size") != whole ||
      op.program.typeOf(count->operands.front()).shape.front().symbol != own)
    throw planError(op, "needs the token of a count_shares that sums {} into {}", own, whole);
}

static void checkTakesTotals(const OpView &op, size_t firstGradient) {
  for (size_t index = firstGradient; index < op.operandCount(); ++index)
    if (ownerOfTotal(op, index).empty())
      throw planError(op,
                      "takes '{}', which is no gradient's sum over all trainers, so their copies "
                      "would drift apart",
                      op.program.nameOf(op.op.operands[index]));
}

void checkCollectives(const Module &plan) {
  std::set<std::string> buckets;
  for (const OpView &op : opsOfRoles(plan)) {
    if (op.op.is("when_training") || op.op.is("track"))
      throw planError(op, "belongs in a model, and in no plan");
    // Stages have programs and checks of their own.
    if (op.op.def->isCollective && op.program.rank == kEveryRank)
      checkAllJoin(op);
    if (op.op.is("all_reduce_start"))
      checkBucket(op);
    else if (op.op.is("all_reduce_wait") && !sourceOf(op.program, &op.op, 0, "all_reduce_start"))
      throw planError(op, "would wait forever: no all_reduce_start fills its bucket");
    else if (op.op.is("all_gather") || op.op.is("own_share"))
      checkShares(op);
    if (op.op.is("all_reduce_start") && !buckets.insert(op.get<std::string>("edge")).second)
      throw planError(op, "is the second bucket of that name");
    if (!plan.cluster.replicatesDense() || op.program.role != Role::Trainer)
      continue;
    if (op.op.def->effect == Effect::UpdatesParameters)
      checkTakesTotals(op, kUpdateFirstGradient);
    else if (op.op.is("sum_squares"))
      checkTakesTotals(op, 0);
  }
}

} // namespace shardc::passes
