#include "ir/core/op_def.h"
#include "passes/comm/cuts.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// A size for the rows of a table that this many trainers touch between two exchanges.
static std::string addRowsSymbol(Module &module, std::string_view prefix, const Type &gradient,
                                 const Parameter &table, int trainers) {
  const double touched = static_cast<double>(module.bound(gradient.shape.front())) * trainers *
                         module.cluster.geoSteps;
  // Only a guess for a hashed table, which gets more room if it needs it.
  constexpr int64_t kGuess = int64_t{1} << 20;
  const auto most = static_cast<double>(table.isHashed ? kGuess : table.rows());
  return module.addSymbol(prefix, static_cast<int64_t>(std::min(touched, most)));
}

static void addDeltas(Module &module, Builder &b, const Program &step,
                      const ValuesByParameter &gradients) {
  Strings names, sizes;
  for (const auto &[name, gradient] : gradients) {
    names.push_back(name);
    if (module.parameter(name).isTable)
      sizes.push_back(addRowsSymbol(module, "D", step.typeOf(gradient), module.parameter(name), 1));
  }
  const Values deltas = b.addOp("take_deltas", {}, {{"parameters", names}, {"sizes", sizes}});
  ValuesByParameter byName;
  for (const auto [name, delta] : llvm::zip(names, deltas)) {
    b.rename(delta, name + ".delta");
    byName[name] = delta;
  }
  const std::map<ValueId, ValueId> onServer = addShipment(module, b, byName, /*counter=*/0);
  Values taken;
  for (const ValueId delta : deltas) {
    if (!onServer.contains(delta))
      throw lacks(module, "a send context for each gradient", "build-contexts");
    taken.push_back(onServer.at(delta));
  }
  b.addOp("add_deltas", taken, {{"parameters", names}});
}

static void addRefresh(Module &module, Builder &b, const Program &step,
                       const ValuesByParameter &gradients) {
  Strings contexts, names, sizes;
  Ints idSets;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Receive || !gradients.contains(context.parameters.front()))
      continue;
    contexts.push_back(context.name);
    llvm::append_range(names, context.parameters);
    if (context.kind == ContextKind::Sparse) {
      idSets.push_back(std::ssize(idSets));
      sizes.push_back(addRowsSymbol(module, "C", step.typeOf(gradients.at(names.back())),
                                    module.parameter(names.back()), module.cluster.trainers));
    }
  }
  Attributes route{{"edge", "exchange.changes"}, {"contexts", contexts}, {"id_sets", idSets}};
  b.addOp("serve_changes", {}, route);
  route["sizes"] = sizes;
  const Values fresh = b.addOp("await_changes", {}, route);
  for (const auto [name, value] : llvm::zip(names, fresh))
    b.rename(value, name);
  b.addOp("assign", fresh, {{"parameters", names}});
}

void insertExchange(Module &module, Program &step, std::vector<Program> &added) {
  Tail tail(module, step, /*takesClip=*/true);
  Builder b(module, step);
  ValueId batches = 0;
  {
    // A step with no example would still decay the weights and the optimizer's state.
    const Builder::Insertion insertion = b.insertAt(0);
    batches = addBatchTally(module, b, b.add("example_count", {}));
    b.addOp("skip_unless", {b.add("example_count", {}, {{"own", int64_t{1}}})});
  }
  const auto names = llvm::make_first_range(tail.gradients());
  const auto gradients = llvm::make_second_range(tail.gradients());
  b.addOp("keep_base", {gradients.begin(), gradients.end()},
          {{"parameters", Strings(names.begin(), names.end())}});
  countUpdates(b, tail);
  tail.putBack({{tail.counter(), batches}});

  // The schedule runs on the trainers, so the servers need no counter.
  std::erase_if(module.contexts, [](const CommContext &context) {
    return context.kind == ContextKind::StepCounter;
  });
  Program exchange{.phase = phase::kExchange};
  Builder exchanger(module, exchange);
  addDeltas(module, exchanger, step, tail.gradients());
  addRefresh(module, exchanger, step, tail.gradients());
  added.push_back(std::move(exchange));
  added.push_back(finishProgram(module));
}

} // namespace shardc::passes
