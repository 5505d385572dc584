#include "ir/ops/random.h"
#include "runtime/kernels/common/draws_setup.h"
#include "runtime/kernels/cpu/cpu_kernels.h"

namespace shardc::runtime::cpu {

template <typename T, typename NumberOf>
static void drawInto(T *out, ThreadPool &pool, const RandomDraws &draws, const Call &call,
                     NumberOf numberOf) {
  constexpr int64_t kCostOfABlock = 64;
  const llvm::ArrayRef<int64_t> keys = call.operand(0).integers();
  const int64_t width = call.result().shape.back();
  const int64_t blocks = (width + RandomDraws::kBlockSize - 1) / RandomDraws::kBlockSize;
  pool.split(std::ssize(keys) * blocks, kCostOfABlock, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index / blocks;
      draws.fill(keys[row], index - row * blocks, width, out + row * width, numberOf);
    }
  });
}

static IntegerFromBits integersBelowCount(const Call &call) {
  const int64_t count = *call.operand(1).i64();
  if (count < 1)
    throw call.op()
        .error("draws from a range of {} integers", count)
        .fix("keep `high` above `low` for every batch, the last and smallest too");
  return {.count = static_cast<uint64_t>(count)};
}

static Kernel randomNumbers(const Site &site) {
  return [&pool = site.pool, draws = randomDrawsOf(site.op),
          kind = ir::distributionOf(site.op)](const Call &call) {
    if (call.result().elements() == 0)
      return;
    if (kind == ir::Distribution::Integer)
      drawInto(call.result().i64(), pool, draws, call, integersBelowCount(call));
    else if (kind == ir::Distribution::Normal)
      drawInto(call.result().f32(), pool, draws, call, NormalFromBits());
    else
      drawInto(call.result().f32(), pool, draws, call, UniformFromBits());
  };
}

Kernels randomKernels() { return {{"random", randomNumbers}}; }

} // namespace shardc::runtime::cpu
