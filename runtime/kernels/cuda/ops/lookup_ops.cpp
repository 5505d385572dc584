// Lookups whose ids have no keys, such as constants and the ids of other trainers. The host checks
// them and turns them into rows. For a gradient it also sorts them by row.
#include "ir/ops/keys.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/common/row_chooser.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime::cuda {

static constexpr int64_t kNoRow = -1;

static void chooseRows(const RowChooser &chooser, const GpuCall &call, size_t ids, int64_t height,
                       int64_t *rows) {
  chooser.forEach(
      call, ids, height, [rows](int64_t position, int64_t row) { rows[position] = row; },
      [rows](int64_t position) { rows[position] = kNoRow; });
}

static void gatherRows(const GpuCall &call, const Tensor &table, int64_t width, const int64_t *rows,
                       int64_t count, size_t result) {
  call.produce(MoveRows{.table = table.f32(),
                        .stride = width,
                        .choice = {.rows = rows},
                        .count = call.queue.stageCount(count),
                        .list = call.result(result).f32(),
                        .width = width},
               result);
}

static GpuKernel lookup(const GpuSite &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.operands.front()),
                           .reading = idReadingOf(site.op)};
  return [chooser](const GpuCall &call) {
    const Tensor &table = call.operand(0);
    for (size_t ids = 1; ids < call.operandCount(); ++ids) {
      const int64_t count = call.operand(ids).elements();
      const int64_t *rows = call.queue.stage<int64_t>(
          count, [&](int64_t *chosen) { chooseRows(chooser, call, ids, table.rows(), chosen); });
      gatherRows(call, table, table.width(), rows, count, ids - 1);
    }
  };
}

static GpuKernel pick(const GpuSite &) {
  return [](const GpuCall &call) {
    const int64_t count = call.operand(1).elements();
    const int64_t *elements = call.queue.stage<int64_t>(count, [&](int64_t *picked) {
      forEachPicked(call, call.operand(0),
                    [&](int64_t place, int64_t element) { picked[place] = element; });
    });
    gatherRows(call, call.operand(0), 1, elements, count, 0);
  };
}

static GpuKernel readRows(const GpuSite &site) {
  Shard &table = site.state.parameters.at(site.op.get<std::string>("parameter"));
  return
      [shard = site.shards.of(table), access = rowAccessOf(site.op.program)](const GpuCall &call) {
        const llvm::ArrayRef<int64_t> ids = call.operand(0).integers();
        const int64_t *rows = shard->locate(ids, access);
        call.queue.add(MoveRows{.table = shard->data(),
                                .stride = shard->host().rowStride(),
                                .choice = {.rows = rows},
                                .count = call.queue.stageCount(std::ssize(ids)),
                                .list = call.result().f32(),
                                .width = shard->host().width()});
      };
}

namespace {

/// Sorts the rows of some tensors by the row of a result that they are added to.
class HostSort {
public:
  /// Gives `count` targets for the caller to set: the result's row that each row of `gradient` is
  /// added to, or kNoRow.
  int64_t *addGradient(const float *gradient, int64_t count) {
    gradients_.push_back(gradient);
    lists_.push_back({.first = static_cast<uint32_t>(targets_.size())});
    targets_.resize(targets_.size() + count);
    return targets_.data() + targets_.size() - count;
  }

  PendingSums sumsOf(Queue &queue, int64_t rows, int64_t width) {
    if (std::max(std::ssize(targets_), rows) > ir::kMostKeys)
      throw badInput("", "a gradient has {} rows, and the limit on a GPU is {}",
                     std::max(std::ssize(targets_), rows), ir::kMostKeys)
          .fix("use a smaller batch");
    next_.assign(rows + 1, 0);
    for (const int64_t target : targets_)
      if (target != kNoRow)
        ++next_[target + 1];
    std::partial_sum(next_.begin(), next_.end(), next_.begin());
    Runs runs{.starts = queue.stageCopy<uint32_t>(next_),
              .range = queue.stageCopy<RunRange>(RunRange{.end = static_cast<uint32_t>(rows)})};
    runs.positions = queue.stage<uint32_t>(std::ssize(targets_), [&](uint32_t *positions) {
      for (const auto [position, target] : llvm::enumerate(targets_))
        if (target != kNoRow)
          positions[next_[target]++] = position;
    });
    PendingSums sums =
        PendingSums::ofRuns(queue, runs, queue.stageCopy<KeyList>(lists_), gradients_, width);
    const int64_t mostTerms = queue.steadySize(std::ssize(targets_));
    sums.mostRuns = queue.steadySize(rows);
    sums.reservePieces(queue, pieces_, mostTerms);
    return sums;
  }

  void clear() {
    gradients_.clear();
    lists_.clear();
    targets_.clear();
  }

private:
  std::vector<const float *> gradients_;
  std::vector<KeyList> lists_;
  std::vector<int64_t> targets_;
  /// For each row of the result, where its next term goes.
  std::vector<uint32_t> next_;
  Scratch pieces_;
};

} // namespace

static GpuKernel lookupGrad(const GpuSite &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.results.front()),
                           .reading = idReadingOf(site.op)};
  return [chooser, sums = HostSort()](const GpuCall &call) mutable {
    const Tensor &out = call.result();
    sums.clear();
    for (size_t ids = 1; ids < call.operandCount(); ids += 2)
      chooseRows(chooser, call, ids, out.rows(),
                 sums.addGradient(call.operand(ids - 1).f32(), call.operand(ids).elements()));
    call.produce(sums.sumsOf(call.queue, out.rows(), out.width()));
  };
}

static GpuKernel pickGrad(const GpuSite &) {
  return [sums = HostSort()](const GpuCall &call) mutable {
    sums.clear();
    int64_t *targets = sums.addGradient(call.operand(0).f32(), call.operand(1).elements());
    forEachPicked(call, call.result(),
                  [&](int64_t place, int64_t element) { targets[place] = element; });
    call.produce(sums.sumsOf(call.queue, call.result().elements(), 1));
  };
}

GpuKernels lookupOps() {
  return {{"lookup", lookup},
          {"lookup_grad", lookupGrad},
          {"read_rows", readRows},
          {"pick", pick},
          {"pick_grad", pickGrad}};
}

} // namespace shardc::runtime::cuda
