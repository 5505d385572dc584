#include "runtime/kernels/common/axis_runs.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/strided_walk.h"
#include "runtime/simd/elementwise.h"

#include <algorithm>

namespace shardc::runtime::cpu {

template <typename T> static void copyTile(T *to, const T *from, const Tile &tile) {
  to += tile.offset[0];
  from += tile.offset[1];
  const bool isRun = tile.columnStride[0] == 1 && tile.columnStride[1] == 1;
  for (int64_t row = 0; row < tile.rows;
       ++row, to += tile.rowStride[0], from += tile.rowStride[1]) {
    if (isRun)
      std::copy_n(from, tile.columns, to);
    else
      for (int64_t column = 0; column < tile.columns; ++column)
        to[column * tile.columnStride[0]] = from[column * tile.columnStride[1]];
  }
}

static void copy(ThreadPool &pool, const Sizes &shape, const Window &to, const Window &from) {
  walk(pool, shape, {to.strides, from.strides, from.strides}, [&](const Tile &tile) {
    if (to.tensor.dtype == ir::DType::F32)
      copyTile(to.tensor.f32() + to.offset, from.tensor.f32() + from.offset, tile);
    else
      copyTile(to.tensor.i64() + to.offset, from.tensor.i64() + from.offset, tile);
  });
}

static Kernel transpose(const Site &site) {
  return [&pool = site.pool, order = site.op.get<ir::Ints>("order")](const Call &call) {
    copy(pool, call.result().shape, {call.result()}, Window{call.operand(0)}.transposed(order));
  };
}

static Kernel concat(const Site &site) {
  return [&pool = site.pool, axis = site.op.get<int64_t>("axis")](const Call &call) {
    const Window whole{call.result()};
    int64_t start = 0;
    for (size_t index = 0; index < call.operandCount(); ++index) {
      const Tensor &part = call.operand(index);
      copy(pool, part.shape, whole.along(axis, start, 1), {part});
      start += part.shape[axis];
    }
  };
}

static Kernel slice(const Site &site) {
  return [&pool = site.pool, window = windowOfSlice(site.op)](const Call &call) {
    copy(pool, call.result().shape, {call.result()}, window(call.operand(0)));
  };
}

static Kernel sliceGrad(const Site &site) {
  return [&pool = site.pool, window = windowOfSlice(site.op)](const Call &call) {
    std::fill_n(static_cast<char *>(call.result().data), call.result().bytes(), 0);
    copy(pool, call.operand(0).shape, window(call.result()), {call.operand(0)});
  };
}

namespace {

/// Sums over each run of neighbouring axes in turn, from the last.
class ReduceSum {
public:
  explicit ReduceSum(const Site &site) : pool_(&site.pool), runs_(axisRunsOf<Run>(site.op)) {}

  void operator()(const Call &call) {
    Sizes shape = call.operand(0).shape;
    const float *from = call.operand(0).f32();
    for (Run &run : runs_) {
      const llvm::ArrayRef<int64_t> sizes = shape;
      const int64_t outer = productOf(sizes.take_front(run.begin));
      const int64_t count = productOf(sizes.slice(run.begin, run.end - run.begin));
      const int64_t inner = productOf(sizes.drop_front(run.end));
      const bool isLast = &run == &runs_.back();
      if (!isLast)
        run.partial.resize(outer * inner);
      float *to = isLast ? call.result().f32() : run.partial.data();
      pool_->split(outer, count * inner, [&](int64_t begin, int64_t end) {
        simd::sumMiddle(from + begin * count * inner, to + begin * inner, end - begin, count,
                        inner);
      });
      shape.erase(shape.begin() + run.begin, shape.begin() + run.end);
      from = to;
    }
  }

private:
  struct Run {
    int64_t begin = 0, end = 0;
    std::vector<float> partial;
  };

  ThreadPool *pool_;
  std::vector<Run> runs_;
};

} // namespace

static Kernel alignSegments(const Site &) {
  return [](const Call &call) {
    const llvm::ArrayRef<int64_t> own = call.operand(1).integers(),
                                  other = call.operand(2).integers();
    const auto [length, otherLength] = std::ranges::mismatch(own, other);
    const auto nameOf = [&](size_t index) {
      return call.op().program.nameOf(call.op().op.operands[index]);
    };
    if (length != own.end())
      throw badInput(call.placeOf(1, length - own.begin()),
                     "the model pairs two lists element by element, but '{}' is {} and '{}' is {}",
                     nameOf(1), *length, nameOf(2), *otherLength)
          .fix("give both inputs equally many values in each example");
    if (call.operand(0).rows() != call.result().rows())
      throw call.op().error("has a `count` that is not the sum of its lengths");
    call.result().data = call.operand(0).data;
  };
}

static Kernel limitBatch(const Site &site) {
  return [&state = site.state, most = site.op.get<int64_t>("most")](const Call &call) {
    if (state.batch.globalRows > most)
      throw call.op()
          .error("keeps only the first {} examples of a batch, but this one has {}", most,
                 state.batch.globalRows)
          .fix(fmt::format("set `batch` to at most {}, or slice no batch axis in the model", most));
    call.result().data = call.operand(0).data;
  };
}

Kernels shapeKernels() {
  return {{"align_segments", alignSegments},
          {"limit_batch", limitBatch},
          {"transpose", transpose},
          {"concat", concat},
          {"slice", slice},
          {"slice_grad", sliceGrad},
          {"reduce_sum", [](const Site &site) -> Kernel { return ReduceSum(site); }}};
}

} // namespace shardc::runtime::cpu
