// The host checks ids and turns them into rows. For a gradient it also sorts them by row, so that
// the GPU sums by segment and needs no atomics.
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/common/row_chooser.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>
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
                        .rows = rows,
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
                                .rows = rows,
                                .count = call.queue.stageCount(std::ssize(ids)),
                                .list = call.result().f32(),
                                .width = shard->host().width()});
      };
}

namespace {

/// Adds the rows of some tensors into those of a result, in the order given.
class RowSums {
public:
  /// Gives `count` targets for the caller to set: the result's row that each row of `source` is
  /// added to, or kNoRow.
  int64_t *addSource(const float *source, int64_t count) {
    sources_.push_back(source);
    counts_.push_back(count);
    targets_.resize(targets_.size() + count);
    return targets_.data() + targets_.size() - count;
  }

  SumSegments sumInto(Queue &queue, float *out, int64_t rows, int64_t width) {
    if (targets_.size() > std::numeric_limits<uint32_t>::max())
      throw badInput("", "a gradient has {} rows, and the limit on a GPU is 2^32", targets_.size())
          .fix("use a smaller batch");
    next_.assign(rows + 1, 0);
    for (const int64_t target : targets_)
      if (target != kNoRow)
        ++next_[target + 1];
    std::partial_sum(next_.begin(), next_.end(), next_.begin());
    Segments segments{.starts = queue.stageCopy<uint32_t>(next_),
                      .sources = queue.stageCopy<const float *>(sources_),
                      .count = queue.stageCount(rows),
                      .width = width};
    segments.terms = queue.stage<SegmentTerm>(std::ssize(targets_),
                                              [&](SegmentTerm *terms) { sortInto(terms); });
    for (const float *source : sources_)
      segments.misalignment |= misalignmentOf(source);
    return {.segments = segments, .out = out};
  }

  void clear() {
    sources_.clear();
    counts_.clear();
    targets_.clear();
  }

private:
  void sortInto(SegmentTerm *terms) {
    const int64_t *target = targets_.data();
    for (uint32_t source = 0; source < counts_.size(); ++source)
      for (uint32_t row = 0; row < counts_[source]; ++row, ++target)
        if (*target != kNoRow)
          terms[next_[*target]++] = {source, row};
  }

  std::vector<const float *> sources_;
  std::vector<int64_t> counts_, targets_;
  /// For each row of the result, where its next term goes.
  std::vector<uint32_t> next_;
};

} // namespace

static GpuKernel lookupGrad(const GpuSite &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.results.front()),
                           .reading = idReadingOf(site.op)};
  return [chooser, sums = RowSums()](const GpuCall &call) mutable {
    const Tensor &out = call.result();
    sums.clear();
    for (size_t ids = 1; ids < call.operandCount(); ids += 2)
      chooseRows(chooser, call, ids, out.rows(),
                 sums.addSource(call.operand(ids - 1).f32(), call.operand(ids).elements()));
    call.produce(sums.sumInto(call.queue, out.f32(), out.rows(), out.width()));
  };
}

static GpuKernel pickGrad(const GpuSite &) {
  return [sums = RowSums()](const GpuCall &call) mutable {
    sums.clear();
    int64_t *targets = sums.addSource(call.operand(0).f32(), call.operand(1).elements());
    forEachPicked(call, call.result(),
                  [&](int64_t place, int64_t element) { targets[place] = element; });
    call.queue.add(sums.sumInto(call.queue, call.result().f32(), call.result().elements(), 1));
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
