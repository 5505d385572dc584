#include "runtime/comm/collective_kernels.h"

namespace shardc::runtime {

const KernelTable<KernelSite> &collectiveKernels() {
  static const KernelTable<KernelSite> table;
  return table;
}

} // namespace shardc::runtime
