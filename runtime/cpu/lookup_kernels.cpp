#include "ir/ops/lookup.h"
#include "ir/support/text.h"
#include "runtime/cpu/cpu_kernels.h"
#include "runtime/simd/rows.h"
#include "runtime/state/distinct_index.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cpu {

using ir::IdRule;

/// Reading a row at random costs about as much as touching this many floats in order.
static constexpr int64_t kCostOfAMiss = 64;

namespace {

/// The rows that a list of ids chose.
struct ChosenRows {
  /// Row 0 stands in for padding.
  std::vector<int64_t> rows;
  /// Where the list has padding, in order.
  std::vector<int64_t> gaps;
};

/// Turns an operand's ids into rows of a table.
struct RowChooser {
  std::string table;
  ir::IdReading reading;
  /// Every id of a hashed table is a row of its own, whatever the rule.
  bool takesAnyId = false;

  /// Calls `skip(position)` for each padding id, and `use(position, row)` for each other.
  template <typename Use, typename Skip>
  void forEach(const Call &call, size_t operand, int64_t height, const Use &use,
               const Skip &skip) const {
    const llvm::ArrayRef<int64_t> ids = call.operand(operand).integers();
    const int64_t wrap = reading.rule == IdRule::FromEnd && !takesAnyId ? height : 0;
    const bool folds = reading.rule == IdRule::Hashed && height > 0 && !takesAnyId;
    const auto rowOf = [=](int64_t id) {
      return folds ? static_cast<uint64_t>(id) % height
                   : static_cast<uint64_t>(id) + (id < 0 ? wrap : 0);
    };
    const auto walk = [&](const auto &isPadding) {
      for (int64_t position = 0; position < std::ssize(ids); ++position) {
        const uint64_t row = rowOf(ids[position]);
        if (isPadding(row))
          skip(position);
        else if (row < static_cast<uint64_t>(height) || takesAnyId) [[likely]]
          use(position, static_cast<int64_t>(row));
        else
          throw outside(call.placeOf(operand, position), ids[position], height);
      }
    };
    if (reading.padding)
      walk([padding = rowOf(*reading.padding)](uint64_t row) { return row == padding; });
    else
      walk([](uint64_t) { return false; });
  }

  void collect(const Call &call, size_t operand, int64_t height, ChosenRows &chosen) const {
    chosen.rows.resize(call.operand(operand).elements());
    chosen.gaps.clear();
    if (reading.padding)
      chosen.gaps.reserve(chosen.rows.size());
    int64_t *out = chosen.rows.data();
    forEach(
        call, operand, height, [out](int64_t position, int64_t row) { out[position] = row; },
        [out, &chosen](int64_t position) {
          out[position] = 0;
          chosen.gaps.push_back(position);
        });
  }

  Error outside(const std::string &place, int64_t id, int64_t height) const {
    return badInput(place, "id {} is outside the table '{}', which has {}", id, table,
                    counted(height, "row"))
        .fix(fmt::format("keep ids from 0 to {}, export a larger table, or set hash = true for "
                         "this input under [data.inputs]",
                         height - 1));
  }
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
      chooser.collect(call, index, table.rows(), chosen);
      copyRows(pool, table, chosen, call.result(index - 1));
    }
  };
}

static void addRows(const float *gradient, const ChosenRows &chosen, const simd::Rows &sum) {
  int64_t begin = 0;
  const auto addUpTo = [&](int64_t end) {
    if (begin < end)
      simd::scatterAddRows(gradient + begin * sum.width,
                           llvm::ArrayRef(chosen.rows).slice(begin, end - begin), sum);
    begin = end + 1;
  };
  for (const int64_t gap : chosen.gaps)
    addUpTo(gap);
  addUpTo(std::ssize(chosen.rows));
}

static Kernel lookupGrad(const Site &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.results.front()),
                           .reading = idReadingOf(site.op)};
  return [chooser, chosen = ChosenRows()](const Call &call) mutable {
    const Tensor &sum = call.result();
    std::fill_n(sum.f32(), sum.elements(), 0.0F);
    for (size_t index = 0; index < call.operandCount(); index += 2) {
      chooser.collect(call, index + 1, sum.rows(), chosen);
      addRows(call.operand(index).f32(), chosen, {.data = sum.f32(), .width = sum.width()});
    }
  };
}

static Kernel distinctIds(const Site &site) {
  const ir::Parameter &table = site.op.parameter(site.op.get<std::string>("parameter"));
  std::vector<RowChooser> choosers;
  for (const ir::IdReading &reading : idReadingsOf(site.op))
    choosers.push_back({.table = table.name, .reading = reading, .takesAnyId = table.isHashed});
  return [choosers, &table, distinct = DistinctIndex()](const Call &call) mutable {
    int64_t most = 0;
    for (size_t index = 0; index < call.operandCount(); ++index)
      most += call.operand(index).elements();
    if (!table.isHashed)
      most = std::min(most, table.rows());
    distinct.reset(call.resizeResult(0, most).i64(), most);
    for (size_t index = 0; index < call.operandCount(); ++index) {
      int64_t *places = call.result(index + 1).i64();
      choosers[index].forEach(
          call, index, table.rows(),
          [&distinct, places](int64_t position, int64_t row) {
            places[position] = distinct.placeOf(row);
          },
          [places](int64_t position) { places[position] = ir::kPaddingPlace; });
    }
    call.resizeResult(0, distinct.count());
  };
}

static Kernel readRows(const Site &site) {
  Shard &shard = site.state.parameters.at(site.op.get<std::string>("parameter"));
  return [&pool = site.pool, &shard, access = rowAccessOf(site.op.program),
          rows = std::vector<int64_t>()](const Call &call) mutable {
    shard.locate(call.operand(0).integers(), access, rows);
    gather(pool, {.data = shard.row(0), .width = shard.width(), .stride = shard.rowStride()}, rows,
           call.result().f32());
  };
}

Kernels lookupKernels() {
  return {{"lookup", lookup},
          {"lookup_grad", lookupGrad},
          {"distinct_ids", distinctIds},
          {"read_rows", readRows}};
}

} // namespace shardc::runtime::cpu
