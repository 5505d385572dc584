#pragma once

#include "ir/core/op_def.h"

#include <map>
#include <set>
#include <vector>

/// The parts of verify-cluster, in the order that they run. Each may assume those before it.
namespace shardc::passes {

/// In `staged`, all ranks have the same phases, and their sends and receives meet in one order.
void checkStages(const ir::Module &plan);
/// Every edge has one sending and one receiving op, which agree, and no waits form a cycle.
void checkMessages(const ir::Module &plan);
/// Every trainer joins each collective, each bucket is waited for once, and what updates a
/// replicated parameter is a sum over all trainers.
void checkCollectives(const ir::Module &plan);
/// Ids of sharded tables go to the rows' owners, rows and gradients travel by the same lists, and a
/// norm counts every trainer's partition.
void checkExchanges(const ir::Module &plan);
/// Each parameter is set up by the role that uses it, and each gradient reaches one update.
void checkParameters(const ir::Module &plan);

/// Where the values of a plan's programs come from.
class ValueSources {
public:
  explicit ValueSources(const ir::Module &plan);

  struct Source {
    /// Null for an input.
    const ir::Op *op = nullptr;
    /// The value's index among the op's results.
    size_t result = 0;
  };
  Source of(const ir::Program &program, ir::ValueId value) const {
    return sources_.at(&program)[value];
  }
  /// The op that makes the user's operand, if there is a user and the op has this name; else null.
  const ir::Op *named(const ir::Program &program, const ir::Op *user, size_t operand,
                      ir::OpName name) const;
  /// The plan's sharded tables.
  const std::set<std::string> &sharded() const { return sharded_; }

private:
  std::map<const ir::Program *, std::vector<Source>> sources_;
  std::set<std::string> sharded_;
};

/// If the operand is a gradient that collectives have summed over all trainers, gives the
/// parameter's name. Otherwise gives an empty string.
std::string ownerOfTotal(const ValueSources &sources, const ir::OpView &user, size_t operand);

/// Where the result of a `distinct_ids` lists the rows that all trainers ask of this one, gives the
/// `exchange_ids` and the list's index among its operands. Otherwise the op is null.
ValueSources::Source exchangeBehind(const ValueSources &sources, const ir::Program &program,
                                    const ir::Op *distinct);

/// Every op of the roles' programs.
std::vector<ir::OpView> opsOfRoles(const ir::Module &plan);

/// "push 'step.push' in trainer.step"
std::string describeInProgram(const ir::OpView &op);

template <typename... Args>
Error planError(const ir::OpView &op, fmt::format_string<Args...> cause, Args &&...args) {
  return badInput(op.place(), "{} {}", describeInProgram(op),
                  fmt::format(cause, std::forward<Args>(args)...))
      .fix("make the roles' programs agree, or rebuild the plan with `shardc transpile`");
}

} // namespace shardc::passes
