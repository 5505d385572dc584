#include "runtime/simd/rowwise.h"

#include <array>
#include <limits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/rowwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/spans-inl.h"
#include "runtime/simd/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

using Math = VectorMath<Floats>;

struct Row {
  HWY_INLINE Row(const RowOperands &all, int64_t index)
      : x(all.x + index * all.width),
        gradient(all.gradient != nullptr ? all.gradient + index * all.width : x),
        out(all.out + index * all.resultWidth), width(all.width) {}

  const float *x, *gradient;
  float *out;
  int64_t width;

  HWY_INLINE Vector meanOf(Vector sum) const { return sum / Math::of(static_cast<float>(width)); }

  template <typename Value> HWY_INLINE void write(const Value &value) const {
    forEachWideSpan(width,
                    [&](auto span, int64_t i) HWY_ATTR { span.store(value(span, i), out + i); });
  }

  /// May pass over a NaN, which the sum of the exponentials then keeps.
  HWY_INLINE Vector peak() const {
    const Vector least = Math::of(-std::numeric_limits<float>::infinity());
    Vector peaks = least;
    forEachWideSpan(width, [&](auto span, int64_t i) HWY_ATTR {
      peaks = hn::Max(peaks, span.paddedWith(span.load(x + i), least));
    });
    return hn::MaxOfLanes(Floats(), peaks);
  }

  /// The logarithm of the softmax's denominator, less `peak`. The peak's own term of 1 stays apart,
  /// since it would round away the small terms that are a confident row's whole loss.
  HWY_INLINE Vector logSum(Vector peak) const {
    const Vector zero = Math::of(0), one = Math::of(1);
    Vector ties = zero;
    const Vector others = sumOver(width, [&](auto span, int64_t i) HWY_ATTR {
      const Vector shifted = span.load(x + i) - peak;
      ties = ties + span.paddedWith(Math::zeroUnless(shifted == zero, one), zero);
      return Math::zeroIf(shifted == zero, Math::expUpToOne(shifted));
    });
    return Math::log1p(others + (hn::SumOfLanes(Floats(), ties) - one));
  }

  HWY_INLINE Vector mean(const float *values) const {
    return meanOf(
        sumOver(width, [&](auto span, int64_t i) HWY_ATTR { return span.load(values + i); }));
  }

  HWY_INLINE Vector inverseDeviation(Vector mean, float epsilon) const {
    const Vector squares = sumOver(width, [&](auto span, int64_t i) HWY_ATTR {
      const Vector centred = span.load(x + i) - mean;
      return centred * centred;
    });
    return Math::of(1) / Math::sqrt(meanOf(squares) + Math::of(epsilon));
  }
};

/// Some neighbouring rows. Each pass goes over all of them before the next, so that the processor
/// need not wait for one short row's sum.
class RowBlock {
public:
  static constexpr int64_t kMostRows = 8;

  RowBlock(const RowOperands &all, int64_t first, int64_t count)
      : all_(all), first_(first), count_(count) {}

  template <typename Body> HWY_INLINE void forEach(const Body &body) const {
    for (int64_t index = 0; index < count_; ++index) {
      body(Row{all_, first_ + index}, index);
    }
  }
  /// One number for each row, in every lane.
  template <typename Body> HWY_INLINE auto measure(const Body &body) const {
    std::array<Vector, kMostRows> numbers;
    forEach([&](const Row &row, int64_t index) HWY_ATTR { numbers[index] = body(row, index); });
    return numbers;
  }
  HWY_INLINE auto peaks() const {
    return measure([](const Row &row, int64_t) HWY_ATTR { return row.peak(); });
  }
  HWY_INLINE auto means() const {
    return measure([](const Row &row, int64_t) HWY_ATTR { return row.mean(row.x); });
  }
  HWY_INLINE auto inverseDeviations(const std::array<Vector, kMostRows> &means) const {
    return measure([&](const Row &row, int64_t index)
                       HWY_ATTR { return row.inverseDeviation(means[index], all_.epsilon); });
  }

  int64_t label(int64_t index) const { return all_.labels[first_ + index]; }

private:
  RowOperands all_;
  int64_t first_, count_;
};

HWY_FLATTEN void softmax(const RowBlock block) {
  const auto peaks = block.peaks();
  const auto scales = block.measure([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector peak = peaks[index];
    return Math::of(1) / sumOver(row.width, [&](auto span, int64_t i) HWY_ATTR {
             const Vector power = Math::expUpToOne(span.load(row.x + i) - peak);
             span.store(power, row.out + i);
             return power;
           });
  });
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector scale = scales[index];
    row.write([&](auto span, int64_t i) HWY_ATTR { return span.load(row.out + i) * scale; });
  });
}

