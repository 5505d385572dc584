#include "runtime/simd/matmul.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/matmul.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
#include "runtime/simd/packing-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

using Tag = hn::CappedTag<float, 16>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

// A patch of the result is summed in registers: a strip of a's rows times a panel of b's columns.
// It takes three quarters of them, of which AVX-512 has 32 and the older sets 16.
constexpr int64_t kStripRows = kLanes == 16 ? 8 : 4, kPanelVectors = 3;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
// A block of b stays in the second-level cache while all of a passes by.
constexpr int64_t kBlockDepth = 512, kBlockColumns = 5 * kPanelColumns;
// So many rows of a transposed a are packed at once: a cache line of them.
constexpr int64_t kBlockRows = 16;
constexpr int64_t kFloatsAheadInPanel = 8 * kPanelColumns;

/// The length of each of the fewest equal parts that are at most `most` long.
int64_t evenPart(int64_t count, int64_t most, int64_t unit) {
  const int64_t parts = std::max<int64_t>(roundedUp(count, most) / most, 1);
  return roundedUp(roundedUp(count, parts) / parts, unit);
}

/// A target for the sums over one block of the depth.
struct Landing {
  MatmulTarget target;
  bool addsToEarlier = false;

  Landing from(int64_t row, int64_t column) const {
    return {.target = target.from(row, column), .addsToEarlier = addsToEarlier};
  }

  template <typename D, typename V>
  HWY_INLINE void store(D tag, V sum, int64_t row, int64_t column) const {
    const int64_t offset = row * target.stride + column;
    if (addsToEarlier)
      sum = hn::Add(sum, hn::LoadU(tag, target.data + offset));
    if (target.bias != nullptr)
      sum = hn::Add(sum, hn::LoadU(tag, target.bias + column));
    if (target.hasRelu)
      sum = hn::IfThenZeroElse(hn::Lt(sum, hn::Zero(tag)), sum);
    if (target.gates != nullptr)
      sum = hn::IfThenElseZero(hn::Gt(hn::LoadU(tag, target.gates + offset), hn::Zero(tag)), sum);
    hn::StoreU(sum, tag, target.data + offset);
  }

  HWY_NOINLINE void storeAll(const float *sums, int64_t stride, int64_t rows,
                             int64_t columns) const {
    const Landing own = *this;
    for (int64_t row = 0; row < rows; ++row, sums += stride)
      forEachVector(columns, [&](auto tag, int64_t i)
                                 HWY_ATTR { own.store(tag, hn::LoadU(tag, sums + i), row, i); });
  }
};

template <int64_t Count, typename Body> HWY_INLINE void unrolled(const Body &body) {
#pragma GCC unroll 8
  for (int64_t index = 0; index < Count; ++index)
    body(index);
}

/// Some of a's rows: as they are stored or, if a is transposed, packed.
struct Strip {
  const float *data;
  int64_t stride;
  /// A later strip, which is fetched meanwhile: a cache line for each step along the depth.
  const float *later;
  int64_t laterStep;
};

template <int64_t Vectors, bool IsPacked>
HWY_NOINLINE void multiplyPatch(const Strip &strip, const float *panel, const Landing &landing,
                                MatmulShape shape) {
  const Tag tag;
  std::array<const float *, kStripRows> rows;
  std::array<std::array<hn::Vec<Tag>, Vectors>, kStripRows> sums;
  unrolled<kStripRows>([&](int64_t row) HWY_ATTR {
    // A short strip repeats its last row.
    const int64_t own = std::min(row, shape.rows - 1);
    rows[row] = strip.data + (IsPacked ? row : own * strip.stride);
    unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
      sums[row][vector] = hn::Zero(tag);
      const int64_t offset = own * landing.target.stride + vector * kLanes;
      __builtin_prefetch(landing.target.data + offset, /*rw=*/1, /*locality=*/2);
      if (landing.target.gates != nullptr)
        __builtin_prefetch(landing.target.gates + offset, /*rw=*/0, /*locality=*/2);
    });
  });
  const float *later = strip.later;
  const int64_t laterStep = strip.laterStep;
