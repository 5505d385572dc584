// These ops see each parameter as rows: a dense one is the single row 0.
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/blend.h"
#include "runtime/simd/elementwise.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::runtime::cpu {

namespace {

/// A trainer's copy of a parameter.
struct OwnCopy {
  const Shard *shard;
  BaseRows *base;

  simd::Plane weightsFrom(int64_t row) const {
    return {.data = shard->row(row), .rowStride = shard->rowStride()};
  }
};

} // namespace

static std::vector<OwnCopy> ownCopiesOf(const Site &site) {
  std::vector<OwnCopy> copies;
  for (const std::string &name : site.op.get<ir::Strings>("parameters")) {
    const Shard &shard = site.state.parameters.at(name);
    if (shard.parameter().isTable && shard.cache() == nullptr)
      throw site.op.error("names the table '{}', which no server holds", name);
    copies.push_back({.shard = &shard, .base = &site.state.kept.bases[name]});
  }
  return copies;
}

// A cache only grows until the exchange, so the rows that have no base yet are its last ones.
static Kernel keepBase(const Site &site) {
  return [copies = ownCopiesOf(site)](const Call &) {
    for (const OwnCopy &copy : copies) {
      const int64_t kept = copy.base->count, rows = copy.shard->rows(), width = copy.shard->width();
      copy.base->memory.reserve(rows * width * sizeof(float));
      copy.base->count = rows;
      simd::combine<formula::Copy>(copy.weightsFrom(kept), copy.weightsFrom(kept),
                                   copy.base->weights() + kept * width, rows - kept, width);
    }
  };
}

// A table's deltas take the place of its base, which nothing needs again before the next step.
static Kernel takeDeltas(const Site &site) {
  return [copies = ownCopiesOf(site)](const Call &call) {
    for (const auto [index, copy] : llvm::enumerate(copies)) {
      const int64_t rows = std::exchange(copy.base->count, 0), width = copy.shard->width();
      Tensor &delta = call.result(index);
      if (const RowCache *cache = copy.shard->cache()) {
        call.resizeResult(index, rows);
        delta.rowIds = const_cast<int64_t *>(cache->ids().data());
        delta.data = copy.base->weights();
      } else if (rows == 0) {
        std::fill_n(delta.f32(), delta.elements(), 0.0F);
      }
      simd::combine<formula::Sub>(copy.weightsFrom(0),
                                  {.data = copy.base->weights(), .rowStride = width}, delta.f32(),
                                  rows, width);
    }
  };
}

static Kernel addDeltas(const Site &site) {
  return [&parameters = site.state.parameters,
          fraction = 1 / static_cast<float>(site.state.plan.cluster.trainers),
          rows = std::vector<int64_t>()](const Call &call) mutable {
    for (const auto [index, name] : llvm::enumerate(call.op().get<ir::Strings>("parameters"))) {
      Shard &shard = parameters.at(name);
      // A row may have been evicted since the trainer fetched it, and is then skipped.
      if (shard.parameter().isTable)
        shard.locate(call.operand(index).ids(), RowAccess::Peek, rows);
      else
        rows.assign(1, 0);
      simd::blendRows(call.operand(index).f32(), rows,
                      {.data = shard.row(0), .width = shard.width(), .stride = shard.rowStride()},
                      1, fraction);
    }
  };
}

static Kernel assign(const Site &site) {
  return [&parameters = site.state.parameters](const Call &call) {
    for (const auto [index, name] : llvm::enumerate(call.op().get<ir::Strings>("parameters")))
      std::copy_n(call.operand(index).f32(), call.operand(index).elements(),
                  parameters.at(name).row(0));
  };
}

Kernels deltaKernels() {
  return {{"keep_base", keepBase},
          {"take_deltas", takeDeltas},
          {"add_deltas", addDeltas},
          {"assign", assign}};
}

} // namespace shardc::runtime::cpu
