#include "runtime/kernels/common/draws_setup.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/dropout.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>

namespace shardc::runtime::cpu {

/// An odd step keeps the keys of one list distinct, and a large one keeps them from other lists'.
static constexpr uint64_t kKeyStepInList = 0x9E3779B97F4A7C15;

static Kernel exampleKeys(const Site &site) {
  return [&state = site.state](const Call &call) {
    int64_t *keys = call.result().i64();
    if (call.operandCount() == 0) {
      std::iota(keys, keys + call.result().rows(), state.batch.firstExample);
      return;
    }
    const int64_t *end = keys + call.result().rows();
    for (const auto [row, length] : llvm::enumerate(call.operand(0).integers()))
      for (int64_t position = 0; position < length && keys != end; ++position)
        *keys++ = static_cast<int64_t>(state.batch.firstExample + row + position * kKeyStepInList);
  };
}

static Kernel dropout(const Site &site) {
  return [&pool = site.pool, draws = dropoutDrawsOf(site.op)](const Call &call) {
    const float *x = call.operand(0).f32();
    float *out = call.result().f32();
    const llvm::ArrayRef<int64_t> keys = call.operand(1).integers();
    if (draws.threshold == 0 || keys.empty()) {
      if (out != x)
        std::copy_n(x, call.result().elements(), out);
      return;
    }
    constexpr int64_t kCostOfADraw = 4;
    const int64_t width = call.result().elements() / std::ssize(keys);
    pool.split(std::ssize(keys), width * kCostOfADraw, [&](int64_t begin, int64_t end) {
      simd::dropOut(draws, keys.slice(begin, end - begin), width, x + begin * width,
                    out + begin * width);
    });
  };
}

Kernels dropoutKernels() { return {{"example_keys", exampleKeys}, {"dropout", dropout}}; }

} // namespace shardc::runtime::cpu
