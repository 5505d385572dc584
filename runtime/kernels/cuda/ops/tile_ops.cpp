#include "ir/core/fusion.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cuda/ops/batch_keys.h"
#include "runtime/kernels/cuda/ops/tile_steps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

namespace {

/// One launch for all the ops of a `fuse_tiles`, and one more if they have sums over the batch.
class FusedTiles {
public:
  explicit FusedTiles(const GpuSite &site)
      : state_(site.state), layout_(site.op.program, site.op.op),
        examples_(site.op.get<int64_t>("examples")), mostBlocks_(mostBlocksOf(site.op.module)) {
    for (const ir::Op &op : opsFusedBy(site.op.program, site.op.op))
      ops_.push_back({.module = site.op.module, .program = site.op.program, .op = op});
    const std::vector<TileStep> steps = stepsOfTiles(site.op, site.state, layout_);
    stepCount_ = std::ssize(steps);
    steps_ = site.queue.allocate(steps.size() * sizeof(TileStep));
    site.queue.upload(steps_.get(), steps.data(), steps.size() * sizeof(TileStep));
    // Zeroed, since no step writes the gaps between the sums.
    sums_ = site.queue.allocate((1 + mostBlocks_) * layout_.sumFloats() * sizeof(float));
    for (const TileLayout::Source &source : layout_.sources())
      tables_.push_back(
          source.table.empty() ? nullptr : site.shards.of(site.state.parameters.at(source.table)));
  }

  void operator()(const GpuCall &call) {
    Workspace &values = call.workspace();
    auto *const totals = reinterpret_cast<float *>(sums_.get());
    RunTiles tiles{.steps = reinterpret_cast<const TileStep *>(steps_.get()),
                   .stepCount = stepCount_,
                   .examples = values.batchRows(),
                   .examplesOfATile = examples_,
                   .blocks = std::min(tilesIn(values.batchRows()), mostBlocks_),
                   .spilled =
                       spilled_.get(call.queue.memory(), mostBlocks_ * layout_.spilledFloats()),
                   .sums = totals + layout_.sumFloats(),
                   .spilledFloats = layout_.spilledFloats(),
                   .sumFloats = layout_.sumFloats()};
    for (const ir::OpView &op : ops_)
      prepare(Call(op, values, state_), tiles);
    for (const auto &[value, offset] : layout_.sums())
      values[value].data = totals + offset;
    pointers_.clear();
    for (const auto [source, table] : llvm::zip_equal(layout_.sources(), tables_))
      pointers_.push_back(table ? table->data() : onGpu(call, source.value));
    tiles.pointers = call.queue.stageCopy<void *>(pointers_);
    call.queue.add(tiles);
    if (layout_.sumFloats() > 0)
      call.queue.add(SumMiddle{.in = tiles.sums,
                               .out = totals,
                               .outer = 1,
                               .count = tiles.blocks,
                               .inner = layout_.sumFloats(),
                               .parts = 1});
  }

private:
  int64_t tilesIn(int64_t rows) const { return (rows + examples_ - 1) / examples_; }

  /// The blocks decide the order of a sum over the batch, so their number depends on the plan
  /// alone.
  int64_t mostBlocksOf(const ir::Module &plan) const {
    constexpr int64_t kBlocksThatFillAGpu = 1024;
    return std::min(tilesIn(plan.bound(ir::Dim::batch())), kBlocksThatFillAGpu);
  }

  /// The host's part of one op.
  static void prepare(const Call &call, RunTiles &tiles) {
    const ir::Op &op = call.op().op;
    call.workspace().prepare(op.results.front());
    if (op.def->storage == ir::Storage::View) {
      call.result().data = call.operand(0).data;
    } else if (op.is("gather_rows")) {
      tiles.keys = BatchKeys::of(call.operand(0)).keys;
      tiles.lists = BatchKeys::of(call.operand(0)).lists;
    } else if (op.def->readsOnHost != nullptr) {
      (call.operand(1).dtype == ir::DType::F32 ? checkBinaryLabels : checkClassLabels)(call);
    }
  }

  /// Only labels are on the host.
  static void *onGpu(const GpuCall &call, ir::ValueId value) {
    const Tensor &tensor = call.workspace()[value];
    if (!call.workspace().isOnHost(value))
      return tensor.data;
    return call.queue.stageCopy<std::byte>(
        {static_cast<const std::byte *>(tensor.data), static_cast<size_t>(tensor.bytes())});
  }

  const KernelState &state_;
  TileLayout layout_;
  int64_t examples_, mostBlocks_, stepCount_ = 0;
  std::vector<ir::OpView> ops_;
  /// For each of the layout's sources.
  std::vector<std::shared_ptr<GpuShard>> tables_;
  std::vector<void *> pointers_;
  /// `sums_` has the totals, and then each block's sums.
  Allocation steps_, sums_;
  Scratch spilled_;
};

} // namespace

GpuKernels tileOps() {
  return {{ir::kFuseTiles, [](const GpuSite &site) -> GpuKernel { return FusedTiles(site); }}};
}

} // namespace shardc::runtime::cuda
