#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "passes/analysis/placements.h"
#include "passes/distribute/buckets.h"
#include "passes/distribute/lowering.h"
#include "passes/distribute/row_exchange.h"
#include "passes/distribute/row_gathering.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

/// Splits the update phase between the trainers, which update the parameters that they hold, and
/// the servers, which update the others. Both roles get a copy of the schedule and the clip, and
/// dead-code removal later drops a copy that no update uses.
class UpdateSplitter {
public:
  /// The maps lead from each gradient to its total on that role.
  UpdateSplitter(Builder &b, ValueMap onTrainer, ValueMap onServer, std::set<ValueId> served,
                 std::set<ValueId> sharded)
      : b_(b), onTrainer_(std::move(onTrainer)), onServer_(std::move(onServer)),
        served_(std::move(served)), sharded_(std::move(sharded)) {}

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

  /// The squares of the gradients that trainers hold. Every trainer has the whole of a replicated
  /// gradient, which thus counts once, but only its partition of a sharded one.
  Op squaresOnTrainers(Op squares, const std::string &edge) {
    Values partitions;
    for (const ValueId gradient : squares.operands)
      if (sharded_.contains(gradient))
        partitions.push_back(onTrainer_.at(gradient));
    std::erase_if(squares.operands,
                  [&](ValueId id) { return served_.contains(id) || sharded_.contains(id); });
    if (!partitions.empty())
      squares.operands.insert(
          squares.operands.begin(),
          b_.add("all_reduce", {b_.add("sum_squares", partitions)}, {{"edge", edge + ".shards"}}));
    return squares;
  }

  /// Each server has only its partition of a gradient, so the servers add up their sums.
  void addNorm(const Op &squares) {
    const auto isAmong = [&](const std::set<ValueId> &gradients) {
      return llvm::any_of(squares.operands, [&](ValueId id) { return gradients.contains(id); });
    };
    norms_ += isAmong(served_) || isAmong(sharded_) ? 1 : 0;
    const std::string edge =
        b_.program().phase + ".norm" + (norms_ == 1 ? "" : std::to_string(norms_));
    const Op ofTrainers = squaresOnTrainers(squares, edge);
    addForTrainer(ofTrainers);
    if (!isAmong(served_))
      return;
    Op ofServers = squares;
    std::erase_if(ofServers.operands, [&](ValueId id) { return !served_.contains(id); });
    addForServer(ofServers);

    const ValueId sum = squares.results.front();
    const bool isMixed = !ofTrainers.operands.empty();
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
  std::set<ValueId> sharded_;
  int norms_ = 0;
};

} // namespace

void lowerSynchronousStep(Module &module, Program &step, const AskedRowsByTable &asked) {
  UpdatePhase updates(module, step, /*takesClip=*/true);
  const Placements placements(module);
  std::set<ValueId> reduced, pushed, sharded;
  ValuesByParameter gathered, exchanged;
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
    case Placement::Sharded:
      sharded.insert(gradient);
      exchanged[name] = gradient;
      break;
    }
  }

  // The all-reduces and the push do not block, so they start before the other collectives.
  Builder b(module, step);
  Buckets buckets(b, reduced);
  ValueMap onServer;
  // A server that holds no trained parameter still gets the step counter.
  if (module.cluster.servers > 0)
    onServer = addPush(module, b, updates.gradients(), updates.counter());
  ValueMap onTrainer = gatherRows(module, b, gathered);
  onTrainer.merge(sumAtOwners(b, asked, exchanged));
  buckets.addWaits(onTrainer);

  UpdateSplitter splitter(b, std::move(onTrainer), std::move(onServer), std::move(pushed),
                          std::move(sharded));
  for (const Op &op : updates.ops())
    splitter.add(op);
}

} // namespace shardc::passes
