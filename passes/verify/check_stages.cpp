#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <deque>
#include <set>

namespace shardc::passes {

using namespace ir;

static bool isBetweenRanks(const Op &op) { return op.isOneOf({"send", "receive"}); }

static int peerOf(const OpView &op) { return op.op.def->transfers(op.op).front().peerRank; }

/// "of the stage 'left' ", to follow the op's description.
static std::string ofItsStage(const OpView &op) {
  return isBetweenRanks(op.op) ? fmt::format("of the stage '{}' ", op.get<std::string>("stage"))
                               : "";
}

static Error stageError(const OpView &op, const std::string &cause) {
  return planError(op, "{}{}", ofItsStage(op), cause);
}

static Error withStageNote(const Error &error, const OpView &other, const std::string &text) {
  return error.note(other.place(),
                    fmt::format("{} {}{}", describeInProgram(other), ofItsStage(other), text));
}

static std::vector<std::pair<std::string, Type>> inputListOf(const Program &program) {
  std::vector<std::pair<std::string, Type>> inputs;
  for (const ValueId input : program.inputs)
    inputs.emplace_back(program.nameOf(input), program.typeOf(input));
  return inputs;
}

/// Every rank runs every phase, on the same batches.
static void checkRanksHaveTwins(const Module &plan, const Program &program) {
  const auto refuse = [&](const std::string &cause) {
    return badInput(plan.file, "this is not a whole plan: {}", cause)
        .fix("make a plan from the job with `shardc transpile JOB -o PLAN`");
  };
  const Program *next =
      plan.findProgram(Role::Trainer, program.phase, (program.rank + 1) % plan.cluster.trainers);
  if (next == nullptr)
    throw refuse(fmt::format("rank {} has no stage, for it has no trainer.{}",
                             (program.rank + 1) % plan.cluster.trainers, program.phase));
  if (inputListOf(program) != inputListOf(*next))
    throw refuse(fmt::format("{} and {} take different inputs", program.name(), next->name()));
  if (program.rank != 0 && !program.outputs.empty())
    throw refuse(fmt::format("{} has outputs, as only rank 0 may", program.name()));
  if (program.phase != phase::kStartup)
    return;
  for (const OpName needed : {OpName("wait_peers"), OpName("open_collective")})
    if (plan.cluster.trainers > 1 &&
        llvm::none_of(program.ops, [&](const Op &op) { return op.is(needed); }))
      throw refuse(fmt::format("{} has no {}", program.name(), needed));
}

static void checkEdgeAgrees(const OpView &send, const OpView &receive) {
  if (peerOf(send) != receive.program.rank || peerOf(receive) != send.program.rank ||
      send.program.phase != receive.program.phase)
    throw withStageNote(
        stageError(send, fmt::format("goes to the {} of rank {}, where nobody receives it",
                                     send.program.phase, peerOf(send))),
        receive, fmt::format("expects it from rank {}", peerOf(receive)));
  if (send.operand(0) != receive.result())
    throw withStageNote(stageError(send, "carries " + toString(send.operand(0))), receive,
                        "expects " + toString(receive.result()));
}

static void checkEdgesBetweenRanks(const std::vector<OpView> &ops) {
  std::map<std::string, const OpView *> sends, receives;
  for (const OpView &op : ops) {
    if (!isBetweenRanks(op.op))
      continue;
    const bool isSend = op.op.is("send");
    if (peerOf(op) == op.program.rank)
      throw stageError(op, isSend ? "is a send to itself, where the value is already"
                                  : "would wait for its own rank");
    const auto [first, isNew] =
        (isSend ? sends : receives).try_emplace(op.get<std::string>("edge"), &op);
    if (!isNew)
      throw withStageNote(stageError(op, "is the second on its edge, which a value crosses once"),
                          *first->second, "is the first");
  }
  for (const auto &[edge, send] : sends) {
    if (!receives.contains(edge))
      throw stageError(*send,
                       fmt::format("goes to rank {}, where nobody receives it", peerOf(*send)));
    checkEdgeAgrees(*send, *receives.at(edge));
  }
  for (const auto &[edge, receive] : receives)
    if (!sends.contains(edge))
      throw stageError(*receive, "would wait forever: no rank sends it");
}

namespace {

/// Plays one phase on all ranks, where a send lasts until its receive has begun.
class RankRehearsal {
public:
  RankRehearsal(const Module &plan, const std::vector<OpView> &ops, const std::string &phase)
      : queues_(plan.cluster.trainers) {
    for (const OpView &op : ops)
      if (op.program.phase == phase && (isBetweenRanks(op.op) || op.op.def->isCollective))
        queues_[op.program.rank].push_back(&op);
  }

  void run() {
    for (bool hasMoved = true; std::exchange(hasMoved, false);)
      for (int rank = 0; rank < std::ssize(queues_); ++rank)
        while (advance(rank))
          hasMoved = true;
    const auto stuck = llvm::find_if(queues_, [](const auto &queue) { return !queue.empty(); });
    if (stuck == queues_.end())
      return;
    Error error = stageError(*stuck->front(), "would deadlock");
    for (auto other = std::next(stuck); other != queues_.end(); ++other)
      if (!other->empty())
        error = withStageNote(error, *other->front(), "is where that rank waits");
    throw error;
  }

private:
  bool advance(int rank) {
    if (queues_[rank].empty())
      return false;
    const OpView &op = *queues_[rank].front();
    std::vector<int> parties{rank};
    for (int other = 0; other < std::ssize(queues_); ++other)
      if (other != rank && (!isBetweenRanks(op.op) || other == peerOf(op)))
        parties.push_back(other);
    for (const int party : parties)
      if (queues_[party].empty() || !meets(op, *queues_[party].front()))
        return false;
    for (const int party : parties)
      queues_[party].pop_front();
    return true;
  }

  static bool meets(const OpView &a, const OpView &b) {
    if (isBetweenRanks(a.op) && isBetweenRanks(b.op))
      return a.op.attribute("edge") == b.op.attribute("edge");
    return a.op.def == b.op.def && a.op.attributes == b.op.attributes &&
           (a.operandCount() == 0 || a.operand(0) == b.operand(0));
  }

  std::vector<std::deque<const OpView *>> queues_;
};

} // namespace

void checkStages(const Module &plan) {
  const std::vector<OpView> ops = opsOfRoles(plan);
  if (plan.cluster.mode != Mode::Staged) {
    for (const OpView &op : ops)
      if (isBetweenRanks(op.op))
        throw stageError(op, "needs mode staged, where each rank has programs of its own");
    return;
  }
  std::set<std::string> phases;
  for (const Program &program : plan.programs)
    if (program.role == Role::Trainer) {
      checkRanksHaveTwins(plan, program);
      phases.insert(program.phase);
    }
  checkEdgesBetweenRanks(ops);
  for (const std::string &phase : phases)
    RankRehearsal(plan, ops, phase).run();
}

} // namespace shardc::passes
