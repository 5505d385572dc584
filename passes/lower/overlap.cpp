#include "ir/core/op_def.h"
#include "passes/analysis/refusing_ops.h"
#include "passes/lower/op_motion.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace shardc::passes {

using namespace ir;

namespace {

/// Touching fewer bytes takes about as long as handing a message over, so it hides nothing, and
/// would only separate ops that fuse could join.
constexpr int64_t kBytesWorthOverlapping = int64_t{256} << 10;

/// What an op may do in a new order. Only `Work` changes its place relative to any other kind.
enum class Turn : uint8_t { Work, Start, Wait, Fence };

/// What some ops do with parameters. Reads and updates keep their order, but two updates need
/// none, since a parameter has only one.
struct Access {
  bool reads = false, updates = false;
  /// A check of the data stays ahead of what leads to an update, so that the weights can be saved
  /// when a row is refused.
  bool mayRefuseRow = false, leadsToUpdate = false;

  bool conflictsWith(Access other) const {
    return (reads && other.updates) || (updates && other.reads) ||
           (mayRefuseRow && other.leadsToUpdate) || (leadsToUpdate && other.mayRefuseRow);
  }
  void add(Access other) {
    reads |= other.reads;
    updates |= other.updates;
    mayRefuseRow |= other.mayRefuseRow;
    leadsToUpdate |= other.leadsToUpdate;
  }
};

struct Task {
  Turn turn = Turn::Fence;
  /// The ops that must run first, beyond those that `turn` and `access` require.
  std::vector<int> after;
  Access access;
  /// The bytes that the op reads and writes; 0 if its result does not depend on the batch.
  int64_t bytes = 0;
};

Turn turnOf(const Op &op) {
  if (op.def->background != Background::None)
    return op.def->background == Background::Starts ? Turn::Start : Turn::Wait;
  return mobilityOf(op) == Mobility::Fixed ? Turn::Fence : Turn::Work;
}

/// Makes a task of each op of a program, when shown them in order.
class TaskMaker {
public:
  TaskMaker(const Module &module, const Program &program)
      : module_(module), program_(program), sources_(program.values.size()) {}

  Task next(const Op &op) {
    Task task{.turn = turnOf(op)};
    addValueOrder(op, task.after);
    const bool updates = op.def->effect == Effect::UpdatesParameters;
    task.access = {.reads = usesParameter(op),
                   .updates = updates,
                   .mayRefuseRow = mayRefuseRow(program_, op),
                   .leadsToUpdate = leadsToUpdate(op)};
    const bool varies =
        op.def->effect != Effect::None ||
        llvm::any_of(op.operands, [&](ValueId value) { return sources_[value].varies; });
    if (varies && op.def->storage != Storage::View && op.def->storage != Storage::External)
      task.bytes = bytesIn(op.operands) + bytesIn(op.results);

    const bool isParameter = op.def->storage == Storage::View
                                 ? usesParameter(op)
                                 : op.def->storage == Storage::External && varies;
    for (const ValueId result : op.results)
      sources_[result] = {.op = index_, .varies = varies, .isParameter = isParameter};
    if (op.def->binds != nullptr)
      for (const std::string &symbol : op.def->binds(op))
        binders_[symbol] = index_;
    ++index_;
    return task;
  }

private:
  /// Where a value comes from. The defaults describe an input.
  struct Source {
    int op = -1;
    bool varies = true;
    /// Whether the value lies in a parameter's own memory, which an update changes.
    bool isParameter = false;
  };

  int64_t bytesIn(const Values &values) const {
    int64_t bytes = 0;
    for (const ValueId value : values)
      bytes += module_.boundBytes(program_.typeOf(value));
    return bytes;
  }

  bool usesParameter(const Op &op) const {
    return op.def->effect == Effect::ReadsParameters ||
           llvm::any_of(op.operands, [&](ValueId value) { return sources_[value].isParameter; });
  }

  void addValueOrder(const Op &op, std::vector<int> &after) const {
    for (const ValueId operand : op.operands)
      if (sources_[operand].op >= 0)
        after.push_back(sources_[operand].op);
    // A result may have a size that none of the operands has.
    for (const ValueId result : op.results)
      for (const Dim &dim : program_.typeOf(result).shape)
        if (const auto binder = binders_.find(dim.symbol); binder != binders_.end())
          after.push_back(binder->second);
  }

