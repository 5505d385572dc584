#pragma once

#include "ir/core/builder.h"
#include "passes/needs.h"

#include <map>
#include <vector>

/// The three ways in which insert-comm lowers model.step, and the parts that they share.
namespace shardc::passes {

/// The ids that all trainers ask of this one, for one sharded table.
struct AskedRows {
  /// The token of the `exchange_ids`.
  ir::ValueId exchange = 0;
  /// The distinct ids, and an inverse index into them for each that was asked.
  ir::ValueId distinct = 0, inverse = 0;
};
using AskedRowsByTable = std::map<std::string, AskedRows>;

/// Sums all trainers' gradients wherever each group is placed, and updates the group there.
void lowerSynchronousStep(ir::Module &module, ir::Program &step, const AskedRowsByTable &asked);
/// Has the servers apply each trainer's gradients as they arrive.
void lowerAsyncStep(ir::Module &module, ir::Program &step, std::vector<ir::Program> &added);
/// Has each trainer update its own copy, and send its deltas every few steps.
void lowerGeoStep(ir::Module &module, ir::Program &step, std::vector<ir::Program> &added);

using ValuesByParameter = std::map<std::string, ir::ValueId>;
using ValueMap = std::map<ir::ValueId, ir::ValueId>;

/// Adds each of the trainers' `terms`, in order, to the row of `rows` that its inverse index names.
/// Gives the row-sparse total of `gradient`.
ir::ValueId addTotalOfRows(ir::Builder &b, const std::string &table, ir::ValueId gradient,
                           ir::ValueId terms, ir::ValueId rows, ir::ValueId inverse);

void replaceOperands(ir::Op &op, const ValueMap &replacements);

/// Adds a trainer's op that pushes the values through the send contexts, and the server's op that
/// takes them. Maps each pushed value to the server's partition of it. The step counter's context
/// carries `counter`.
ValueMap addPush(ir::Module &module, ir::Builder &b, const ValuesByParameter &values,
                 ir::ValueId counter);

/// The ops that a step runs once it has its gradients: those that depend on the step counter or
/// need a gradient's total. A lowering takes them out of the step, adds its communication, and
/// appends them again.
class UpdatePhase {
public:
  /// With `takesClip` off, the ops that compute the clip stay in the step.
  UpdatePhase(const ir::Module &module, ir::Program &step, bool takesClip);

  const ValuesByParameter &gradients() const { return gradients_; }
  ir::ValueId counter() const { return counter_; }
  std::vector<ir::Op> &ops() { return ops_; }
  /// Appends the ops to the step, with their operands replaced.
  void putBack(const ValueMap &replacements);

private:
  ir::Program &step_;
  ValuesByParameter gradients_;
  ir::ValueId counter_ = 0;
  std::vector<ir::Op> ops_;
};

/// Counts the examples so far in whole batches. That count drives the learning-rate schedule when
/// trainers step at their own pace.
ir::ValueId addBatchTally(const ir::Module &module, ir::Builder &b, ir::ValueId examples);
/// Has the optimizers count their own runs in place of steps, as Adam's bias correction needs.
void countUpdates(ir::Builder &b, UpdatePhase &updates);

ir::Program programOfOneOp(const ir::Module &module, const char *phase, ir::OpName op,
                           ir::Attributes attributes = {});

/// The distinct lists of row ids that an op carries, and for each table the index of its list.
struct RowLists {
  ir::Values lists;
  ir::Ints idSets;

  void add(ir::ValueId rows);

private:
  std::map<ir::ValueId, int64_t> indices_;
};

} // namespace shardc::passes
