#include "runtime/comm/collective_kernels.h"

#include "runtime/comm/stage_kernels.h"

namespace shardc::runtime {

const KernelTable<KernelSite> &collectiveKernels() {
  static const KernelTable<KernelSite> table{{"send", comm::sendToRank},
                                             {"receive", comm::receiveFromRank},
                                             {"sum_ranks", comm::sumRanks}};
  return table;
}

} // namespace shardc::runtime
