#include "runtime/cpu/cpu_kernels.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cpu {

namespace {

/// A parameter that an op names, seen as rows: a dense one is the single row 0.
class Target {
public:
  explicit Target(Shard &shard) : shard_(&shard) {}

  const std::string &name() const { return shard_->parameter().name; }
  bool isTable() const { return shard_->parameter().isTable; }
  int64_t width() const { return shard_->width(); }

  llvm::ArrayRef<int64_t> idsOf(const Tensor &value) const {
    return isTable() ? value.ids() : llvm::ArrayRef(kOnlyRow);
  }

  void read(llvm::ArrayRef<int64_t> ids, float *values) {
    const simd::Rows rows = locate(ids);
    simd::gatherRows(rows, indices_, values);
  }
  void write(llvm::ArrayRef<int64_t> ids, const float *values) {
    const simd::Rows rows = locate(ids);
    simd::scatterRows(values, indices_, rows);
  }
  void add(llvm::ArrayRef<int64_t> ids, const float *values) {
    const simd::Rows rows = locate(ids);
    simd::scatterAddRows(values, indices_, rows);
  }

private:
  static constexpr int64_t kOnlyRow = 0;

  simd::Rows locate(llvm::ArrayRef<int64_t> ids) {
    if (isTable())
      shard_->locate(ids, RowAccess::Train, indices_);
    else
      indices_.assign(ids.begin(), ids.end());
    return {.data = shard_->row(0), .width = width(), .stride = shard_->rowStride()};
  }

  Shard *shard_;
  std::vector<int64_t> indices_;
};

} // namespace

static std::vector<Target> targetsOf(const Site &site) {
  std::vector<Target> targets;
  for (const std::string &name : site.op.get<ir::Strings>("parameters"))
    targets.emplace_back(site.state.parameters.at(name));
  return targets;
}

static Kernel keepBase(const Site &site) {
  return [&bases = site.state.pacing.bases, targets = targetsOf(site)](const Call &call) mutable {
    for (const auto [index, target] : llvm::enumerate(targets)) {
      auto &[rows, weights] = bases[target.name()];
      const size_t known = rows.ids().size();
      for (const int64_t id : target.idsOf(call.operand(index)))
        rows.insert(id);
      weights.resize(rows.ids().size() * target.width());
      target.read(rows.ids().drop_front(known), weights.data() + known * target.width());
    }
  };
}

static Kernel takeDeltas(const Site &site) {
  return [&bases = site.state.pacing.bases, targets = targetsOf(site)](const Call &call) mutable {
    for (const auto [index, target] : llvm::enumerate(targets)) {
      auto &[rows, weights] = bases[target.name()];
      const Tensor &delta = call.result(index);
      if (target.isTable())
        std::ranges::copy(rows.ids(), call.resizeResult(index, std::ssize(rows.ids())).rowIds);
      else if (rows.ids().empty())
        std::fill_n(delta.f32(), delta.elements(), 0.0F);
      target.read(rows.ids(), delta.f32());
      simd::combine(simd::Binary::Sub, {.data = delta.f32()}, {.data = weights.data()}, delta.f32(),
                    1, std::ssize(weights));
      rows.clear();
      weights.clear();
    }
  };
}

static Kernel addDeltas(const Site &site) {
  return [&changed = site.state.pacing.changedRows, trainers = site.state.plan.cluster.trainers,
          targets = targetsOf(site), share = std::vector<float>()](const Call &call) mutable {
    const auto divisor = static_cast<float>(trainers);
    for (const auto [index, target] : llvm::enumerate(targets)) {
      const Tensor &delta = call.operand(index);
      share.resize(delta.elements());
      simd::combine(simd::Binary::Div, {.data = delta.f32()}, {.data = &divisor, .columnStride = 0},
                    share.data(), 1, delta.elements());
      target.add(target.idsOf(delta), share.data());
      for (int trainer = 0; target.isTable() && trainer < trainers; ++trainer) {
        IdList &rows = changed[target.name()][trainer];
        for (const int64_t id : delta.ids())
          rows.insert(id);
      }
    }
  };
}

static Kernel assign(const Site &site) {
  return [targets = targetsOf(site)](const Call &call) mutable {
    for (const auto [index, target] : llvm::enumerate(targets))
      target.write(target.idsOf(call.operand(index)), call.operand(index).f32());
  };
}

Kernels deltaKernels() {
  return {{"keep_base", keepBase},
          {"take_deltas", takeDeltas},
          {"add_deltas", addDeltas},
          {"assign", assign}};
}

} // namespace shardc::runtime::cpu
