#include "ir/ops/communication.h"
#include "ir/support/enum_names.h"
#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

namespace {

struct Event {
  OpView op;
  Transfer transfer;

  bool isSend() const { return transfer.direction == Direction::Send; }
};

/// Both point into the list of all events.
struct Edge {
  const Event *send = nullptr, *receive = nullptr;
};
using Edges = std::map<std::string, Edge>;

} // namespace

static std::vector<Event> eventsOf(const Module &plan) {
  std::vector<Event> events;
  for (const OpView &op : opsOfRoles(plan))
    if (op.op.def->transfers != nullptr)
      for (const Transfer &transfer : op.op.def->transfers(op.op))
        if (transfer.peerRank == kEveryRank)
          events.push_back({.op = op, .transfer = transfer});
  return events;
}

static Error withNoteAt(const Error &error, const Event &other, std::string_view text) {
  return error.note(other.op.place(), fmt::format("{} {}", describeInProgram(other.op), text));
}

static Edges pairUp(const std::vector<Event> &events) {
  Edges edges;
  for (const Event &event : events) {
    Edge &edge = edges[event.transfer.edge];
    const Event *&end = event.isSend() ? edge.send : edge.receive;
    if (end != nullptr)
      throw withNoteAt(planError(event.op, "{} '{}' a second time in one round",
                                 event.isSend() ? "sends" : "waits for", event.transfer.edge),
                       *end, "is the first");
    end = &event;
  }
  for (const auto &[name, edge] : edges) {
    if (edge.send == nullptr)
      throw planError(edge.receive->op, "would wait forever: no {} sends '{}'",
                      nameOf(edge.receive->transfer.peer), name);
    if (edge.receive == nullptr)
      throw planError(edge.send->op, "sends '{}', which no {} receives", name,
                      nameOf(edge.send->transfer.peer));
  }
  return edges;
}

/// Whether one can read what the other writes.
static bool areCounterparts(const Op &a, const Op &b) {
  return llvm::is_contained(a.def->counterparts, b.name()) ||
         llvm::is_contained(b.def->counterparts, a.name());
}

static void checkAgreement(const Event &send, const Event &receive) {
  const auto mismatch = [&](const std::string &sent, const std::string &expected) {
    return withNoteAt(planError(send.op, "{}", sent), receive, expected);
  };
  if (!areCounterparts(send.op.op, receive.op.op))
    throw mismatch(
        fmt::format("sends '{}' to an op that reads another kind of message", send.transfer.edge),
        "receives it");
  const bool isOnCall = send.op.op.def->answersOneTrainer || receive.op.op.def->answersOneTrainer;
  if ((send.op.program.phase != receive.op.program.phase && !isOnCall) ||
      send.transfer.peer != receive.op.program.role ||
      receive.transfer.peer != send.op.program.role)
    throw mismatch(fmt::format("sends '{}' to the {}s' {} program", send.transfer.edge,
                               nameOf(send.transfer.peer), send.op.program.phase),
                   "receives it");
  if (send.op.op.def->findAttribute("contexts") == nullptr)
    return;
  const auto &sent = send.op.get<Strings>("contexts"),
             &expected = receive.op.get<Strings>("contexts");
  if (sent != expected)
    throw mismatch("carries " + quotedList(sent), "expects " + quotedList(expected));
  if (send.op.get<Ints>("id_sets") != receive.op.get<Ints>("id_sets"))
    throw mismatch("shares ids between its tables in one way", "has other `id_sets`");
  if (send.op.op.def->findAttribute("marks") != nullptr &&
      send.op.get<int64_t>("marks") != receive.op.get<int64_t>("marks"))
    throw mismatch("has one setting of `marks`", "has the other");
}

/// A reply comes in the order of the request, so the wait must list the rows that were asked for.
static void checkWait(const OpView &wait) {
  const auto start = llvm::find_if(wait.program.ops, [&](const Op &op) {
    return llvm::is_contained(op.results, wait.op.operands.front());
  });
  if (start->attributes != wait.op.attributes ||
      !llvm::equal(start->operands, llvm::drop_begin(wait.op.operands))) {
    const OpView other{.module = wait.module, .program = wait.program, .op = *start};
    throw planError(wait, "has the token of a pull with another edge or other rows")
        .note(other.place(), describeInProgram(other) + " made the token");
  }
}

