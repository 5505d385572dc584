#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

/// The ops that carry a trainer's own update to the servers and back.
constexpr auto kDeltaOps =
    std::to_array<OpName>({"keep_base", "take_deltas", "add_deltas", "assign"});

class ParameterCheck {
public:
  explicit ParameterCheck(const Module &plan)
      : plan_(plan), ops_(opsOfRoles(plan)), served_(plan), sources_(plan) {}

  void run() {
    checkPlacements();
    for (const OpView &op : ops_) {
      if (op.op.def->effect == Effect::Initializes)
        recordHolders(op);
      else if (op.op.is("gradient"))
        recordOnce(gradients_, op.get<std::string>("parameter"), op, "marks a second gradient for");
    }
    for (const Parameter &parameter : plan_.parameters)
      if (!initializers_[homeOf(parameter.name)].contains(parameter.name))
        throw badInput(plan_.file, "no startup program initializes '{}'", parameter.name)
            .fix("rebuild the plan with `shardc transpile`");
    for (const OpView &op : ops_)
      checkOp(op);
    for (const auto &[name, gradient] : gradients_)
      if (!updates_.contains(name))
        throw planError(*gradient, "would be lost: no op updates '{}'", name);
    for (const auto &[name, update] : updates_)
      if (update->program.role == Role::Trainer)
        checkOwnUpdateIsShared(name, *update);
  }

private:
  using OpsByParameter = std::map<std::string, const OpView *>;

  static void recordOnce(OpsByParameter &ops, const std::string &name, const OpView &op,
                         std::string_view complaint) {
    if (const auto [first, isNew] = ops.try_emplace(name, &op); !isNew)
      throw planError(op, "{} '{}'", complaint, name)
          .note(first->second->place(), describeInProgram(*first->second) + " is the first");
  }

  void checkPlacements() const {
    for (const Group &group : plan_.groups)
      for (const std::string &name : group.parameters)
        if (group.placement == Placement::Servers && !served_.contains(name))
          throw badInput(plan_.file, "'{}' is placed on the servers, but has no receive context",
                         name)
              .fix("rebuild the plan with `shardc transpile`");
  }

  /// The role whose copy is the one that counts.
  Role homeOf(const std::string &name) const {
    return served_.contains(name) ? Role::Server : Role::Trainer;
  }

  void recordHolders(const OpView &op) {
    for (const std::string &name : op.get<Strings>("parameters")) {
      recordOnce(initializers_[op.program.role], name, op, "is the second to initialize");
      if (op.program.role == Role::Server && homeOf(name) != Role::Server)
        throw planError(op, "initializes '{}', which the contexts give to another role", name);
    }
  }

  void checkHeld(const OpView &op, const std::string &name) {
    if (!initializers_[op.program.role].contains(name))
      throw planError(op, "uses '{}', which only {}s hold", name, nameOf(homeOf(name)));
    if (const int holder = initializers_[op.program.role].at(name)->program.rank;
        holder != op.program.rank)
      throw planError(op, "uses '{}', which only rank {} holds", name, holder);
  }

  void checkDeltaOp(const OpView &op) {
    for (const auto [index, name] : llvm::enumerate(op.get<Strings>("parameters"))) {
      checkHeld(op, name);
      recordOnce(deltaOps_[op.op.name()], name, op, "is the second of its kind for");
      if (op.operandCount() > 0)
        checkIsGradient(op, index, name);
      if (op.op.is("keep_base") && updates_.contains(name))
        throw planError(op, "comes after the update of '{}'", name);
    }
  }

  /// A trainer's update of its own copy must reach the servers, and come back with the others'.
  void checkOwnUpdateIsShared(const std::string &name, const OpView &update) {
    if (!plan_.cluster.isAsynchronous() && !served_.contains(name))
      return;
    for (std::string_view kind : kDeltaOps) {
      if (kind == "assign" && plan_.parameter(name).isTable)
        kind = "return_rows";
      if (plan_.cluster.geoSteps == 0 || !deltaOps_[kind].contains(name))
        throw planError(update, "changes only this trainer's '{}': the plan has no {} for it", name,
                        kind);
    }
  }

  void checkCacheOp(const OpView &op) {
    for (const CommItem &item : itemsOf(op, Direction::Receive)) {
      const std::string &name = item.parameter->name;
      checkHeld(op, name);
      recordOnce(deltaOps_[op.op.name()], name, op, "is the second of its kind for");
      if (op.op.is("fetch_rows"))
        fetched_[name] = {&op.program, op.op.operands[item.idSet]};
      else if (updates_.contains(name) && !deltaOps_["take_deltas"].contains(name))
        throw planError(op, "drops the rows of '{}' before take_deltas has seen them", name);
    }
  }

