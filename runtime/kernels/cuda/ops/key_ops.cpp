#include "ir/core/dataflow.h"
#include "runtime/kernels/cuda/ops/batch_keys.h"

#include <bit>
#include <numeric>

namespace shardc::runtime::cuda {

namespace {

/// Sorts a batch's keys while the GPU still runs the step before, which uses the other turn's
/// results.
class KeySorter {
public:
  /// `count` includes the last key, which is the padding's. It ends the last run of any table.
  Runs sort(Queue &queue, const BatchKeys &keys, int64_t count, uint32_t padding) {
    GpuMemory &memory = queue.memory();
    const int64_t bits = std::bit_width(padding), lists = std::ssize(keys.listsOnHost);
    const bool isAsBefore = std::exchange(size_, {count, bits}) == std::pair(count, bits);
    if (!isAsBefore)
      check(measureScratch(count, bits, scratchBytes_), "sizing the sort of the ids");
    Results &results = results_[queue.turn()];
    const SortKeys sorting{.keys = keys.keys,
                           .numbers = numbersUpTo(queue, count),
                           .sortedKeys = sortedKeys_.get<uint32_t>(memory, count),
                           .positions = results.positions.get<uint32_t>(memory, count),
                           .count = count,
                           .bits = bits,
                           .scratch =
                               scratch_.get<std::byte>(memory, static_cast<int64_t>(scratchBytes_)),
                           .scratchBytes = scratchBytes_};
    const EncodeRuns encoding{.sortedKeys = sorting.sortedKeys,
                              .numbers = sorting.numbers,
                              .runKeys = results.keys.get<uint32_t>(memory, count),
                              .starts = results.starts.get<uint32_t>(memory, count),
                              .runs = runCount_.get<uint32_t>(memory, 1),
                              .count = count,
                              .scratch = sorting.scratch,
                              .scratchBytes = scratchBytes_};
    const FindRanges finding{.lists = keys.lists,
                             .count = lists,
                             .runKeys = encoding.runKeys,
                             .runs = encoding.runs,
                             .ranges = results.ranges.get<RunRange>(memory, lists)};
    queue.addAhead({sorting, encoding, finding}, /*mayRepeat=*/isAsBefore);
    return {.keys = encoding.runKeys,
            .starts = encoding.starts,
            .positions = sorting.positions,
            .range = finding.ranges};
  }

private:
  struct Results {
    Scratch positions, keys, starts, ranges;
  };

  const uint32_t *numbersUpTo(Queue &queue, int64_t count) {
    if (count > numbered_) {
      numbered_ = numbered_ == 0 ? count : count + count / 2;
      std::vector<uint32_t> numbers(numbered_);
      std::iota(numbers.begin(), numbers.end(), 0);
      queue.copyUnstaged(numbers_.get<uint32_t>(queue.memory(), numbered_), numbers.data(),
                         numbers.size() * sizeof(uint32_t), cudaMemcpyHostToDevice);
    }
    return numbers_.get<uint32_t>(queue.memory(), numbered_);
  }

  std::array<Results, 2> results_;
  Scratch numbers_, sortedKeys_, runCount_, scratch_;
  int64_t numbered_ = 0;
  /// The count and the bits that `scratchBytes_` is for.
  std::pair<int64_t, int64_t> size_;
  size_t scratchBytes_ = 0;
};

} // namespace

static GpuKernel uploadKeys(const GpuSite &site) {
  const ir::Op *source = definingOps(site.op.program)[site.op.op.operands.front()];
  if (source == nullptr || !source->is("row_keys"))
    throw site.op.error("needs the result of a row_keys");
  return [lists = source->operands.size(), sorts = site.op.get<int64_t>("sorts") != 0,
          keys = std::make_unique<BatchKeys>(), sorter = KeySorter()](const GpuCall &call) mutable {
    const auto *const first = static_cast<const KeyList *>(call.operand(0).data);
    keys->listsOnHost.assign(first, first + lists);
    keys->lists =
        reinterpret_cast<const KeyList *>(call.queue.stageCopy(call.operand(0).integers()));
    keys->keys = reinterpret_cast<const uint32_t *>(keys->lists + lists);
    const KeyList &last = keys->listsOnHost.back();
    if (sorts)
      keys->runs = sorter.sort(call.queue, *keys, int64_t{last.first} + last.count + 1,
                               last.firstKey + last.rows);
    call.result().data = keys.get();
  };
}

static GpuKernel gatherKeyedRows(const GpuSite &site) {
  const auto &table = site.op.get<std::string>("parameter");
  const llvm::ArrayRef<ir::Dim> shape = site.op.result().shape;
  return [shard = table.empty() ? nullptr : site.shards.of(site.state.parameters.at(table)),
          width = staticProduct(shape.drop_front(site.op.get<ir::Shape>("shape").size())),
          list = site.op.get<int64_t>("list")](const GpuCall &call) {
    const BatchKeys &keys = BatchKeys::of(call.operand(0));
    call.produce(MoveRows{.table = shard ? shard->data() : call.operand(1).f32(),
                          .stride = shard ? shard->host().rowStride() : width,
                          .choice = keys.choiceOf(list),
                          .count = call.queue.stageCount(keys.listsOnHost[list].count),
                          .list = call.result().f32(),
                          .width = width});
  };
}

static GpuKernel sumRows(const GpuSite &site) {
  return [sums = KeyedSums(site.op.program, site.op.op)](const GpuCall &call) mutable {
    call.produce(sums.describe(call));
  };
}

// The ops that take its result read its operands.
static GpuKernel tableGradient(const GpuSite &) {
  return [](const GpuCall &) {};
}

GpuKernels keyOps() {
  return {{"upload_keys", uploadKeys},
          {"gather_rows", gatherKeyedRows},
          {"sum_rows", sumRows},
          {"table_gradient", tableGradient}};
}

} // namespace shardc::runtime::cuda
