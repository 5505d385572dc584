#include "runtime/collective/gloo_collective.h"

#include "ir/support/error.h"

namespace shardc::runtime {

std::unique_ptr<Collective> openGloo(const CollectiveSetup &) {
  throw internalError("no plan has collectives");
}

} // namespace shardc::runtime
