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
  void add(llvm::ArrayRef<int64_t> ids, const float *values) {
    const simd::Rows rows = locate(ids);
    // A row may have been evicted since the trainer fetched it.
    for (auto run = indices_.begin(); run < indices_.end();) {
      const auto end = std::find(run, indices_.end(), RowIndex::kAbsent);
      simd::scatterAddRows(values + (run - indices_.begin()) * width(),
                           llvm::ArrayRef(&*run, end - run), rows);
      run = end == indices_.end() ? end : end + 1;
    }
  }

  /// Leaves out an id that has no row yet, since one that it gets later would count as a change.
  void keepBase(llvm::ArrayRef<int64_t> ids, BaseRows &base) {
    locate(ids);
    for (const auto [id, index] : llvm::zip(ids, indices_))
      if (index != RowIndex::kAbsent && base.rows.insert(id))
        base.weights.insert(base.weights.end(), shard_->row(index), shard_->row(index) + width());
  }

private:
  static constexpr int64_t kOnlyRow = 0;

  simd::Rows locate(llvm::ArrayRef<int64_t> ids) {
    if (isTable())
      shard_->locate(ids, RowAccess::Peek, indices_);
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
    for (const auto [index, target] : llvm::enumerate(targets))
      target.keepBase(target.idsOf(call.operand(index)), bases[target.name()]);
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
  return [trainers = site.state.plan.cluster.trainers, targets = targetsOf(site),
          share = std::vector<float>()](const Call &call) mutable {
    const auto divisor = static_cast<float>(trainers);
    for (const auto [index, target] : llvm::enumerate(targets)) {
      const Tensor &delta = call.operand(index);
      share.resize(delta.elements());
      simd::combine(simd::Binary::Div, {.data = delta.f32()}, {.data = &divisor, .columnStride = 0},
                    share.data(), 1, delta.elements());
      target.add(target.idsOf(delta), share.data());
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