#pragma GCC unroll 2
  for (int64_t index = 0; index < shape.depth; ++index, panel += Vectors * kLanes) {
    __builtin_prefetch(later + index * laterStep, /*rw=*/0, /*locality=*/2);
    std::array<hn::Vec<Tag>, Vectors> columns;
    unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
      columns[vector] = hn::Load(tag, panel + vector * kLanes);
      __builtin_prefetch(panel + vector * kLanes + kFloatsAheadInPanel);
    });
    unrolled<kStripRows>([&](int64_t row) HWY_ATTR {
      const auto factor = hn::Set(tag, rows[row][IsPacked ? index * kStripRows : index]);
      unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
        sums[row][vector] = hn::MulAdd(factor, columns[vector], sums[row][vector]);
      });
    });
  }
  HWY_ALIGN std::array<float, kStripRows * Vectors * kLanes> patch;
  unrolled<kStripRows>([&](int64_t row) HWY_ATTR {
    unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
      hn::Store(sums[row][vector], tag, &patch[(row * Vectors + vector) * kLanes]);
    });
  });
  if (shape.columns < Vectors * kLanes) {
    landing.storeAll(patch.data(), Vectors * kLanes, shape.rows, shape.columns);
    return;
  }
  const Landing own = landing;
  for (int64_t row = 0; row < shape.rows; ++row)
    unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
      own.store(tag, hn::Load(tag, &patch[(row * Vectors + vector) * kLanes]), row,
                vector * kLanes);
    });
}

template <bool IsPacked>
void multiplyStrip(const Strip &strip, const float *panels, const Landing &landing,
                   MatmulShape shape) {
  constexpr std::array kByVectors{multiplyPatch<1, IsPacked>, multiplyPatch<2, IsPacked>,
                                  multiplyPatch<kPanelVectors, IsPacked>};
  for (int64_t first = 0; first < shape.columns; first += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, shape.columns - first);
    kByVectors[(columns - 1) / kLanes](
        strip, panels + first * shape.depth, landing.from(0, first),
        {.rows = shape.rows, .columns = columns, .depth = shape.depth});
  }
}

void multiplyBlock(const Matrix &a, const Matrix &b, const Landing &landing, MatmulShape shape) {
  thread_local const auto panels = hwy::AllocateAligned<float>(kBlockDepth * kBlockColumns);
  thread_local const auto strips = hwy::AllocateAligned<float>(kBlockDepth * kBlockRows);
  pack<kPanelColumns, kLanes>(b, shape.depth, shape.columns, panels.get());
  for (int64_t row = 0; row < shape.rows; row += kStripRows) {
    const Landing part = landing.from(row, 0);
    MatmulShape strip = shape;
    strip.rows = std::min(kStripRows, shape.rows - row);
    const float *own = a.from(row, 0).data;
    if (a.transposed) {
      if (row % kBlockRows == 0)
        pack<kStripRows, kStripRows>({.data = own, .stride = a.stride}, shape.depth,
                                     std::min(kBlockRows, shape.rows - row), strips.get());
      multiplyStrip<true>({.data = &strips[row % kBlockRows * shape.depth],
                           .later = own + kBlockRows + kStripRows - 1,
                           .laterStep = a.stride},
                          panels.get(), part, strip);
    } else {
      multiplyStrip<false>({.data = own,
                            .stride = a.stride,
                            .later = own + kStripRows * a.stride,
                            .laterStep = kStripRows},
                           panels.get(), part, strip);
    }
  }
}

