#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "passes/distribute/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// A size for the rows of a table that a trainer touches between two exchanges.
static std::string addTouchedSymbol(Module &module, const Type &gradient, const Parameter &table) {
  const double touched =
      static_cast<double>(module.bound(gradient.shape.front())) * module.cluster.geoSteps;
  // Only a guess for a hashed table, which gets more room if it needs it.
  constexpr int64_t kGuess = int64_t{1} << 20;
  const auto most = static_cast<double>(table.isHashed ? kGuess : table.rows());
  return module.addSymbol("D", static_cast<int64_t>(std::min(touched, most)));
}

static void addDeltas(Module &module, Builder &b, const Program &step,
                      const ValuesByParameter &gradients) {
  Strings names, sizes;
  for (const auto &[name, gradient] : gradients) {
    names.push_back(name);
    if (module.parameter(name).isTable)
      sizes.push_back(addTouchedSymbol(module, step.typeOf(gradient), module.parameter(name)));
  }
  const Values deltas = b.addOp("take_deltas", {}, {{"parameters", names}, {"sizes", sizes}});
  ValuesByParameter byName;
  for (const auto [name, delta] : llvm::zip(names, deltas)) {
    b.rename(delta, name + ".delta");
    byName[name] = delta;
  }
  const ValueMap onServer = addPush(module, b, byName, /*counter=*/0);
  Values taken;
  for (const ValueId delta : deltas) {
    if (!onServer.contains(delta))
      throw lacks(module, "a send context for each gradient", "build-contexts");
    taken.push_back(onServer.at(delta));
  }
  b.addOp("add_deltas", taken, {{"parameters", names}});
}

static void addRefresh(Module &module, Builder &b, const ValuesByParameter &gradients) {
  Strings contexts, names;
  for (const CommContext &context : module.contexts)
    if (context.direction == Direction::Receive && context.kind == ContextKind::Dense &&
        gradients.contains(context.parameters.front())) {
      contexts.push_back(context.name);
      llvm::append_range(names, context.parameters);
    }
  // Either wait ends only once the servers have the deltas, which the next fetch must see.
  if (contexts.empty()) {
    b.addOp("flush_pushes", {});
    return;
  }
  const Attributes route{{"edge", "exchange.changes"}, {"contexts", contexts}};
  b.addOp("serve_changes", {}, route);
  const Values fresh = b.addOp("await_changes", {}, route);
  for (const auto [name, value] : llvm::zip(names, fresh))
    b.rename(value, name);
  b.addOp("assign", fresh, {{"parameters", names}});
}

/// Has the step fill the trainer's caches before it reads any table. Gives the route, if any.
static std::optional<Attributes> insertFetch(const Module &module, Program &step) {
  Strings contexts;
  RowLists rows;
  ValuesByParameter rowsRead;
  for (const Op &op : step.ops)
    if (op.is("read_rows"))
      rowsRead.emplace(op.get<std::string>("parameter"), op.operands.front());
  for (const CommContext &context : module.contexts)
    if (context.direction == Direction::Receive && context.kind == ContextKind::Sparse &&
        rowsRead.contains(context.parameters.front())) {
      contexts.push_back(context.name);
      rows.add(rowsRead.at(context.parameters.front()));
    }
  if (contexts.empty())
    return std::nullopt;
  Attributes route{{"edge", "step.fetch"}, {"contexts", contexts}, {"id_sets", rows.idSets}};
  Builder b(module, step);
  const Builder::Insertion insertion = b.insertAt(hoist(step, rows.lists));
  b.addOp("fetch_rows", rows.lists, route);
  return route;
}

void lowerGeoStep(Module &module, Program &step, std::vector<Program> &added) {
  std::optional<Attributes> cached = insertFetch(module, step);
  UpdatePhase updates(module, step, /*takesClip=*/true);
  Builder b(module, step);
  ValueId batches = 0;
  {
    // A step with no example would still decay the weights and the optimizer's state.
    const Builder::Insertion insertion = b.insertAt(0);
    batches = addBatchTally(module, b, b.add("example_count", {}));
    b.addOp("skip_unless", {b.add("example_count", {}, {{"own", int64_t{1}}})});
  }
  const auto names = llvm::make_first_range(updates.gradients());
  const auto gradients = llvm::make_second_range(updates.gradients());
  b.addOp("keep_base", {gradients.begin(), gradients.end()},
          {{"parameters", Strings(names.begin(), names.end())}});
  countUpdates(b, updates);
  updates.putBack({{updates.counter(), batches}});

  // The schedule runs on the trainers, so the servers need no counter.
  module.contexts.eraseIf(
      [](const CommContext &context) { return context.kind == ContextKind::StepCounter; });
  Program exchange{.phase = phase::kExchange};
  Builder exchanger(module, exchange);
  addDeltas(module, exchanger, step, updates.gradients());
  addRefresh(module, exchanger, updates.gradients());
  if (cached) {
    added.push_back(programOfOneOp(module, "fetch", "serve_rows", *cached));
    (*cached)["edge"] = "exchange.state";
    exchanger.addOp("return_rows", {}, *cached);
    added.push_back(programOfOneOp(module, "state", "mix_state", *cached));
  }
  added.push_back(std::move(exchange));
  added.push_back(programOfOneOp(module, phase::kFinish, "flush_pushes"));
}

} // namespace shardc::passes
