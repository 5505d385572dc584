// These kernels only pass pointers on, so they also serve values in a GPU's memory.
#include "runtime/kernels/cpu/cpu_kernels.h"

namespace shardc::runtime::cpu {

static Kernel viewOfOperand(const Site &) {
  return [](const Call &call) {
    call.result().data = call.operand(0).data;
    call.result().rowIds = call.operand(0).rowIds;
  };
}

static Kernel rowSparse(const Site &) {
  return [](const Call &call) {
    call.result().rowIds = call.operand(0).i64();
    call.result().data = call.operand(1).data;
  };
}

// `when_training` and `track` remain only in a forward program as imported, which is inference.
static Kernel whenTraining(const Site &) {
  return [](const Call &call) { call.result().data = call.operand(1).data; };
}

static Kernel track(const Site &) {
  return [](const Call &) {};
}

Kernels viewKernels() {
  return {{"cross", viewOfOperand},   {"gradient", viewOfOperand},      {"observe", viewOfOperand},
          {"reshape", viewOfOperand}, {"stop_gradient", viewOfOperand}, {"row_sparse", rowSparse},
          {"track", track},           {"when_training", whenTraining}};
}

} // namespace shardc::runtime::cpu
