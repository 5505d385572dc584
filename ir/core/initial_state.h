#pragma once

#include "ir/core/module.h"
#include "ir/core/op_def.h"

/// A model may come with the state that its own optimizer had reached. A parameter's `initial` then
/// holds, after all its weights, as many values again for each `state` of the op that `update`
/// names. So the state is stored, shared and dropped with the weights. A hashed table has none.
namespace shardc::ir {

/// The key of Parameter::update that says how many updates the initial state has seen.
inline constexpr const char *kInitialUpdates = "initial_updates";

/// Whether `count` values are the parameter's weights, and then the state of its own optimizer.
inline bool areWeightsAndState(const Parameter &parameter, int64_t count) {
  const OpDef *own = findOp(parameter.update.kind);
  return own != nullptr && !own->state.empty() && !parameter.isHashed &&
         count == parameter.elements() * (1 + std::ssize(own->state));
}

inline bool hasInitialState(const Parameter &parameter) {
  return areWeightsAndState(parameter, std::ssize(parameter.initial.as<float>()));
}

/// Whether there is initial state, and the optimizer that trains the parameter keeps the same kind.
inline bool startsFromInitialState(const Parameter &parameter) {
  return hasInitialState(parameter) &&
         std::ranges::equal(parameter.state, findOp(parameter.update.kind)->state);
}

} // namespace shardc::ir
