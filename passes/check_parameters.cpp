#include "ir/core/dataflow.h"
#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

class ParameterCheck {
public:
  explicit ParameterCheck(const Module &plan) : plan_(plan), ops_(opsOfRoles(plan)) {
    for (const Program &program : plan.programs)
      definitions_[&program] = definingOps(program);
  }

  void run() {
    for (const OpView &op : ops_) {
      if (op.op.def->effect == Effect::Initializes)
        recordHolders(op);
      else if (op.op.is("gradient"))
        recordOnce(gradients_, op.get<std::string>("parameter"), op, "marks a second gradient for");
    }
    for (const Parameter &parameter : plan_.parameters)
      if (!initializers_.contains(parameter.name))
        throw badInput(plan_.file, "no startup program initializes '{}'", parameter.name)
            .fix("rebuild the plan with `shardc transpile`");
    for (const OpView &op : ops_)
      checkOp(op);
    for (const auto &[name, gradient] : gradients_)
      if (!updates_.contains(name))
        throw planError(*gradient, "would be lost: no op updates '{}'", name);
  }

private:
  using OpsByParameter = std::map<std::string, const OpView *>;

  static void recordOnce(OpsByParameter &ops, const std::string &name, const OpView &op,
                         std::string_view complaint) {
    if (const auto [first, isNew] = ops.try_emplace(name, &op); !isNew)
      throw planError(op, "{} '{}'", complaint, name)
          .note(first->second->place(), describeInProgram(*first->second) + " is the first");
  }

  void recordHolders(const OpView &op) {
    for (const std::string &name : op.get<Strings>("parameters")) {
      recordOnce(initializers_, name, op, "is the second to initialize");
      if ((servingContext(plan_, name) != nullptr) != (op.program.role == Role::Server))
        throw planError(op, "initializes '{}', which the contexts give to another role", name);
    }
  }

  void checkHeld(const OpView &op, const std::string &name) const {
    const Role holder = initializers_.at(name)->program.role;
    if (holder != op.program.role)
      throw planError(op, "uses '{}', which only {}s hold", name, nameOf(holder));
  }

  void checkOp(const OpView &op) {
    if (op.op.def->effect == Effect::ReadsParameters) {
      checkHeld(op, op.get<std::string>("parameter"));
      if (op.program.role == Role::Server)
        throw planError(op, "reads a parameter of which a server has only a piece");
    } else if (op.op.def->effect == Effect::UpdatesParameters) {
      checkUpdate(op);
    } else if (op.op.is("push")) {
      checkPush(op);
    } else if (op.op.is("sum_squares") && op.program.role == Role::Server) {
      checkNormIsGlobal(op);
    }
  }

  /// The parameter whose gradient this value is, as marked or as merged; else empty.
  std::string gradientOwner(const OpView &user, ValueId value) const {
    const Op *source = definitions_.at(&user.program)[value];
    if (source != nullptr && source->is("gradient"))
      return source->get<std::string>("parameter");
    if (source == nullptr || !source->is("merge_push"))
      return "";
    const OpView merge{.module = plan_, .program = user.program, .op = *source};
    const size_t index = llvm::find(source->results, value) - source->results.begin();
    const Parameter *parameter = cargoOf(merge, Direction::Send)[index].parameter;
    return parameter == nullptr ? "" : parameter->name;
  }

  void checkIsGradient(const OpView &op, size_t operand, const std::string &name) const {
    if (gradientOwner(op, op.op.operands[operand]) != name)
      throw planError(op, "takes '{}' for the gradient of '{}', which it is not",
                      op.program.nameOf(op.op.operands[operand]), name);
  }

  void checkUpdate(const OpView &op) {
    if (op.program.phase != phase::kStep ||
        (op.program.role == Role::Trainer && plan_.cluster.trainers > 1))
      throw planError(op, "would make the weights differ from those of one process");
    for (const auto [index, name] : llvm::enumerate(op.get<Strings>("parameters"))) {
      checkHeld(op, name);
      recordOnce(updates_, name, op, "would apply a second update to");
      checkIsGradient(op, kUpdateFirstGradient + index, name);
    }
  }

  void checkPush(const OpView &op) {
    for (const auto [index, item] : llvm::enumerate(cargoOf(op, Direction::Send))) {
      if (item.parameter == nullptr)
        continue;
      const std::string &name = item.parameter->name;
      recordOnce(pushes_, name, op, "is the second to push the gradient of");
      checkIsGradient(op, index, name);
      const CommContext *home = servingContext(plan_, name);
      const auto sameCut = [](const Section &a, const Section &b) {
        return a.server == b.server && a.size == b.size;
      };
      if (home == nullptr || home->parameters != item.context->parameters ||
          !std::ranges::equal(home->sections, item.context->sections, sameCut))
        throw planError(op,
                        "cuts the gradient of '{}' as '{}' says, which is not how the servers "
                        "hold it",
                        name, item.context->name);
    }
  }

  void checkNormIsGlobal(const OpView &squares) const {
    if (plan_.cluster.servers == 1)
      return;
    for (const OpView &op : ops_)
      if (&op.program == &squares.program && !op.op.is("sum_servers") &&
          llvm::is_contained(op.op.operands, squares.op.results.front()))
        throw planError(op, "takes the norm of one server's pieces for that of all");
  }

  const Module &plan_;
  std::vector<OpView> ops_;
  std::map<const Program *, std::vector<const Op *>> definitions_;
  OpsByParameter initializers_, gradients_, pushes_, updates_;
};

} // namespace

void checkParameters(const Module &plan) { ParameterCheck(plan).run(); }

} // namespace shardc::passes