/// For a result of one column, where a patch would leave all lanes but one idle.
void multiplyByColumn(const Matrix &a, const float *column, const Landing &landing,
                      MatmulShape shape) {
  const Tag tag;
  const int64_t whole = shape.depth - shape.depth % kLanes;
  for (int64_t row = 0; row < shape.rows; ++row) {
    const float *factors = a.from(row, 0).data;
    auto sums = hn::Zero(tag);
    for (int64_t index = 0; index < whole; index += kLanes)
      sums = hn::MulAdd(hn::LoadU(tag, factors + index), hn::LoadU(tag, column + index), sums);
    float sum = whole == 0 ? 0 : hn::GetLane(hn::SumOfLanes(tag, sums));
    for (int64_t index = whole; index < shape.depth; ++index)
      sum += factors[index] * column[index];
    const hn::CappedTag<float, 1> one;
    landing.store(one, hn::Set(one, sum), row, 0);
  }
}

/// sums = the matrix's rows as stored, each times its weight.
void weighRows(const float *weights, const Matrix &matrix, int64_t rows, int64_t width,
               float *sums) {
  std::fill_n(sums, width, 0.0F);
  for (int64_t row = 0; row < rows; ++row)
    forEachVector(width, [&](auto tag, int64_t i) HWY_ATTR {
      const auto values = hn::LoadU(tag, matrix.data + row * matrix.stride + i);
      hn::StoreU(hn::MulAdd(hn::Set(tag, weights[row]), values, hn::LoadU(tag, sums + i)), tag,
                 sums + i);
    });
}

/// For the gradient of one output's weights, which is a single row or column.
void multiplyToVector(const Matrix &a, const Matrix &b, const Landing &landing, MatmulShape shape) {
  constexpr int64_t kMost = 1024;
  HWY_ALIGN std::array<float, kMost> sums;
  const bool isRow = shape.rows == 1 && a.stride == 1 && !b.transposed;
  const int64_t length = isRow ? shape.columns : shape.rows;
  for (int64_t first = 0; first < length; first += kMost) {
    const int64_t count = std::min(kMost, length - first);
    weighRows(isRow ? a.data : b.data, isRow ? b.from(0, first) : a.from(first, 0), shape.depth,
              count, sums.data());
    const Landing part = landing.from(isRow ? 0 : first, isRow ? first : 0);
    part.storeAll(sums.data(), 1, isRow ? 1 : count, isRow ? count : 1);
  }
}

void multiplyShallow(const Matrix &a, const Matrix &b, const Landing &landing, MatmulShape shape) {
  const bool isColumn = shape.columns == 1 && (b.transposed || b.stride == 1);
  if (isColumn && !a.transposed) {
    multiplyByColumn(a, b.data, landing, shape);
  } else if (isColumn || (shape.rows == 1 && a.transposed && a.stride == 1 && !b.transposed)) {
    multiplyToVector(a, b, landing, shape);
  } else {
    const int64_t step = evenPart(shape.columns, kBlockColumns, kPanelColumns);
    for (int64_t first = 0; first < shape.columns; first += step) {
      MatmulShape block = shape;
      block.columns = std::min(step, shape.columns - first);
      multiplyBlock(a, b.from(0, first), landing.from(0, first), block);
    }
  }
}

void multiplyAny(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape) {
  const int64_t step = evenPart(shape.depth, kBlockDepth, 1);
  int64_t first = 0;
  do {
    const bool isLast = first + step >= shape.depth;
    MatmulShape part = shape;
    part.depth = std::min(step, shape.depth - first);
    multiplyShallow(a.from(0, first), b.from(first, 0),
                    {.target = isLast ? out : MatmulTarget{.data = out.data, .stride = out.stride},
                     .addsToEarlier = first > 0},
                    part);
    first += step;
  } while (first < shape.depth);
}

const char *targetName() { return hwy::TargetName(HWY_TARGET); }

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(multiplyAny);
HWY_EXPORT(targetName);

const char *instructionSet() { return HWY_DYNAMIC_DISPATCH(targetName)(); }

void multiply(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape) {
  if (shape.rows > 0 && shape.columns > 0)
    HWY_DYNAMIC_DISPATCH(multiplyAny)(a, b, out, shape);
}

} // namespace shardc::runtime::simd
#endif
