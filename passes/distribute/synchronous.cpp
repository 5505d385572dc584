#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "passes/analysis/placements.h"
#include "passes/distribute/buckets.h"
#include "passes/distribute/lowering.h"
#include "passes/distribute/row_gathering.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

/// Splits the update phase between the trainers, which update the replicated parameters, and the
/// servers, which update the others. Both roles get a copy of the schedule and the clip, and
/// dead-code removal later drops a copy that no update uses.
class UpdateSplitter {
public:
  /// The maps lead from each gradient to its total on that role.
  UpdateSplitter(Builder &b, ValueMap onTrainer, ValueMap onServer, std::set<ValueId> served)
      : b_(b), onTrainer_(std::move(onTrainer)), onServer_(std::move(onServer)),
        served_(std::move(served)) {}

  void add(const Op &op) {
    if (op.is("sum_squares")) {
      addNorm(op);
    } else if (op.def->effect == Effect::UpdatesParameters) {
      addUpdate(op);
    } else {
      if (llvm::any_of(op.operands, [&](ValueId id) { return served_.contains(id); }))
        served_.insert(op.results.begin(), op.results.end());
      if (op.def->isRemovable() && b_.module().cluster.servers > 0)
        addForServer(op);
      addForTrainer(op);
    }
  }

private:
  void addForTrainer(Op op) {
    replaceOperands(op, onTrainer_);
    b_.program().ops.push_back(std::move(op));
  }

  void addForServer(Op op) {
    replaceOperands(op, onServer_);
    b_.origin = op.origin;
    const Values copies = b_.addOp(op.name(), op.operands, op.attributes);
    for (const auto [result, copy] : llvm::zip(op.results, copies)) {
      b_.rename(copy, b_.program().nameOf(result) + ".server");
      onServer_[result] = copy;
    }
  }

  /// The update of only those parameters that are on the servers, or of only the others.
  Op partOf(const Op &update, bool isServed) const {
    Op part = update;
    part.operands.resize(kUpdateFirstGradient);
    Strings parameters;
    for (const auto [name, gradient] :
         llvm::zip(update.get<Strings>("parameters"),
                   llvm::drop_begin(update.operands, kUpdateFirstGradient)))
      if (served_.contains(gradient) == isServed) {
        parameters.push_back(name);
        part.operands.push_back(gradient);
      }
    part.attributes["parameters"] = parameters;
    return part;
  }

  void addUpdate(const Op &update) {
    if (Op part = partOf(update, /*isServed=*/true); part.operands.size() > kUpdateFirstGradient)
      addForServer(std::move(part));
    if (Op part = partOf(update, /*isServed=*/false); part.operands.size() > kUpdateFirstGradient)
      addForTrainer(std::move(part));
  }

  /// Each server has only its partition of a gradient, so the servers add up their sums. Every
  /// trainer has the whole of a replicated gradient, so the trainers' sum counts once.
  void addNorm(const Op &squares) {
    Op ofReplicas = squares, ofServers = squares;
    std::erase_if(ofReplicas.operands, [&](ValueId id) { return served_.contains(id); });
    std::erase_if(ofServers.operands, [&](ValueId id) { return !served_.contains(id); });
    addForTrainer(ofReplicas);
    if (ofServers.operands.empty())
      return;
    addForServer(ofServers);

    const ValueId sum = squares.results.front();
    const bool isMixed = !ofReplicas.operands.empty();
    ++norms_;
    const std::string edge =
        b_.program().phase + ".norm" + (norms_ == 1 ? "" : std::to_string(norms_));
    if (b_.module().cluster.servers > 1)
      onServer_[sum] = b_.add("sum_servers", {onServer_.at(sum)},
                              {{"edge", isMixed ? edge + ".servers" : edge}});
    if (!isMixed)
      return;
    onTrainer_[sum] = b_.add("add_servers_sum", {sum}, {{"edge", edge}});
    onServer_[sum] = b_.add("add_trainers_sum", {onServer_.at(sum)}, {{"edge", edge}});
  }

  Builder &b_;
  ValueMap onTrainer_, onServer_;
  /// The gradients of the parameters on the servers, and the values computed from them.
  std::set<ValueId> served_;
  int norms_ = 0;
};

} // namespace

void lowerSynchronousStep(Module &module, Program &step) {
  UpdatePhase updates(module, step, /*takesClip=*/true);
  const Placements placements(module);
  std::set<ValueId> reduced, pushed;
  ValuesByParameter gathered;
  for (const auto &[name, gradient] : updates.gradients()) {
    switch (placements.of(name)) {
    case Placement::Replicated:
      if (module.parameter(name).isTable)
        gathered[name] = gradient;
      else
        reduced.insert(gradient);
      break;
    case Placement::Servers:
      pushed.insert(gradient);
      break;
    }
  }

  // The all-reduces and the push do not block, so they start before the all-gathers, which do.
  Builder b(module, step);
  Buckets buckets(b, reduced);
  ValueMap onServer;
  // A server that holds no trained parameter still gets the step counter.
  if (module.cluster.servers > 0)
    onServer = addPush(module, b, updates.gradients(), updates.counter());
  ValueMap onTrainer = gatherRows(module, b, gathered);
  buckets.addWaits(onTrainer);

  UpdateSplitter splitter(b, std::move(onTrainer), std::move(onServer), std::move(pushed));
  for (const Op &op : updates.ops())
    splitter.add(op);
}

} // namespace shardc::passes
