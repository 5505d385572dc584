#include "ir/ops/segment.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cpu/cpu_kernels.h"

#include <cmath>

namespace shardc::runtime::cpu {

using ir::Pooling;

namespace {

/// One example's rows.
struct List {
  int64_t example, length, width;
  int64_t offset; ///< Of its first element among all the lists'.
};

/// Cuts a ragged value into its lists, and deals them to the threads.
class ListWalk {
public:
  explicit ListWalk(ThreadPool &pool) : pool_(pool) {}

  template <typename Visit>
  void forEach(const Call &call, const Tensor &lists, const Visit &visit) {
    starts_.resize(call.operand(1).elements() + 1);
    findListStarts(call.operand(1).integers(), lists.rows(), starts_.data());
    const int64_t examples = std::ssize(starts_) - 1, width = lists.width();
    const int64_t cost = width + lists.elements() / std::max<int64_t>(examples, 1);
    pool_.split(examples, cost, [&](int64_t begin, int64_t end) {
      for (int64_t example = begin; example < end; ++example)
        visit(List{.example = example,
                   .length = starts_[example + 1] - starts_[example],
                   .width = width,
                   .offset = starts_[example] * width});
    });
  }

private:
  ThreadPool &pool_;
  std::vector<int64_t> starts_;
};

} // namespace

static float divisorOf(Pooling kind, int64_t length) {
  const auto count = static_cast<float>(length);
  if (kind == Pooling::Mean)
    return count;
  return kind == Pooling::Sqrt ? std::sqrt(count) : 1;
}

/// The offset, from the list's start, of the column's first maximum. A NaN counts as one.
static int64_t placeOfMax(const List &list, const float *rows, int64_t column) {
  int64_t best = column;
  for (int64_t at = column + list.width; at < list.length * list.width; at += list.width)
    if (rows[at] > rows[best] || std::isnan(rows[at]))
      best = at;
  return best;
}

static void poolList(Pooling kind, const List &list, const float *rows, float *out) {
  const int64_t width = list.width;
  if (kind == Pooling::Max) {
    for (int64_t column = 0; column < width; ++column)
      out[column] = rows[placeOfMax(list, rows, column)];
    return;
  }
  std::copy_n(rows + (kind == Pooling::Last ? (list.length - 1) * width : 0), width, out);
  if (kind == Pooling::First || kind == Pooling::Last)
    return;
  for (int64_t row = 1; row < list.length; ++row)
    for (int64_t column = 0; column < width; ++column)
      out[column] += rows[row * width + column];
  if (const float divisor = divisorOf(kind, list.length); divisor != 1)
    for (int64_t column = 0; column < width; ++column)
      out[column] /= divisor;
}

static Kernel poolSegments(const Site &site) {
  return [walk = ListWalk(site.pool), kind = poolingOf(site.op),
          empty = static_cast<float>(site.op.get<double>("empty"))](const Call &call) mutable {
    const float *values = call.operand(0).f32();
    float *pooled = call.result().f32();
    walk.forEach(call, call.operand(0), [&](const List &list) {
      float *out = pooled + list.example * list.width;
      if (list.length == 0)
        std::fill_n(out, list.width, empty);
      else
        poolList(kind, list, values + list.offset, out);
    });
  };
}

/// `values` are the list's own, and only given for max.
static void spreadOverList(Pooling kind, const List &list, const float *gradient,
                           const float *values, float *rows) {
  const int64_t width = list.width;
  if (kind == Pooling::Sum || kind == Pooling::Mean || kind == Pooling::Sqrt) {
    const float divisor = divisorOf(kind, list.length);
    for (int64_t column = 0; column < width; ++column)
      rows[column] = gradient[column] / divisor;
    for (int64_t row = 1; row < list.length; ++row)
      std::copy_n(rows, width, rows + row * width);
    return;
  }
  std::fill_n(rows, list.length * width, 0.0F);
  if (values != nullptr)
    for (int64_t column = 0; column < width; ++column)
      rows[placeOfMax(list, values, column)] = gradient[column];
  else
    std::copy_n(gradient, width, rows + (kind == Pooling::Last ? (list.length - 1) * width : 0));
}

static Kernel poolSegmentsGrad(const Site &site) {
  return [walk = ListWalk(site.pool), kind = poolingOf(site.op)](const Call &call) mutable {
    const float *gradients = call.operand(0).f32();
    float *spread = call.result().f32();
    walk.forEach(call, call.result(), [&](const List &list) {
      if (list.length > 0)
        spreadOverList(kind, list, gradients + list.example * list.width,
                       kind == Pooling::Max ? call.operand(2).f32() + list.offset : nullptr,
                       spread + list.offset);
    });
  };
}

Kernels segmentKernels() {
  return {{"pool_segments", poolSegments}, {"pool_segments_grad", poolSegmentsGrad}};
}

} // namespace shardc::runtime::cpu
