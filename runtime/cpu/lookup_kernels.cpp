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

/// Turns an operand's ids into rows of a table.
struct RowChooser {
  std::string table;
  IdRule rule = IdRule::Strict;

  /// Calls `use(position, row)` for each id.
  template <typename Use>
  void forEach(const Call &call, size_t operand, int64_t height, const Use &use) const {
    const llvm::ArrayRef<int64_t> ids = call.operand(operand).integers();
    const int64_t wrap = rule == IdRule::FromEnd ? height : 0;
    const bool isHashed = rule == IdRule::Hashed && height > 0;
    for (int64_t position = 0; position < std::ssize(ids); ++position) {
      auto row = static_cast<uint64_t>(ids[position]);
      row = isHashed ? row % height : row + (ids[position] < 0 ? wrap : 0);
      if (row >= static_cast<uint64_t>(height)) [[unlikely]]
        throw outside(call.placeOf(operand, position), ids[position], height);
      use(position, static_cast<int64_t>(row));
    }
  }

  void collect(const Call &call, size_t operand, int64_t height, std::vector<int64_t> &rows) const {
    rows.resize(call.operand(operand).elements());
    forEach(call, operand, height,
            [out = rows.data()](int64_t position, int64_t row) { out[position] = row; });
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

static Kernel lookup(const Site &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.operands.front()),
                           .rule = idRuleOf(site.op)};
  return [&pool = site.pool, chooser, rows = std::vector<int64_t>()](const Call &call) mutable {
    const Tensor &table = call.operand(0);
    const int64_t width = table.width();
    for (size_t index = 1; index < call.operandCount(); ++index) {
      chooser.collect(call, index, table.rows(), rows);
      const Tensor &out = call.result(index - 1);
      if (table.dtype == ir::DType::F32)
        gather(pool, {.data = table.f32(), .width = width}, rows, out.f32());
      else
        for (const auto [position, row] : llvm::enumerate(rows))
          std::copy_n(table.i64() + row * width, width, out.i64() + position * width);
    }
  };
}

static Kernel lookupGrad(const Site &site) {
  const RowChooser chooser{.table = site.op.program.nameOf(site.op.op.results.front()),
                           .rule = idRuleOf(site.op)};
  return [chooser, rows = std::vector<int64_t>()](const Call &call) mutable {
    const Tensor &sum = call.result();
    std::fill_n(sum.f32(), sum.elements(), 0.0F);
    for (size_t index = 0; index < call.operandCount(); index += 2) {
      chooser.collect(call, index + 1, sum.rows(), rows);
      simd::scatterAddRows(call.operand(index).f32(), rows,
                           {.data = sum.f32(), .width = sum.width()});
    }
  };
}

static Kernel distinctIds(const Site &site) {
  const ir::Parameter &table = site.op.parameter(site.op.get<std::string>("parameter"));
  std::vector<RowChooser> choosers;
  for (const IdRule rule : idRulesOf(site.op))
    choosers.push_back({.table = table.name, .rule = rule});
  return [choosers, height = table.rows(), distinct = DistinctIndex()](const Call &call) mutable {
    int64_t most = 0;
    for (size_t index = 0; index < call.operandCount(); ++index)
      most += call.operand(index).elements();
    most = std::min(most, height);
    distinct.reset(call.resizeResult(0, most).i64(), most);
    for (size_t index = 0; index < call.operandCount(); ++index)
      choosers[index].forEach(
          call, index, height,
          [&, places = call.result(index + 1).i64()](int64_t position, int64_t row) {
            places[position] = distinct.placeOf(row);
          });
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
