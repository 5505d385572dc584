#pragma once

#include "ir/core/module.h"
#include "tools/launcher/inherited_file.h"

#include <string>
#include <vector>

/// Brings a plan's initial values to spawned roles, without a copy for each role.
namespace shardc::tools {

/// Where a role finds the initial values.
struct ValueDirectory {
  struct Extent {
    size_t file = 0, offset = 0, size = 0;
  };

  /// The descriptor and the path of each inherited file.
  std::vector<std::pair<int, std::string>> files;
  /// For each parameter in turn, its values and then its ids.
  std::vector<Extent> extents;
};

struct SharedValues {
  std::vector<InheritedFile> files;
  ValueDirectory directory;
};

/// Values that lie in a mapped file stay there, and stay in the plan. All others move out of the
/// plan into one file in memory.
SharedValues shareInitialValues(ir::Module &plan);

/// In a role: points the plan's parameters at the inherited files.
void attachInitialValues(ir::Module &plan, const ValueDirectory &directory);

} // namespace shardc::tools
