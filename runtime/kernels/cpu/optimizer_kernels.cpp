#include "ir/ops/optimizer.h"
#include "runtime/kernels/common/dropped_rows.h"
#include "runtime/kernels/common/formulas/elementwise.h"
#include "runtime/kernels/common/formulas/scalar_math.h"
#include "runtime/kernels/common/row_list.h"
#include "runtime/kernels/common/update_step.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/update.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cmath>
#include <limits>

namespace shardc::runtime::cpu {

namespace {

class Update {
public:
  explicit Update(const Site &site)
      : pool_(&site.pool), steps_(site.op, site.state), stepOfCohort_(steps_.cohorts().size()) {
    const auto &names = site.op.get<ir::Strings>("parameters");
    for (const auto [cohort, each] : llvm::enumerate(steps_.cohorts()))
      for (const size_t index : each.members) {
        Shard &shard = site.state.parameters.at(names[index]);
        (shard.parameter().isTable ? tables_ : dense_)
            .push_back(
                {.shard = &shard, .operand = ir::kUpdateFirstGradient + index, .cohort = cohort});
        if (shard.parameter().isTable)
          rows_.emplace_back(shard);
      }
  }

  void operator()(const Call &call) {
    // An update's division and root cost about as much as touching this many floats.
    constexpr int64_t kCostOfAWeight = 4;
    for (auto [step, cohort] : llvm::zip_equal(stepOfCohort_, steps_.cohorts())) {
      step = steps_.at(call, cohort);
      if (steps_.scalesGradient())
        step.gradientScale = *call.operand(ir::kUpdateGradientScale).f32();
    }
    int64_t cost = 0;
    for (const Member &member : dense_)
      cost += kCostOfAWeight * member.shard->width();
    for (auto [member, rows] : llvm::zip_equal(tables_, rows_)) {
      rows.reset(call.operand(member.operand).ids());
      cost += rows.costAt(kCostOfAWeight * member.shard->width());
    }
    RowList::locateAll(*pool_, rows_, RowAccess::Update);
    splitLoops(*pool_, cost, [&](LoopPart part) {
      for (const Member &member : dense_)
        updateDense(call, member, part);
      for (auto [member, rows] : llvm::zip_equal(tables_, rows_))
        updateTable(call, member, rows, part);
    });
  }

private:
  struct Member {
    const Shard *shard;
    size_t operand, cohort;
  };

  void updateDense(const Call &call, const Member &member, LoopPart part) const {
    const Shard &shard = *member.shard;
    const LoopPart::Range range = part.ofFloats(shard.width());
    const simd::UpdateTarget target{
        .weights = shard.row(0) + range.begin, .width = range.size(), .stateStride = shard.width()};
    simd::updateRows(steps_.optimizer(), stepOfCohort_[member.cohort], target, {0},
                     call.operand(member.operand).f32() + range.begin);
  }

  void updateTable(const Call &call, const Member &member, RowList &rows, LoopPart part) const {
    const Shard &shard = *member.shard;
    const LoopPart::Range range = part.of(rows.size());
    const simd::UpdateTarget target{.weights = shard.row(0),
                                    .width = shard.width(),
                                    .stateStride = shard.width(),
                                    .rowStride = shard.rowStride()};
    simd::updateRows(steps_.optimizer(), stepOfCohort_[member.cohort], target,
                     rows.indicesOf(range),
                     call.operand(member.operand).f32() + range.begin * shard.width());
  }

  ThreadPool *pool_;
  UpdateSteps steps_;
  std::vector<formula::UpdateStep> stepOfCohort_;
  std::vector<Member> dense_, tables_;
  /// For each of `tables_`.
  std::vector<RowList> rows_;
};

} // namespace

// An f32 is a 24-bit integer times a power of two. Its square is kept as two 24-bit halves under
// that power, so that 2^39 squares fit before a limb could overflow.
static constexpr int kLimbBits = 24, kFractionBits = 23, kExponentBias = 127, kNotFinite = 255;

static void addSquares(llvm::ArrayRef<float> values, int64_t *limbs) {
  for (const float value : values) {
    const int64_t bits = std::bit_cast<uint32_t>(std::abs(value));
    const int64_t exponent = std::max<int64_t>(bits >> kFractionBits, 1);
    const int64_t integer = bits - ((exponent - 1) << kFractionBits);
    limbs[2 * exponent] += integer * integer % (1 << kLimbBits);
    limbs[2 * exponent + 1] += integer * integer >> kLimbBits;
  }
}

static Kernel sumSquares(const Site &site) {
  return [tables = tablesThatDropRows(site.op, site.state), continues = continuesSum(site.op),
          marks = std::vector<float>()](const Call &call) mutable {
    int64_t *limbs = call.result().i64();
    if (continues)
      std::ranges::copy(call.operand(0).integers(), limbs);
    else
      std::fill_n(limbs, ir::kExactSumLimbs, 0);
    for (size_t index = continues ? 1 : 0; index < tables.size(); ++index) {
      const Shard *table = tables[index];
      const Tensor &gradient = call.operand(index);
      const llvm::ArrayRef<float> values(gradient.f32(), gradient.elements());
      if (table == nullptr) {
        addSquares(values, limbs);
        continue;
      }
      marks.resize(gradient.rows());
      table->markApplied(gradient.ids(), marks.data());
      for (const auto [row, mark] : llvm::enumerate(marks))
        if (mark != 0)
          addSquares(values.slice(row * table->width(), table->width()), limbs);
    }
  };
}

static double valueOfExactSum(const int64_t *limbs) {
  double sum = 0;
  for (int exponent = 1; exponent <= kNotFinite; ++exponent)
    for (const int half : {0, 1}) {
      const int64_t limb = limbs[2 * exponent + half];
      if (exponent == kNotFinite && limb != 0)
        return std::numeric_limits<double>::quiet_NaN();
      sum += std::ldexp(static_cast<double>(limb),
                        2 * (exponent - kExponentBias - kFractionBits) + half * kLimbBits);
    }
  return sum;
}

static Kernel clipScale(const Site &site) {
  return [most = site.op.get<double>("max")](const Call &call) {
    const double norm = std::sqrt(valueOfExactSum(call.operand(0).i64()));
    *call.result().f32() = static_cast<float>(most / std::max(norm, most));
  };
}

static Kernel stepSchedule(const Site &site) {
  return [every = site.op.get<int64_t>("every"),
          factor = site.op.get<double>("factor")](const Call &call) {
    const int64_t drops = *call.operand(0).i64() / every;
    *call.result().f32() = static_cast<float>(std::pow(factor, drops));
  };
}

static Kernel choose(const Site &) {
  return [](const Call &call) {
    *call.result().f32() = formula::Choose::apply(formula::ScalarMath(), *call.operand(0).f32(),
                                                  *call.operand(1).f32(), *call.operand(2).f32());
  };
}

Kernels optimizerKernels() {
  Kernels kernels{{"sum_squares", sumSquares},
                  {"clip_scale", clipScale},
                  {"step_schedule", stepSchedule},
                  {"choose", choose}};
  forEach(formula::OptimizerFormulas(), [&]<typename Formula>(Formula) {
    kernels[Formula::kOp] = [](const Site &site) -> Kernel { return Update(site); };
  });
  return kernels;
}

} // namespace shardc::runtime::cpu
