#include "passes/distribute/row_gathering.h"

#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"
#include "passes/distribute/insertions.h"

namespace shardc::passes {

using namespace ir;

namespace {

class RowGathering {
public:
  RowGathering(Module &module, Builder &b)
      : module_(module), b_(b), step_(b.program()), early_(step_) {
    const std::vector<const Op *> definitions = definingOps(step_);
    for (const auto &[name, gradient] : gradientsOf(step_))
      if (const Op *source = definitions[definitions[gradient]->operands.front()];
          source != nullptr && source->is("row_sparse"))
        rowsOfGradients_[gradient] = source->operands.front();
    for (const Op &op : step_.ops)
      if (op.is("pull_start"))
        for (const ValueId rows : op.operands)
          pullsOfRows_[rows] = op.results.front();
  }

  /// Must follow the last `totalOf`.
  void finish() { early_.apply(); }

  ValueId totalOf(const Parameter &table, ValueId gradient) {
    if (!rowsOfGradients_.contains(gradient))
      throw lacks(module_, fmt::format("a row-sparse gradient of '{}'", table.name),
                  "derive-backward");
    const Gathered &rows = gathered(rowsOfGradients_.at(gradient), table);
    const std::string name = step_.nameOf(gradient);
    const ValueId all = b_.add("all_gather", {rows.shares, gradient},
                               {{"edge", step_.phase + "." + name}, {"size", rows.size}});
    b_.rename(all, name + ".all");
    return addTotalOfRows(b_, table.name, gradient, all, rows.merged, rows.inverse);
  }

private:
  /// One list of rows on all trainers. Tables that share the list share this too.
  struct Gathered {
    ValueId shares = 0;
    /// The symbol for the length of all the lists together.
    std::string size;
    /// The distinct ids of all lists, and the inverse indices into them.
    ValueId merged = 0, inverse = 0;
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
    b_.rename(lists.inverse = results[1], name + ".inverse");
    // If a table on the servers shares these ids, its pull starts first and overlaps the gather.
    const auto pull = pullsOfRows_.find(rows);
    early_.takeLast(step_.ops.size() - opsBefore, pull == pullsOfRows_.end() ? rows : pull->second);
    return lists;
  }

  Module &module_;
  Builder &b_;
  Program &step_;
  Insertions early_;
  ValueMap rowsOfGradients_, pullsOfRows_;
  std::map<ValueId, Gathered> gathered_;
};

} // namespace

ValueMap gatherRows(Module &module, Builder &b, const ValuesByParameter &gradients) {
  RowGathering rows(module, b);
  ValueMap totals;
  for (const auto &[name, gradient] : gradients)
    totals[gradient] = rows.totalOf(module.parameter(name), gradient);
  rows.finish();
  return totals;
}

} // namespace shardc::passes
