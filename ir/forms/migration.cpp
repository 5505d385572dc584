#include "ir/forms/migration.h"

namespace shardc::ir {

/// Version 1 stored no placement: the mode alone decided it. Version 1 also made groups in
/// `staged`, where nothing read them.
static void addPlacements(Module &module) {
  if (module.cluster.mode == Mode::Staged)
    module.groups.clear();
  for (Group &group : module.groups)
    group.placement = module.cluster.defaultPlacement(group.isSparse);
}

void migrate(Module &module, int64_t version) {
  if (version < 2)
    addPlacements(module);
}

} // namespace shardc::ir
