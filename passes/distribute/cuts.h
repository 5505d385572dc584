#pragma once

#include "ir/core/builder.h"
#include "passes/needs.h"

#include <map>
#include <vector>

/// How insert-comm cuts model.step in each mode, and what those ways share.
namespace shardc::passes {

/// `sync`: servers add up all trainers' gradients, and update once.
void insertPush(ir::Module &module, ir::Program &step);
/// `async`: servers apply each trainer's gradients as they come.
void insertQueuedPush(ir::Module &module, ir::Program &step, std::vector<ir::Program> &added);
/// `geo`: trainers update their own copy, and now and then send how far it has moved.
void insertExchange(ir::Module &module, ir::Program &step, std::vector<ir::Program> &added);
/// `allreduce`: every trainer gets the sum of all gradients, and updates its own copy.
void insertAllReduce(ir::Module &module, ir::Program &step);
/// `hybrid`: that for the dense parameters, and `sync` for the tables.
void insertAllReduceAndPush(ir::Module &module, ir::Program &step);

using ValuesByParameter = std::map<std::string, ir::ValueId>;

/// Adds a trainer's op that sends the values through the send contexts, and the server's op that
/// takes them. Maps each value to what the server has of it. The counter's context carries
/// `counter`.
std::map<ir::ValueId, ir::ValueId> addShipment(ir::Module &module, ir::Builder &b,
                                               const ValuesByParameter &values,
                                               ir::ValueId counter);

/// What a step does once it has its gradients: the ops that depend on the step counter or need a
/// gradient's total. A cut takes them out, adds its own ops, and puts them back.
class Tail {
public:
  /// With `takesClip` off, the ops that work out the clip stay in the program.
  Tail(const ir::Module &module, ir::Program &step, bool takesClip);

  const ValuesByParameter &gradients() const { return gradients_; }
  ir::ValueId counter() const { return counter_; }
  std::vector<ir::Op> &ops() { return ops_; }
  /// Appends the ops, with these values in place of their keys.
  void putBack(const std::map<ir::ValueId, ir::ValueId> &replacements);

private:
  ir::Program &step_;
  ValuesByParameter gradients_;
  ir::ValueId counter_ = 0;
  std::vector<ir::Op> ops_;
};

/// For trainers that go at their own pace, gives the examples so far in whole batches, which is
/// what drives schedules.
ir::ValueId addBatchTally(const ir::Module &module, ir::Builder &b, ir::ValueId examples);
/// Has the update ops count their own runs, as Adam's correction needs, in place of the counter.
void countUpdates(ir::Builder &b, Tail &tail);
ir::Program finishProgram(const ir::Module &module);

/// The distinct lists of rows that an op carries, and for each of its tables the place of its list.
struct RowLists {
  ir::Values lists;
  ir::Ints idSets;

  void add(ir::ValueId rows);

private:
  std::map<ir::ValueId, int64_t> places_;
};

} // namespace shardc::passes
