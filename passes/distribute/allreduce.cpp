#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"
#include "passes/distribute/buckets.h"
#include "passes/distribute/cuts.h"
#include "passes/distribute/insertions.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

/// Gives every trainer the tables' gradients for the rows that any of them has read.
class RowGathering {
public:
  RowGathering(Module &module, Builder &b)
      : module_(module), b_(b), step_(b.program()), early_(step_) {
    const std::vector<const Op *> definitions = definingOps(step_);
    for (const auto &[name, gradient] : gradientsOf(step_))
      if (const Op *source = definitions[definitions[gradient]->operands.front()];
          source != nullptr && source->is("row_sparse"))
        rowsOfGradients_[gradient] = source->operands.front();
  }

  /// Comes after the last `totalOf`.
  void finish() { early_.apply(); }

  /// The sum of a table's gradient over the trainers, in rank order, and still row-sparse.
  ValueId totalOf(const Parameter &table, ValueId gradient) {
    if (!rowsOfGradients_.contains(gradient))
      throw lacks(module_, fmt::format("a row-sparse gradient of '{}'", table.name),
                  "derive-backward");
    const Gathered &rows = gathered(rowsOfGradients_.at(gradient), table);
    const std::string name = step_.nameOf(gradient);
    const ValueId all = b_.add("all_gather", {rows.shares, gradient},
                               {{"edge", step_.phase + "." + name}, {"size", rows.size}});
    b_.rename(all, name + ".all");
    Shape shape = table.shape;
    shape.front() = b_.shapeOf(rows.merged).front();
    const ValueId sums = b_.add("lookup_grad", {all, rows.places}, {{"shape", shape}});
    const ValueId total = b_.add("row_sparse", {rows.merged, sums}, {{"parameter", table.name}});
    b_.rename(total, name + ".total");
    return total;
  }

private:
  /// One list of rows on all trainers. Tables that share the list share this too.
  struct Gathered {
    ValueId shares = 0;
    /// The symbol for the length of all the lists together.
    std::string size;
    /// The distinct rows, and where each of all the lists' rows is among them.
    ValueId merged = 0, places = 0;
  };

  /// The ids travel before the forward pass, where no bucket is in their way.
  const Gathered &gathered(ValueId rows, const Parameter &table) {
    const auto [found, isNew] = gathered_.try_emplace(rows);
    Gathered &lists = found->second;
    if (!isNew)
      return lists;
    const int64_t height = table.isHashed ? kMaxElements : table.rows();
    const int64_t each = std::min(module_.bound(b_.shapeOf(rows).front()), height);
    const int64_t most = std::min(each * module_.cluster.trainers, kMaxElements);
    const std::string name = step_.nameOf(rows), edge = step_.phase + "." + name;
    lists.size = module_.addSymbol("G", most);

    const size_t opsBefore = step_.ops.size();
    lists.shares =
        b_.add("count_shares", {rows}, {{"edge", edge + ".shares"}, {"size", lists.size}});
    b_.rename(lists.shares, name + ".shares");
    const ValueId all =
        b_.add("all_gather", {lists.shares, rows}, {{"edge", edge}, {"size", lists.size}});
    b_.rename(all, name + ".all");
    Attributes attributes = attributesFor(IdReading());
    attributes["parameter"] = table.name;
    attributes["count"] = module_.addSymbol("R", std::min(most, height));
    const Values results = b_.addOp("distinct_ids", {all}, attributes);
    b_.rename(lists.merged = results[0], name + ".merged");
    b_.rename(lists.places = results[1], name + ".places");
    early_.takeLast(step_.ops.size() - opsBefore, rows);
    return lists;
  }

  Module &module_;
  Builder &b_;
  Program &step_;
  Insertions early_;
  std::map<ValueId, ValueId> rowsOfGradients_;
  std::map<ValueId, Gathered> gathered_;
};

} // namespace

void insertAllReduce(Module &module, Program &step) {
  Tail tail(module, step, /*takesClip=*/true);
  Builder b(module, step);
  Buckets buckets(b);
  RowGathering rows(module, b);
  std::map<ValueId, ValueId> totals;
  for (const auto &[name, gradient] : tail.gradients())
    if (const Parameter &parameter = module.parameter(name); parameter.isTable)
      totals[gradient] = rows.totalOf(parameter, gradient);
  rows.finish();
  buckets.addWaits(totals);
  tail.putBack(totals);
}

} // namespace shardc::passes