  const Module &module_;
  const Program &program_;
  std::vector<Source> sources_;
  std::map<std::string, int> binders_;
  int index_ = 0;
};

class Overlapper {
public:
  Overlapper(const Module &module, Program &program)
      : program_(program), order_(program.ops.size()) {
    TaskMaker maker(module, program);
    for (const Op &op : program.ops)
      tasks_.push_back(maker.next(op));
    std::iota(order_.begin(), order_.end(), 0);
  }

  void run() {
    const llvm::MutableArrayRef<int> order(order_);
    for (size_t place = 0; place < order.size(); ++place)
      if (tasks_[order[place]].turn == Turn::Start)
        hoistLast(order.take_front(place + 1));
    for (size_t place = 0; place < order.size(); ++place)
      if (tasks_[order[place]].turn == Turn::Wait)
        sinkFirst(order.drop_front(place));

    std::vector<Op> ops;
    ops.reserve(order.size());
    for (const int index : order)
      ops.push_back(std::move(program_.ops[index]));
    program_.ops = std::move(ops);
  }

private:
  using Span = llvm::MutableArrayRef<int>;
  /// For each op of the program.
  using Marks = std::vector<bool>;

  void hoistLast(Span span) {
    const int start = span.back();
    // A start that sends gradients would separate the backward pass from the forward one, which a
    // short message cannot repay. A pull separates nothing.
    if (program_.ops[start].def->sendsGradients && tasks_[start].bytes < kBytesWorthOverlapping)
      return;
    size_t length = 1;
    while (length < span.size() && tasks_[span[span.size() - length - 1]].turn == Turn::Work)
      ++length;
    span = span.take_back(length);

    Marks isEarly(tasks_.size());
    isEarly[start] = true;
    markNeeds(span, isEarly);
    if (bytesOf(span, isEarly, /*mark=*/false) >= kBytesWorthOverlapping)
      moveForward(span, isEarly);
  }

  void sinkFirst(Span span) {
    span = span.take_while([&](int index) {
      return tasks_[index].turn == Turn::Work || tasks_[index].turn == Turn::Wait;
    });
    Marks mustWait(tasks_.size()), isEarly(tasks_.size());
    Access waiting;
    for (const int index : span) {
      const Task &task = tasks_[index];
      mustWait[index] = task.turn == Turn::Wait || task.access.conflictsWith(waiting) ||
                        llvm::any_of(task.after, [&](int earlier) { return mustWait[earlier]; });
      if (mustWait[index])
        waiting.add(task.access);
      // Constants and views stay beside their users.
      isEarly[index] = !mustWait[index] && task.bytes > 0;
    }
    markNeeds(span, isEarly);
    if (bytesOf(span, isEarly, /*mark=*/true) >= kBytesWorthOverlapping)
      moveForward(span, isEarly);
  }

  void markNeeds(Span span, Marks &marks) const {
    Access marked;
    for (const int index : llvm::reverse(span)) {
      const Task &task = tasks_[index];
      if (!marks[index] && !task.access.conflictsWith(marked))
        continue;
      marks[index] = true;
      marked.add(task.access);
      for (const int earlier : task.after)
        marks[earlier] = true;
    }
  }

  int64_t bytesOf(Span span, const Marks &marks, bool mark) const {
    int64_t bytes = 0;
    for (const int index : span)
      bytes += marks[index] == mark ? tasks_[index].bytes : 0;
    return bytes;
  }

  static void moveForward(Span span, const Marks &isEarly) {
    std::vector<int> early, late;
    for (const int index : span)
      (isEarly[index] ? early : late).push_back(index);
    std::ranges::copy(late, std::ranges::copy(early, span.begin()).out);
  }

  Program &program_;
  std::vector<Task> tasks_;
  /// The ops' indices, in the order that they will run.
  std::vector<int> order_;
};

} // namespace

void overlap(Module &module) {
  needPlan(module);
  for (Program &program : module.programs)
    // Buffers that are already shared would tie ops together in ways that no operand shows.
    if (program.role != Role::Model && program.buffers.empty())
      Overlapper(module, program).run();
}

} // namespace shardc::passes