HWY_FLATTEN void softmaxGrad(const RowBlock block) {
  const auto means = block.measure([](const Row &row, int64_t) HWY_ATTR {
    return sumOver(row.width, [&](auto span, int64_t i) HWY_ATTR {
      return span.load(row.gradient + i) * span.load(row.x + i);
    });
  });
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector mean = means[index];
    row.write([&](auto span, int64_t i)
                  HWY_ATTR { return (span.load(row.gradient + i) - mean) * span.load(row.x + i); });
  });
}

HWY_FLATTEN void logSoftmax(const RowBlock block) {
  const auto peaks = block.peaks();
  const auto logSums = block.measure([&](const Row &row, int64_t index)
                                         HWY_ATTR { return row.logSum(peaks[index]); });
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector peak = peaks[index], logSum = logSums[index];
    row.write([&](auto span, int64_t i) HWY_ATTR { return span.load(row.x + i) - peak - logSum; });
  });
}

HWY_FLATTEN void logSoftmaxGrad(const RowBlock block) {
  block.forEach([](const Row &row, int64_t) HWY_ATTR {
    const Vector total = sumOver(row.width, [&](auto span, int64_t i)
                                                HWY_ATTR { return span.load(row.gradient + i); });
    row.write([&](auto span, int64_t i) HWY_ATTR {
      return Math::negMulAdd(Math::exp(span.load(row.x + i)), total, span.load(row.gradient + i));
    });
  });
}

HWY_FLATTEN void layerNorm(const RowBlock block) {
  const auto means = block.means(), scales = block.inverseDeviations(means);
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector mean = means[index], scale = scales[index];
    row.write([&](auto span, int64_t i) HWY_ATTR { return (span.load(row.x + i) - mean) * scale; });
  });
}

HWY_FLATTEN void layerNormGrad(const RowBlock block) {
  const auto means = block.means(), scales = block.inverseDeviations(means);
  const auto shifts =
      block.measure([](const Row &row, int64_t) HWY_ATTR { return row.mean(row.gradient); });
  const auto slopes = block.measure([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector mean = means[index], scale = scales[index];
    return scale * row.meanOf(sumOver(row.width, [&](auto span, int64_t i) HWY_ATTR {
      return span.load(row.gradient + i) * ((span.load(row.x + i) - mean) * scale);
    }));
  });
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    const Vector mean = means[index], scale = scales[index];
    const Vector shift = shifts[index], slope = slopes[index];
    row.write([&](auto span, int64_t i) HWY_ATTR {
      return scale * Math::negMulAdd(span.load(row.x + i) - mean, slope,
                                     span.load(row.gradient + i) - shift);
    });
  });
}

// A NaN wins, so that it reaches the loss and is reported.
HWY_FLATTEN void rowMax(const RowBlock block) {
  block.forEach([](const Row &row, int64_t) HWY_ATTR {
    bool hasNan = false;
    forEachWideSpan(row.width, [&](auto span, int64_t i) HWY_ATTR {
      hasNan |= !hn::AllFalse(Floats(), Math::isNan(span.load(row.x + i)));
    });
    *row.out = hasNan ? std::numeric_limits<float>::quiet_NaN() : hn::GetLane(row.peak());
  });
}

HWY_FLATTEN void crossEntropy(const RowBlock block) {
  const auto peaks = block.peaks();
  block.forEach([&](const Row &row, int64_t index) HWY_ATTR {
    *row.out = hn::GetLane(row.logSum(peaks[index])) -
               (row.x[block.label(index)] - hn::GetLane(peaks[index]));
  });
}

void mapRowsAny(RowOp op, const RowOperands &operands) {
  constexpr std::array kLoops{softmax,   softmaxGrad,   logSoftmax, logSoftmaxGrad,
                              layerNorm, layerNormGrad, rowMax,     crossEntropy};
  // A block stays in the first-level cache from one pass to the next.
  constexpr int64_t kMostFloats = 2048;
  const int64_t step =
      std::clamp<int64_t>(kMostFloats / (operands.width + 1), 1, RowBlock::kMostRows);
  for (int64_t first = 0; first < operands.rows; first += step)
    kLoops[static_cast<size_t>(op)]({operands, first, std::min(step, operands.rows - first)});
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(mapRowsAny);

void mapRows(RowOp op, const RowOperands &operands) {
  HWY_DYNAMIC_DISPATCH(mapRowsAny)(op, operands);
}

} // namespace shardc::runtime::simd
#endif
