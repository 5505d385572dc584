#include "runtime/kernels/common/row_chooser.h"
#include "runtime/kernels/common/row_list.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/params/distinct_index.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime::cpu {

/// Reading a row at random costs about as much as touching this many floats in order.
static constexpr int64_t kCostOfAMiss = 64;

namespace {

/// The rows that a list of ids chose.
class ChosenRows {
public:
  /// Row 0 stands in for padding.
  llvm::ArrayRef<int64_t> rows;
  /// Where the list has padding, in order.
  std::vector<int64_t> gaps;

  void collect(const RowChooser &chooser, const Call &call, size_t operand, int64_t height) {
    rows = call.operand(operand).integers();
    gaps.clear();
    const std::optional<int64_t> padding = chooser.reading.padding;
    // Room for any list, so that the first one with padding allocates nothing.
    translated_.resize(std::max(translated_.size(), rows.size()));
    gaps.reserve(padding ? translated_.size() : 0);
    // Most ids are their own rows, as inverse indices always are.
    const bool padsOutside = chooser.reading.rule == ir::IdRule::Strict && padding < 0;
    if (chooser.takesAnyId ? !padding : (!padding || padsOutside) && simd::areAllRows(rows, height))
      return;
    int64_t *out = translated_.data();
    rows = {out, rows.size()};
    chooser.forEach(
        call, operand, height, [out](int64_t position, int64_t row) { out[position] = row; },
        [&](int64_t position) {
          out[position] = 0;
          gaps.push_back(position);
        });
  }

  /// Calls `visit(begin, some)` for each run of rows between the gaps.
  template <typename Visit> void forEachRun(const Visit &visit) const {
    int64_t begin = 0;
    const auto visitUpTo = [&](int64_t end) {
      if (begin < end)
        visit(begin, rows.slice(begin, end - begin));
      begin = end + 1;
    };
    llvm::for_each(gaps, visitUpTo);
    visitUpTo(std::ssize(rows));
  }

private:
  std::vector<int64_t> translated_;
};

/// Reorders the distinct ids of a sharded table so that each owner's lie together.
class OwnerGrouping {
public:
  OwnerGrouping(const ir::Parameter &table, int64_t owners)
      : partition_(rowPartitionOf(table)), owners_(static_cast<int>(owners)) {}

  /// Amends the results of a `distinct_ids`, which has had room for `most` ids.
  void apply(const Call &call, int64_t most) {
    if (owners_ == 1)
      return;
    const llvm::ArrayRef<int64_t> ids = call.result().integers();
    ids_.reserve(most);
    ids_.assign(ids.begin(), ids.end());
    // The first entry is for the padding's index, which stays.
    moved_.resize(std::max<size_t>(moved_.size(), 1 + most), ir::kPaddingIndex);
    int64_t *const moved = moved_.data() - ir::kPaddingIndex;
    next_.assign(owners_ + 1, 0);
    for (const auto [index, id] : llvm::enumerate(ids_)) {
      moved[index] = partition_.ownerOf(id, owners_);
      ++next_[moved[index] + 1];
    }
    std::partial_sum(next_.begin(), next_.end(), next_.begin());
    for (const auto [index, id] : llvm::enumerate(ids_)) {
      moved[index] = next_[moved[index]]++;
      call.result().i64()[moved[index]] = id;
    }
    for (size_t list = 1; list <= call.operandCount(); ++list)
      std::ranges::transform(call.result(list).integers(), call.result(list).i64(),
                             [moved](int64_t index) { return moved[index]; });
  }

private:
  ir::RowPartition partition_;
  int owners_;
  std::vector<int64_t> ids_, moved_, next_;
};

} // namespace

static void gather(ThreadPool &pool, const simd::Rows &table, llvm::ArrayRef<int64_t> rows,
                   float *out) {
  pool.split(std::ssize(rows), table.width + kCostOfAMiss, [&](int64_t begin, int64_t end) {
    simd::gatherRows(table, rows.slice(begin, end - begin), out + begin * table.width);
  });
}

