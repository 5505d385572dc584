#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/StringMap.h>

namespace shardc::passes {

/// Each parameter's placement, by name.
class Placements {
public:
  explicit Placements(const ir::Module &module) {
    // A module that was written by hand may declare its contexts without their groups.
    for (const ir::CommContext &context : module.contexts)
      for (const std::string &name : context.parameters)
        placements_[name] = ir::Placement::Servers;
    for (const ir::Group &group : module.groups)
      for (const std::string &name : group.parameters)
        placements_[name] = group.placement;
  }

  /// A parameter in no group is replicated.
  ir::Placement of(std::string_view parameter) const {
    const auto found = placements_.find(parameter);
    return found == placements_.end() ? ir::Placement::Replicated : found->second;
  }

private:
  llvm::StringMap<ir::Placement> placements_;
};

} // namespace shardc::passes
