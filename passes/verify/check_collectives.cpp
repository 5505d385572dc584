// All trainers run one straight-line program, so their collectives match unless some skip them.
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

/// The table whose gradient this row_sparse holds, summed by the inverse indices of all ids.
static std::string gatheredTable(const ValueSources &sources, const Program &program,
                                 const Op *total) {
  const Op *sums = sources.named(program, total, 1, "lookup_grad");
  const Op *mark =
      sources.named(program, sources.named(program, sums, 0, "all_gather"), 1, "gradient");
  const Op *own = sources.named(program, mark, 0, "row_sparse");
  const Op *merge = sources.named(program, sums, 1, "distinct_ids");
  const Op *ids = sources.named(program, merge, 0, "all_gather");
  const bool isSound = own != nullptr && ids != nullptr && sums->operands.size() == 2 &&
                       ids->operands[1] == own->operands[0] &&
                       merge->results[0] == total->operands[0] &&
                       merge->results[1] == sums->operands[1];
  return isSound ? mark->get<std::string>("parameter") : "";
}

/// The same for a total over the rows that this trainer owns.
static std::string exchangedTable(const ValueSources &sources, const Program &program,
                                  const Op *total) {
  const Op *sums = sources.named(program, total, 1, "lookup_grad");
  const Op *transfer = sources.named(program, sums, 0, "all_to_all");
  if (transfer == nullptr)
    return "";
  const Op *mark = sources.named(program, transfer,
                                 1 + sources.of(program, sums->operands[0]).result, "gradient");
  const Op *own = sources.named(program, mark, 0, "row_sparse");
  const Op *merge = sources.named(program, sums, 1, "distinct_ids");
  const auto [exchange, list] = exchangeBehind(sources, program, merge);
  const bool isSound = own != nullptr && exchange != nullptr && sums->operands.size() == 2 &&
                       exchange->operands[list] == own->operands[0] &&
                       merge->results[0] == total->operands[0] &&
                       merge->results[1] == sums->operands[1];
  return isSound ? mark->get<std::string>("parameter") : "";
}

std::string ownerOfTotal(const ValueSources &sources, const OpView &user, size_t operand) {
  const Op *wait = sources.named(user.program, &user.op, operand, "all_reduce_wait");
  if (wait == nullptr) {
    const Op *total = sources.named(user.program, &user.op, operand, "row_sparse");
    const bool isSharded =
        total != nullptr && sources.sharded().contains(total->get<std::string>("parameter"));
    const std::string table =
        (isSharded ? exchangedTable : gatheredTable)(sources, user.program, total);
    return total != nullptr && table == total->get<std::string>("parameter") ? table : "";
  }
  return wait->get<Strings>(
      "parameters")[sources.of(user.program, user.op.operands[operand]).result];
}

/// `skip` is an earlier op of its program that may skip it, or null.
static void checkAllJoin(const OpView &op, const Op *skip) {
  const Cluster &cluster = op.module.cluster;
  if (cluster.isAsynchronous() || cluster.mode == Mode::Local)
    throw planError(op, "needs trainers that go in step, which mode {} lacks",
                    nameOf(cluster.mode));
  const Program &startup = *op.module.findProgram(Role::Trainer, phase::kStartup);
  if (llvm::none_of(startup.ops, [](const Op &other) { return other.is("open_collective"); }))
    throw planError(op, "needs an open_collective in trainer.startup");
  if (skip != nullptr)
    throw planError(op, "would wait forever for a trainer that a {} has let skip it", skip->name());
}

/// The ops that use each all_reduce_start's bucket.
using BucketUsers = std::map<const Op *, std::vector<const Op *>>;

static BucketUsers bucketUsersAmong(const std::vector<OpView> &ops, const ValueSources &sources) {
  BucketUsers users;
  for (const OpView &op : ops)
    for (size_t index = 0; index < op.operandCount(); ++index)
      if (const Op *start = sources.named(op.program, &op.op, index, "all_reduce_start"))
        users[start].push_back(&op.op);
  return users;
}

