#include "ir/ops/optimizer.h"
#include "runtime/kernels/common/dropped_rows.h"
#include "runtime/kernels/common/update_step.h"
#include "runtime/kernels/cuda/ops/batch_keys.h"
#include "runtime/kernels/cuda/ops/maps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

static_assert(kLimbs == ir::kExactSumLimbs);

namespace {

class GpuUpdate {
public:
  explicit GpuUpdate(const GpuSite &site)
      : steps_(site.op, site.state), keyed_(tableGradientsOf(site.op)) {
    for (const std::string &name : site.op.get<ir::Strings>("parameters"))
      shards_.push_back(site.shards.of(site.state.parameters.at(name)));
  }

  void operator()(const GpuCall &call) {
    for (const UpdateSteps::Cohort &cohort : steps_.cohorts())
      updateCohort(call, cohort);
  }

private:
  void updateCohort(const GpuCall &call, const UpdateSteps::Cohort &cohort) {
    const OptimizerStep optimizer{
        .formulaIndex = steps_.optimizer(),
        .step = call.queue.stageCopy<formula::UpdateStep>(steps_.at(call, cohort)),
        .gradientScale = steps_.scalesGradient() ? call.operand(ir::kUpdateGradientScale).f32()
                                                 : call.queue.stageCopy<float>(1.0F)};
    dense_.clear();
    tables_.clear();
    int64_t mostElements = 0;
    for (const size_t index : cohort.members) {
      const std::shared_ptr<GpuShard> &shard = shards_[index];
      const size_t gradient = ir::kUpdateFirstGradient + index;
      if (shard->host().parameter().isTable) {
        tables_.push_back(sumsFor(call, *shard, gradient));
        continue;
      }
      dense_.push_back({shard->data(), call.operand(gradient).f32(), shard->host().width()});
      mostElements = std::max(mostElements, shard->host().width());
    }
    if (!dense_.empty())
      call.queue.add(UpdateDense{.optimizer = optimizer,
                                 .targets = call.queue.stageCopy<DenseTarget>(dense_),
                                 .count = std::ssize(dense_),
                                 .mostElements = mostElements});
    if (!tables_.empty())
      call.queue.add(
          UpdateRows{.optimizer = optimizer, .gradients = prepareSums(call.queue, tables_)});
  }

  PendingSums sumsFor(const GpuCall &call, GpuShard &shard, size_t operand) {
    const int64_t stride = shard.host().rowStride();
    if (std::optional<KeyedSums> &keyed = keyed_[operand])
      return keyed->describe(call).into(shard.data(), stride);
    const Tensor &gradient = call.operand(operand);
    const int64_t *rows = shard.locate(gradient.ids(), RowAccess::Update);
    const auto *fused = call.producerOf<PendingSums>(operand);
    return (fused != nullptr ? *fused
                             : PendingSums::ofStored(call.queue, gradient.f32(), gradient.rows(),
                                                     shard.host().width()))
        .into(shard.data(), stride, rows);
  }

  UpdateSteps steps_;
  std::vector<std::optional<KeyedSums>> keyed_;
  std::vector<std::shared_ptr<GpuShard>> shards_;
  std::vector<DenseTarget> dense_;
  std::vector<PendingSums> tables_;
};

} // namespace

static GpuKernel sumSquares(const GpuSite &site) {
  return [tables = tablesThatDropRows(site.op, site.state), keyed = tableGradientsOf(site.op),
          continues = continuesSum(site.op),
          sums = std::vector<PendingSums>()](const GpuCall &call) mutable {
    if (continues)
      call.queue.copy(call.result().data, call.operand(0).data, call.result().bytes());
    else
      call.queue.add(zeroing(call.result()));
    sums.clear();
    for (size_t index = continues ? 1 : 0; index < tables.size(); ++index) {
      if (keyed[index]) {
        sums.push_back(keyed[index]->describe(call));
        continue;
      }
      const Shard *table = tables[index];
      const Tensor &values = call.operand(index);
      AddSquares squares{.values = values.f32(),
                         .count = call.queue.stageCount(values.elements()),
                         .limbs = call.result().i64()};
      if (table != nullptr) {
        squares.rowMarks = call.queue.stage<float>(
            values.rows(), [&](float *marks) { table->markApplied(values.ids(), marks); });
        squares.width = table->width();
      }
      call.queue.add(squares);
    }
    if (!sums.empty())
      call.queue.add(
          AddSquaresOfSums{.sums = prepareSums(call.queue, sums), .limbs = call.result().i64()});
  };
}

static GpuKernel clipScale(const GpuSite &site) {
  return [most = site.op.get<double>("max")](const GpuCall &call) {
    call.queue.add(
        ClipScale{.limbs = call.operand(0).i64(), .most = most, .out = call.result().f32()});
  };
}

GpuKernels optimizerOps() {
  GpuKernels kernels{{"sum_squares", sumSquares}, {"clip_scale", clipScale}};
  forEach(formula::OptimizerFormulas(), [&]<typename Formula>(Formula) {
    kernels[Formula::kOp] = [](const GpuSite &site) -> GpuKernel { return GpuUpdate(site); };
  });
  return kernels;
}

} // namespace shardc::runtime::cuda
