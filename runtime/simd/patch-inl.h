// A matmul's innermost loop. It sums a patch of the result in registers: a strip of a's rows times
// a panel of b's columns.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_PATCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_PATCH_INL_H
#undef SHARDC_RUNTIME_SIMD_PATCH_INL_H
#else
#define SHARDC_RUNTIME_SIMD_PATCH_INL_H
#endif

#include "runtime/simd/bf16-inl.h"
#include "runtime/simd/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

// A patch takes three quarters of the registers, of which AVX-512 has 32 and the older sets 16.
inline constexpr int64_t kStripRows = kLanes == 16 ? 8 : 4;

/// The operands and the target of one patch, for one block of the depth.
struct Patch {
  const float *a = nullptr;
  int64_t aRowStride = 0, aDepthStride = 0;
  /// A later strip, which is fetched meanwhile: a cache line for each step along the depth.
  const float *later = nullptr;
  int64_t laterStep = 0;
  /// Whole vectors of it can be read.
  const float *b = nullptr;
  int64_t bStride = 0;
  MatmulShape shape;
  MatmulTarget target;
  /// Whether the target has the sums of earlier blocks, to which this block's are added.
  bool addsToEarlier = false;
};

/// Gives the epilogue's steps to `apply(step)`, as `step(sum, span, offset, column)`.
template <typename Apply>
HWY_INLINE void finishSums(const MatmulTarget &target, bool addsToEarlier, const Apply &apply) {
  const Vector zero = hn::Zero(Floats());
  float *const data = target.data;
  if (addsToEarlier)
    apply([=](Vector &sum, auto span, int64_t offset, int64_t)
              HWY_ATTR { sum = hn::Add(sum, span.load(data + offset)); });
  if (const float *bias = target.bias)
    apply([=](Vector &sum, auto span, int64_t, int64_t column)
              HWY_ATTR { sum = hn::Add(sum, span.load(bias + column)); });
  if (target.hasRelu)
    apply([=](Vector &sum, auto, int64_t, int64_t)
              HWY_ATTR { sum = hn::IfThenZeroElse(hn::Lt(sum, zero), sum); });
  if (const float *gates = target.gates)
    apply([=](Vector &sum, auto span, int64_t offset, int64_t)
              HWY_ATTR { sum = hn::IfThenElseZero(hn::Gt(span.load(gates + offset), zero), sum); });
  apply([=](Vector &sum, auto span, int64_t offset, int64_t)
            HWY_ATTR { span.store(sum, data + offset); });
}

/// A short strip repeats its last row, and so stores that row several times.
template <int64_t Rows, int64_t Vectors, bool InBf16>
HWY_NOINLINE HWY_FLATTEN void multiplyPatch(const Patch &patch) {
  constexpr int64_t kRowsAheadInPanel = 8, kFloatsInALine = 16;
  std::array<std::array<Vector, Vectors>, Rows> sums;
  const auto forEachSum = [&](const auto &step) HWY_ATTR {
    const PartialSpan last{patch.shape.columns - (Vectors - 1) * kLanes};
    const int64_t stride = patch.target.stride, lastRow = patch.shape.rows - 1;
    unrolled<Rows>([&](int64_t row) HWY_ATTR {
      const int64_t offset = std::min(row, lastRow) * stride;
      unrolled<Vectors - 1>([&](int64_t vector) HWY_ATTR {
        step(sums[row][vector], WholeSpan<>(), offset + vector * kLanes, vector * kLanes);
      });
      step(sums[row].back(), last, offset + (Vectors - 1) * kLanes, (Vectors - 1) * kLanes);
    });
  };
  const float *const stored = patch.target.data, *const gates = patch.target.gates;
  if (patch.target.accumulates)
    forEachSum([=](Vector &sum, auto span, int64_t offset, int64_t)
                   HWY_ATTR { sum = span.load(stored + offset); });
  else
    forEachSum([=](Vector &sum, auto, int64_t offset, int64_t) HWY_ATTR {
      sum = hn::Zero(Floats());
      __builtin_prefetch(stored + offset, /*rw=*/1, /*locality=*/2);
    });
  if (gates != nullptr)
    forEachSum([=](Vector &, auto, int64_t offset, int64_t)
                   HWY_ATTR { __builtin_prefetch(gates + offset, /*rw=*/0, /*locality=*/2); });

  std::array<int64_t, Rows> rows;
  unrolled<Rows>([&](int64_t row) HWY_ATTR {
    rows[row] = std::min(row, patch.shape.rows - 1) * patch.aRowStride;
  });
  const float *a = patch.a, *b = patch.b, *later = patch.later;
  const int64_t aStep = patch.aDepthStride, bStep = patch.bStride, laterStep = patch.laterStep;
  for (int64_t left = patch.shape.depth; left > 0;
       --left, a += aStep, b += bStep, later += laterStep) {
    __builtin_prefetch(later, /*rw=*/0, /*locality=*/2);
    std::array<Vector, Vectors> columns;
    unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
      columns[vector] = WholeSpan<>::load(b + vector * kLanes);
      if (vector * kLanes % kFloatsInALine == 0)
        __builtin_prefetch(b + kRowsAheadInPanel * bStep + vector * kLanes);
    });
    unrolled<Rows>([&](int64_t row) HWY_ATTR {
      const Vector factor = hn::Set(Floats(), row == 0 ? *a : a[rows[row]]);
      unrolled<Vectors>([&](int64_t vector) HWY_ATTR {
        Vector &sum = sums[row][vector];
        if constexpr (InBf16)
          sum = addPairProducts(factor, columns[vector], sum);
        else
          sum = hn::MulAdd(factor, columns[vector], sum);
      });
    });
  }
  finishSums(patch.target, patch.addsToEarlier, forEachSum);
}

template <int64_t Rows, bool InBf16>
inline constexpr std::array kPatchesByVectors{multiplyPatch<Rows, 1, InBf16>,
                                              multiplyPatch<Rows, 2, InBf16>,
                                              multiplyPatch<Rows, kPanelVectors, InBf16>};

template <bool InBf16> HWY_INLINE void multiplyAnyPatch(const Patch &patch) {
  const auto &patches =
      patch.shape.rows <= 4 ? kPatchesByVectors<4, InBf16> : kPatchesByVectors<kStripRows, InBf16>;
  patches[(patch.shape.columns - 1) / kLanes](patch);
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