/// Plays all programs forward. All processes of a role run one program, so one can stand for all.
static void checkProgress(const std::vector<Event> &events, const Edges &edges) {
  std::set<std::string> sent;
  std::map<const Program *, const Event *> blocked;
  for (size_t before = -1; before != sent.size();) {
    before = sent.size();
    blocked.clear();
    for (const Event &event : events) {
      if (blocked.contains(&event.op.program))
        continue;
      if (event.isSend())
        sent.insert(event.transfer.edge);
      else if (!sent.contains(event.transfer.edge))
        blocked[&event.op.program] = &event;
    }
  }
  if (blocked.empty())
    return;
  const Event *wait = blocked.begin()->second;
  Error error = planError(wait->op, "would deadlock waiting for '{}'", wait->transfer.edge);
  for (std::set<const Event *> seen{wait};;) {
    const Event &send = *edges.at(wait->transfer.edge).send;
    error = withNoteAt(error, send, fmt::format("sends '{}' too late", send.transfer.edge));
    wait = blocked.at(&send.op.program);
    if (!seen.insert(wait).second)
      throw error;
    error = withNoteAt(error, *wait, fmt::format("first waits for '{}'", wait->transfer.edge));
  }
}

/// A server's program starts with the first message that it waits for. It then deals with the one
/// trainer that sent it, or else with all of them.
static void checkServerIsWoken(const Program &server, const std::vector<Event> &events) {
  const auto first = [&](Role role) {
    return llvm::find_if(events, [&](const Event &event) {
      return event.op.program.role == role && event.op.program.phase == server.phase;
    });
  };
  const auto wait = first(Role::Server);
  if (wait == events.end())
    return;
  const bool answersOne = wait->op.op.def->answersOneTrainer;
  for (const Op &op : server.ops) {
    const bool needsCaller = op.def->answersOneTrainer || op.is("serve_changes");
    const bool fits = &op == &wait->op.op ? !wait->isSend()
                                          : answersOne == needsCaller && !op.def->answersOneTrainer;
    if (op.def->effect == Effect::Communicates && !fits)
      throw withNoteAt(planError({.module = wait->op.module, .program = server, .op = op},
                                 "cannot be in a program that deals with {}",
                                 answersOne ? "one trainer's message" : "all trainers at once"),
                       *wait, "starts it");
  }
  if (const auto send = first(Role::Trainer);
      !answersOne && wait->transfer.edge != send->transfer.edge)
    throw withNoteAt(planError(wait->op, "is the server's first wait, but not the first message"),
                     *send, "is sent first");
}

/// A push that is still queued when a trainer ends would be lost.
static void checkQueueIsFlushed(const Module &plan) {
  const Program *finish = plan.findProgram(Role::Trainer, phase::kFinish);
  bool canFlush = finish != nullptr &&
                  llvm::any_of(finish->ops, [](const Op &op) { return op.is("flush_pushes"); });
  for (const OpView &op : opsOfRoles(plan))
    if (op.op.is("push_queued") && !std::exchange(canFlush, false))
      throw planError(op, "needs a flush_pushes in trainer.finish, which serves one queue");
}

void checkMessages(const Module &plan) {
  const std::vector<Event> events = eventsOf(plan);
  const Edges edges = pairUp(events);
  for (const auto &[name, edge] : edges)
    checkAgreement(*edge.send, *edge.receive);
  checkProgress(events, edges);
  for (const OpView &op : opsOfRoles(plan))
    if (op.op.is("pull_wait"))
      checkWait(op);
  for (const Program &program : plan.programs)
    if (program.role == Role::Server)
      checkServerIsWoken(program, events);
  checkQueueIsFlushed(plan);
}

} // namespace shardc::passes
