#include "ir/ops/optimizer.h"
#include "runtime/kernels/common/dropped_rows.h"
#include "runtime/kernels/common/update_step.h"
#include "runtime/kernels/cuda/ops/fused_consumers.h"
#include "runtime/kernels/cuda/ops/maps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

static_assert(kLimbs == ir::kExactSumLimbs);

namespace {

class GpuUpdate {
public:
  explicit GpuUpdate(const GpuSite &site) : steps_(site.op, site.state) {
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
    int64_t mostElements = 0;
    for (const size_t index : cohort.members) {
      const std::shared_ptr<GpuShard> &shard = shards_[index];
      const size_t gradient = ir::kUpdateFirstGradient + index;
      if (shard->host().parameter().isTable) {
        updateTable(call, optimizer, *shard, gradient);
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
  }

  static void updateTable(const GpuCall &call, const OptimizerStep &optimizer, GpuShard &shard,
                          size_t operand) {
    const Tensor &gradient = call.operand(operand);
    const int64_t *rows = shard.locate(gradient.ids(), RowAccess::Update);
    const UpdateRows update{
        .optimizer = optimizer,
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

  UpdateSteps steps_;
  std::vector<std::shared_ptr<GpuShard>> shards_;
  std::vector<DenseTarget> dense_;
};

} // namespace

static GpuKernel sumSquares(const GpuSite &site) {
  return [tables = tablesThatDropRows(site.op, site.state)](const GpuCall &call) {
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
  GpuKernels kernels{{"sum_squares", sumSquares}, {"clip_scale", clipScale}};
  forEach(formula::OptimizerFormulas(), [&]<typename Formula>(Formula) {
    kernels[Formula::kOp] = [](const GpuSite &site) -> GpuKernel { return GpuUpdate(site); };
  });
  return kernels;
}

} // namespace shardc::runtime::cuda
