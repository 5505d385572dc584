#include "ir/ops/optimizer.h"
#include "runtime/kernels/common/dropped_rows.h"
#include "runtime/kernels/common/update_step.h"
#include "runtime/kernels/cuda/ops/fusion.h"
#include "runtime/kernels/cuda/ops/maps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

static_assert(kLimbs == ir::kExactSumLimbs);

static RuleStep forGpu(UpdateRule rule, const simd::UpdateStep &step) {
  return {.rule = rule,
          .nesterov = step.extras.nesterov ? 1 : 0,
          .rate = step.rate,
          .weightDecay = step.weightDecay,
          .epsilon = step.epsilon,
          .keep1 = step.keep1,
          .take1 = step.take1,
          .keep2 = step.keep2,
          .take2 = step.take2,
          .rootCorrection = step.rootCorrection,
          .l1 = step.l1,
          .l2 = step.l2,
          .clipLow = step.extras.clipLow,
          .clipHigh = step.extras.clipHigh,
          .l1Decay = step.extras.l1Decay,
          .shrink = step.extras.shrink,
          .initialSum = step.extras.initialSum};
}

namespace {

class GpuUpdate {
public:
  GpuUpdate(const GpuSite &site, UpdateRule rule, simd::Rule hostRule)
      : rule_(rule), steps_(site.op, site.state, hostRule) {
    for (const std::string &name : site.op.get<ir::Strings>("parameters"))
      shards_.push_back(site.shards.of(site.state.parameters.at(name)));
  }

  void operator()(const GpuCall &call) {
    call.hostOperand(ir::kUpdateStep);
    call.hostOperand(ir::kUpdateRateFactor);
    for (const cpu::UpdateSteps::Cohort &cohort : steps_.cohorts())
      updateCohort(call, cohort);
  }

private:
  void updateCohort(const GpuCall &call, const cpu::UpdateSteps::Cohort &cohort) {
    const Rule rule{
        .step = call.queue.stageCopy<RuleStep>(forGpu(rule_, steps_.at(call.host, cohort))),
        .gradientScale = steps_.scalesGradient() ? call.operand(ir::kUpdateGradientScale).f32()
                                                 : call.queue.stageCopy<float>(1.0F),
        .states = std::ssize(call.host.op().op.def->state)};
    dense_.clear();
    int64_t mostElements = 0;
    for (const size_t index : cohort.members) {
      const std::shared_ptr<GpuShard> &shard = shards_[index];
      const size_t gradient = ir::kUpdateFirstGradient + index;
      if (shard->host().parameter().isTable) {
        updateTable(call, rule, *shard, gradient);
        continue;
      }
      dense_.push_back({shard->data(), call.operand(gradient).f32(), shard->host().width()});
      mostElements = std::max(mostElements, shard->host().width());
    }
    if (!dense_.empty())
      call.queue.add(UpdateDense{.rule = rule,
                                 .targets = call.queue.stageCopy<DenseTarget>(dense_),
                                 .count = std::ssize(dense_),
                                 .mostElements = mostElements});
  }

  static void updateTable(const GpuCall &call, const Rule &rule, GpuShard &shard, size_t operand) {
    const Tensor &gradient = call.operand(operand);
    const int64_t *rows = shard.locate(gradient.ids(), RowAccess::Update);
    const UpdateRows update{
        .rule = rule,
        .gradient = {.sources = call.queue.stageCopy<const float *>(gradient.f32()),
                     .misalignment = misalignmentOf(gradient.f32()),
                     .count = call.queue.stageCount(gradient.rows()),
                     .width = shard.host().width()},
        .table = shard.data(),
        .stride = shard.host().rowStride(),
        .rows = rows};
    if (!fuseSegmentSum(call, operand, update))
      call.queue.add(update);
  }

  UpdateRule rule_;
  cpu::UpdateSteps steps_;
  std::vector<std::shared_ptr<GpuShard>> shards_;
  std::vector<DenseTarget> dense_;
};

} // namespace

template <UpdateRule Kind, simd::Rule HostKind> static GpuKernel update(const GpuSite &site) {
  return GpuUpdate(site, Kind, HostKind);
}

static GpuKernel sumSquares(const GpuSite &site) {
  return [tables = cpu::tablesThatDropRows(site.op, site.state)](const GpuCall &call) {
    call.queue.add(zeroing(call.result()));
    for (const auto [index, table] : llvm::enumerate(tables)) {
      const Tensor &values = call.operand(index);
      AddSquares squares{.values = values.f32(),
                         .count = call.queue.stageCount(values.elements()),
                         .limbs = call.result().i64()};
      if (table != nullptr) {
        squares.rowMarks = call.queue.stage<float>(values.rows(), [&, table = table](float *marks) {
          table->markApplied(values.ids(), marks);
        });
        squares.width = table->width();
      }
      call.queue.add(squares);
    }
  };
}

static GpuKernel clipScale(const GpuSite &site) {
  return [most = site.op.get<double>("max")](const GpuCall &call) {
    call.queue.add(
        ClipScale{.limbs = call.operand(0).i64(), .most = most, .out = call.result().f32()});
  };
}

GpuKernels optimizerOps() {
  using Host = simd::Rule;
  return {{"sgd", update<UpdateRule::Sgd, Host::Sgd>},
          {"momentum", update<UpdateRule::Momentum, Host::Momentum>},
          {"adagrad", update<UpdateRule::Adagrad, Host::Adagrad>},
          {"rowwise_adagrad", update<UpdateRule::RowwiseAdagrad, Host::RowwiseAdagrad>},
          {"adam", update<UpdateRule::Adam, Host::Adam>},
          {"ftrl", update<UpdateRule::Ftrl, Host::Ftrl>},
          {ir::kAccumulate, update<UpdateRule::Sgd, Host::Sgd>},
          {"sum_squares", sumSquares},
          {"clip_scale", clipScale}};
}

} // namespace shardc::runtime::cuda