  /// A row that is not in the cache would read as zeros.
  void checkIsFetched(const OpView &read, const std::string &name) {
    if (served_.isOnlyCached(read.program.role, plan_.parameter(name)) &&
        (!read.op.is("read_rows") ||
         fetched_[name] != std::pair(&read.program, read.op.operands.front())))
      throw planError(read, "reads rows of '{}' that no fetch_rows has brought", name);
  }

  void checkOp(const OpView &op) {
    if (op.op.def->effect == Effect::ReadsParameters) {
      checkHeld(op, op.get<std::string>("parameter"));
      if (op.program.role == Role::Server)
        throw planError(op, "reads a parameter of which a server has only a partition");
      checkIsFetched(op, op.get<std::string>("parameter"));
    } else if (op.op.isOneOf({"fetch_rows", "return_rows"})) {
      checkCacheOp(op);
    } else if (op.op.def->effect == Effect::UpdatesParameters) {
      checkUpdate(op);
    } else if (op.op.def->effect == Effect::ChangesState) {
      checkDeltaOp(op);
    } else if (op.op.def->isPush()) {
      checkPush(op);
    }
    if (op.program.role == Role::Server && plan_.cluster.servers > 1)
      checkNormIsGlobal(op);
  }

  /// The parameter whose gradient, delta or fresh value this is; else empty.
  std::string gradientOwner(const OpView &user, ValueId value) {
    const auto [source, index] = sources_.of(user.program, value);
    if (source == nullptr)
      return "";
    if (source->is("gradient"))
      return source->get<std::string>("parameter");
    if (source->is("scale_gradient"))
      return gradientOwner(user, source->operands.front());
    if (source->is("take_deltas"))
      return source->get<Strings>("parameters")[index];
    const bool isPushed = source->def->takesPush();
    if (!isPushed && !source->is("await_changes"))
      return "";
    std::vector<CommItem> &items = itemsOfSources_[source];
    if (items.empty())
      items = itemsOf({.module = plan_, .program = user.program, .op = *source},
                      isPushed ? Direction::Send : Direction::Receive);
    const Parameter *parameter = items[index].parameter;
    return parameter == nullptr ? "" : parameter->name;
  }

  void checkIsGradient(const OpView &op, size_t operand, const std::string &name) {
    const bool takesTotal = plan_.cluster.sumsGradients() && op.program.role == Role::Trainer &&
                            op.op.def->effect == Effect::UpdatesParameters;
    if ((takesTotal ? ownerOfTotal(sources_, op, operand)
                    : gradientOwner(op, op.op.operands[operand])) != name)
      throw planError(op, "takes '{}' for the gradient of '{}', which it is not",
                      op.program.nameOf(op.op.operands[operand]), name);
  }

  void checkUpdate(const OpView &op) {
    if (op.program.phase != phase::kStep)
      throw planError(op, "belongs in a step program");
    for (const auto [index, name] : llvm::enumerate(op.get<Strings>("parameters"))) {
      checkHeld(op, name);
      recordOnce(updates_, name, op, "would apply a second update to");
      checkIsGradient(op, kUpdateFirstGradient + index, name);
    }
  }

  void checkPush(const OpView &op) {
    for (const auto [index, item] : llvm::enumerate(itemsOf(op, Direction::Send))) {
      if (item.parameter == nullptr)
        continue;
      const std::string &name = item.parameter->name;
      recordOnce(pushes_, name, op, "is the second to push the gradient of");
      checkIsGradient(op, index, name);
      if (name != item.context->parameters.front())
        continue;
      const CommContext *home = served_.contextOf(name);
      const auto samePartition = [](const Section &a, const Section &b) {
        return a.server == b.server && a.size == b.size;
      };
      if (home == nullptr || home->parameters != item.context->parameters ||
          !std::ranges::equal(home->sections, item.context->sections, samePartition))
        throw planError(
            op,
            "partitions the gradient of '{}' as '{}' says, which is not how the servers "
            "hold it",
            name, item.context->name);
    }
  }

  void checkNormIsGlobal(const OpView &op) const {
    for (size_t index = 0; index < op.operandCount(); ++index)
      if (!op.op.is("sum_servers") &&
          sources_.named(op.program, &op.op, index, "sum_squares") != nullptr)
        throw planError(op, "takes the norm of one server's partition for that of all");
  }

  const Module &plan_;
  std::vector<OpView> ops_;
  ServedParameters served_;
  ValueSources sources_;
  std::map<const Op *, std::vector<CommItem>> itemsOfSources_;
  std::map<Role, OpsByParameter> initializers_;
  std::map<std::string_view, OpsByParameter> deltaOps_;
  std::map<std::string, std::pair<const Program *, ValueId>> fetched_;
  OpsByParameter gradients_, pushes_, updates_;
};

} // namespace

void checkParameters(const Module &plan) { ParameterCheck(plan).run(); }

} // namespace shardc::passes