static void checkBucket(const ValueSources &sources, const OpView &start,
                        llvm::ArrayRef<const Op *> users) {
  for (const auto [index, name] : llvm::enumerate(start.get<Strings>("parameters")))
    if (const Op *mark = sources.named(start.program, &start.op, index, "gradient");
        mark == nullptr || mark->get<std::string>("parameter") != name)
      throw planError(start, "takes '{}' for this trainer's gradient of '{}', which it is not",
                      start.program.nameOf(start.op.operands[index]), name);
  const ValueId bucket = start.op.results.front();
  for (const Op *op : users)
    if (op != users.front() || !op->is("all_reduce_wait") || op->attributes != start.op.attributes)
      throw planError({.module = start.module, .program = start.program, .op = *op},
                      "uses the bucket '{}', which only its one all_reduce_wait may",
                      start.program.nameOf(bucket))
          .note(start.place(), describeInProgram(start) + " fills it");
  if (users.empty())
    throw planError(start, "is never waited for");
}

/// Checks the local sizes that an all_gather or an own_share goes by.
static void checkLocalSizes(const ValueSources &sources, const OpView &op) {
  const Op *count = sources.named(op.program, &op.op, 0, "count_shares");
  const bool gathers = op.op.is("all_gather");
  const std::string &own = (gathers ? op.operand(1) : op.result()).shape.front().symbol;
  const std::string &whole = (gathers ? op.result() : op.operand(1)).shape.front().symbol;
  if (count == nullptr || count->get<std::string>("size") != whole ||
      op.program.typeOf(count->operands.front()).shape.front().symbol != own)
    throw planError(op, "needs the token of a count_shares that sums {} into {}", own, whole);
}

static void checkTakesTotals(const ValueSources &sources, const OpView &op) {
  const bool updates = op.op.def->effect == Effect::UpdatesParameters;
  if (!updates && !op.op.is("sum_squares"))
    return;
  const size_t earlierSums = !updates && continuesSum(op) ? 1 : 0;
  for (size_t index = updates ? kUpdateFirstGradient : earlierSums; index < op.operandCount();
       ++index)
    if (ownerOfTotal(sources, op, index).empty())
      throw planError(op,
                      "takes '{}', which is no gradient's sum over all trainers, so their copies "
                      "would drift apart",
                      op.program.nameOf(op.op.operands[index]));
}

void checkCollectives(const Module &plan) {
  const std::vector<OpView> ops = opsOfRoles(plan);
  const ValueSources sources(plan);
  BucketUsers users = bucketUsersAmong(ops, sources);
  std::map<const Program *, const Op *> skips;
  std::set<std::string> buckets;
  for (const OpView &op : ops) {
    if (op.op.def->effect == Effect::Skips)
      skips[&op.program] = &op.op;
    if (op.op.isOneOf({"when_training", "track"}))
      throw planError(op, "belongs in a model, and in no plan");
    // Stages have programs and checks of their own.
    if (op.op.def->isCollective && op.program.rank == kEveryRank)
      checkAllJoin(op, skips[&op.program]);
    if (op.op.is("all_reduce_start"))
      checkBucket(sources, op, users[&op.op]);
    else if (op.op.is("all_reduce_wait") &&
             !sources.named(op.program, &op.op, 0, "all_reduce_start"))
      throw planError(op, "would wait forever: no all_reduce_start fills its bucket");
    else if (op.op.isOneOf({"all_gather", "own_share"}))
      checkLocalSizes(sources, op);
    if (op.op.is("all_reduce_start") && !buckets.insert(op.get<std::string>("edge")).second)
      throw planError(op, "is the second bucket of that name");
    if (plan.cluster.sumsGradients() && op.program.role == Role::Trainer)
      checkTakesTotals(sources, op);
  }
}

} // namespace shardc::passes
