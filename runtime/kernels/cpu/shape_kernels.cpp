#include "runtime/kernels/common/axis_runs.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/strided_walk.h"
#include "runtime/kernels/cpu/tape.h"
#include "runtime/simd/elementwise.h"

#include <algorithm>

namespace shardc::runtime::cpu {

static void planCopy(StridedWalk &walk, const Sizes &shape, const Window &to, const Window &from) {
  walk.plan(shape, {to.strides, from.strides, from.strides}, {to.offset, from.offset});
  walk.followSource();
}

static void copy(ThreadPool &pool, Tape *tape, const StridedWalk &walk, const Tensor &to,
                 const Tensor &from) {
  walk.run(pool, [&](const Block &block) {
    if (to.dtype == ir::DType::F32)
      Tape::run(tape, [source = from.f32() + block.offset[1], sourceStrides = block.strides[1],
                       target = to.f32() + block.offset[0], targetStrides = block.strides[0],
                       sizes = block.sizes] {
        simd::copy(source, sourceStrides, target, targetStrides, sizes);
      });
    else
      block.forEachElement(
          [&](int64_t target, int64_t source, int64_t) { to.i64()[target] = from.i64()[source]; });
  });
}

/// `window(operand)` gives the elements that make the result.
template <typename WindowOf> static Kernel copyOfWindow(const Site &site, WindowOf window) {
  return [&pool = site.pool, tape = site.tape, window,
          walk = StridedWalk()](const Call &call) mutable {
    if (!walk.isFor(call.result().shape))
      planCopy(walk, call.result().shape, {call.result()}, window(call.operand(0)));
    copy(pool, tape, walk, call.result(), call.operand(0));
  };
}

static Kernel transpose(const Site &site) {
  return copyOfWindow(site, [order = site.op.get<ir::Ints>("order")](const Tensor &whole) {
    return Window{whole}.transposed(order);
  });
}

static Kernel slice(const Site &site) { return copyOfWindow(site, windowOfSlice(site.op)); }

static Kernel concat(const Site &site) {
  return [&pool = site.pool, tape = site.tape, axis = site.op.get<int64_t>("axis"),
          walks = std::vector<StridedWalk>(site.op.operandCount())](const Call &call) mutable {
    int64_t start = 0;
    for (size_t index = 0; index < walks.size(); ++index) {
      const Tensor &part = call.operand(index);
      if (!walks[index].isFor(part.shape))
        planCopy(walks[index], part.shape, Window{call.result()}.along(axis, start, 1), {part});
      copy(pool, tape, walks[index], call.result(), part);
      start += part.shape[axis];
    }
  };
}

static Kernel sliceGrad(const Site &site) {
  return [&pool = site.pool, window = windowOfSlice(site.op),
          walk = StridedWalk()](const Call &call) mutable {
    const Tensor &part = call.operand(0), &whole = call.result();
    std::fill_n(static_cast<char *>(whole.data), whole.bytes(), 0);
    if (!walk.isFor(part.shape))
      planCopy(walk, part.shape, window(whole), {part});
    copy(pool, /*tape=*/nullptr, walk, whole, part);
  };
}

/// Sums [outer, count, inner] over its middle axis.
static void sumMiddle(ThreadPool &pool, Tape *tape, const float *from, float *to, int64_t outer,
                      int64_t count, int64_t inner) {
  constexpr int64_t kLine = 16;
  if (outer == 1 && inner > 1)
    pool.split((inner + kLine - 1) / kLine, count * kLine, [&](int64_t begin, int64_t end) {
      const int64_t first = begin * kLine, width = std::min(end * kLine, inner) - first;
      Tape::run(tape, [=] { simd::sumRows(from + first, inner, to + first, count, width); });
    });
  else
    pool.split(outer, count * inner, [&](int64_t begin, int64_t end) {
      Tape::run(tape, [=] {
        simd::sumMiddle(from + begin * count * inner, to + begin * inner, end - begin, count,
                        inner);
      });
    });
}

namespace {

/// Sums over each run of neighbouring axes in turn, from the last.
class ReduceSum {
public:
  explicit ReduceSum(const Site &site)
      : pool_(&site.pool), tape_(site.tape), runs_(axisRunsOf<Run>(site.op)) {}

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
      sumMiddle(*pool_, tape_, from, to, outer, count, inner);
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
  Tape *tape_;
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
