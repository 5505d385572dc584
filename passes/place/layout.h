#pragma once

#include "ir/core/module.h"
#include "passes/place/context_builders.h"

#include <vector>

/// How merge-pairs, place and build-contexts ask the builder that stands for the module's layout.
namespace shardc::passes {

ir::GradientPair pairOf(const ir::Parameter &parameter);

/// Covers every one of `parameters` and the step counter, in any mode.
BuiltContexts buildForLayout(const ir::Module &module, const ir::Strings &parameters);

/// The context of each of the module's groups, in their order, and then the step counter's.
/// Throws if the groups are not those that the layout makes.
BuiltContexts buildForGroups(const ir::Module &module);

/// The parameters whose gradients a context from the two above carries.
ir::Strings parametersOf(const BuiltContext &context);

/// The server that the two above mean by an endpoint. Addresses are bound only at launch.
int serverAt(const std::string &endpoint);

} // namespace shardc::passes