static void copyRows(ThreadPool &pool, const Tensor &table, const ChosenRows &chosen,
                     const Tensor &out) {
  const int64_t width = table.width(), rowBytes = width * sizeOf(table.dtype);
  // A batch of only padding leaves no row 0 to stand in for it.
  if (chosen.gaps.size() < chosen.rows.size()) {
    if (table.dtype == ir::DType::F32)
      gather(pool, {.data = table.f32(), .width = width}, chosen.rows, out.f32());
    else
      for (const auto [position, row] : llvm::enumerate(chosen.rows))
        std::copy_n(table.i64() + row * width, width, out.i64() + position * width);
  }
  for (const int64_t gap : chosen.gaps)
    std::fill_n(static_cast<std::byte *>(out.data) + gap * rowBytes, rowBytes, std::byte{0});
}

static Kernel lookup(const Site &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.operands.front()),
                           .reading = idReadingOf(site.op)};
  return [&pool = site.pool, chooser, chosen = ChosenRows()](const Call &call) mutable {
    const Tensor &table = call.operand(0);
    for (size_t index = 1; index < call.operandCount(); ++index) {
      chosen.collect(chooser, call, index, table.rows());
      copyRows(pool, table, chosen, call.result(index - 1));
    }
  };
}

static Kernel lookupGrad(const Site &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.results.front()),
                           .reading = idReadingOf(site.op)};
  return [&pool = site.pool, chooser,
          lists = std::vector<ChosenRows>(site.op.operandCount() / 2)](const Call &call) mutable {
    const Tensor &sum = call.result();
    const simd::Rows into{.data = sum.f32(), .width = sum.width()};
    int64_t terms = 0;
    for (const auto [index, list] : llvm::enumerate(lists)) {
      list.collect(chooser, call, 2 * index + 1, sum.rows());
      terms += std::ssize(list.rows);
    }
    // Each thread sums some rows of the result, so a row's terms keep their order.
    const int64_t cost = into.width * (1 + terms / std::max<int64_t>(sum.rows(), 1));
    pool.split(sum.rows(), cost, [&](int64_t first, int64_t last) {
      if (!call.continuesBatch())
        std::fill_n(sum.f32() + first * into.width, (last - first) * into.width, 0.0F);
      for (size_t index = 0; index < lists.size(); ++index)
        lists[index].forEachRun([&](int64_t begin, llvm::ArrayRef<int64_t> rows) {
          const float *gradient = call.operand(2 * index).f32() + begin * into.width;
          if (last - first == sum.rows())
            simd::scatterAddRows(gradient, rows, into);
          else
            simd::scatterAddRowsIn(first, last, gradient, rows, into);
        });
    });
  };
}

static Kernel distinctIds(const Site &site) {
  const ir::Parameter &table = site.op.parameter(site.op.get<std::string>("parameter"));
  std::vector<RowChooser> choosers;
  for (const ir::IdReading &reading : idReadingsOf(site.op))
    choosers.push_back({.table = table.name, .reading = reading, .takesAnyId = table.isHashed});
  return [choosers, &table, distinct = DistinctIndex(),
          grouping = OwnerGrouping(table, site.op.get<int64_t>("owners")),
          chosen = ChosenRows()](const Call &call) mutable {
    int64_t most = 0;
    for (size_t index = 0; index < call.operandCount(); ++index)
      most += call.operand(index).elements();
    if (!table.isHashed)
      most = std::min(most, table.rows());
    distinct.reset(call.resizeResult(0, most).i64(), most);
    for (size_t index = 0; index < call.operandCount(); ++index) {
      int64_t *inverse = call.result(index + 1).i64();
      chosen.collect(choosers[index], call, index, table.rows());
      chosen.forEachRun([&](int64_t begin, llvm::ArrayRef<int64_t> rows) {
        distinct.add(rows, inverse + begin);
      });
      for (const int64_t gap : chosen.gaps)
        inverse[gap] = ir::kPaddingIndex;
    }
    call.resizeResult(0, distinct.count());
    grouping.apply(call, most);
  };
}

static Kernel readRows(const Site &site) {
  Shard &shard = site.state.parameters.at(site.op.get<std::string>("parameter"));
  return [&pool = site.pool, access = rowAccessOf(site.op.program),
          rows = RowList(shard)](const Call &call) mutable {
    rows.reset(call.operand(0).integers());
    RowList::locateAll(pool, rows, access);
    splitLoops(pool, rows.costAt(rows.table().width()),
               [&](LoopPart part) { rows.gather(part, call.result().f32()); });
  };
}

Kernels lookupKernels() {
  return {{"lookup", lookup},
          {"lookup_grad", lookupGrad},
          {"distinct_ids", distinctIds},
          {"read_rows", readRows}};
}

} // namespace shardc::runtime::cpu
