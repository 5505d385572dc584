#include "runtime/simd/rows.h"

#include "runtime/simd/prefetch.h"

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/spans-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

enum class Move : uint8_t { Gather, Scatter, ScatterAdd };

/// A row's last vector overlaps the one before it, so that no row needs a narrower one.
template <Move Kind, typename Tag>
HWY_INLINE void moveRowsIn(Tag tag, Rows matrix, const int64_t *indices, int64_t count,
                           float *list) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const int64_t last = matrix.width - lanes;
  for (int64_t index = 0; index < count; ++index, list += matrix.width) {
    // Single floats end to end are rarely too many for the cache.
    if (matrix.stride > 1)
      prefetchAhead(matrix.data, matrix.stride, matrix.width, indices, index, count);
    float *row = matrix.data + indices[index] * matrix.stride;
    const float *from = Kind == Move::Gather ? row : list;
    float *to = Kind == Move::Gather ? list : row;
    const auto valueAt = [&](int64_t i) HWY_ATTR {
      const auto value = hn::LoadU(tag, from + i);
      return Kind == Move::ScatterAdd ? hn::Add(hn::LoadU(tag, to + i), value) : value;
    };
    const auto tail = valueAt(last);
    for (int64_t i = 0; i < last; i += lanes)
      hn::StoreU(valueAt(i), tag, to + i);
    hn::StoreU(tail, tag, to + last);
  }
}

/// The commonest widths get loops with no loop inside, which halves their instructions.
template <Move Kind, size_t Lanes>
HWY_INLINE void moveRowsFrom(const Rows &matrix, const int64_t *indices, int64_t count,
                             float *list) {
  const hn::CappedTag<float, Lanes> tag;
  if (matrix.width == Lanes && matrix.stride == Lanes)
    moveRowsIn<Kind>(tag, {.data = matrix.data, .width = Lanes}, indices, count, list);
  else if (matrix.width == Lanes)
    moveRowsIn<Kind>(tag, {.data = matrix.data, .width = Lanes, .stride = matrix.stride}, indices,
                     count, list);
  else
    moveRowsIn<Kind>(tag, matrix, indices, count, list);
}

template <Move Kind>
void moveRows(const Rows &matrix, const int64_t *indices, int64_t count, float *list) {
  if (matrix.width >= 16)
    moveRowsFrom<Kind, 16>(matrix, indices, count, list);
  else if (matrix.width >= 8)
    moveRowsFrom<Kind, 8>(matrix, indices, count, list);
  else if (matrix.width >= 4)
    moveRowsFrom<Kind, 4>(matrix, indices, count, list);
  else if (matrix.width >= 1)
    moveRowsFrom<Kind, 1>(matrix, indices, count, list);
}

void gather(const Rows &matrix, const int64_t *indices, int64_t count, float *list) {
  moveRows<Move::Gather>(matrix, indices, count, list);
}

void scatter(const float *list, const int64_t *indices, int64_t count, const Rows &matrix) {
  moveRows<Move::Scatter>(matrix, indices, count, const_cast<float *>(list));
}

void scatterAdd(const float *list, const int64_t *indices, int64_t count, const Rows &matrix) {
  moveRows<Move::ScatterAdd>(matrix, indices, count, const_cast<float *>(list));
}

HWY_FLATTEN void scatterAddAt(const int64_t *positions, const float *list, const int64_t *indices,
                              int64_t count, Rows matrix) {
  if (matrix.width == 1) {
    for (int64_t index = 0; index < count; ++index)
      matrix.data[indices[index] * matrix.stride] += list[positions[index]];
    return;
  }
  for (int64_t index = 0; index < count; ++index) {
    // The list may come from another core's cache, which is as far away as memory.
    prefetchAhead(list, matrix.width, matrix.width, positions, index, count);
    prefetchAhead(matrix.data, matrix.stride, matrix.width, indices, index, count);
    const float *from = list + positions[index] * matrix.width;
    float *to = matrix.data + indices[index] * matrix.stride;
    forEachSpan(matrix.width, [&](auto span, int64_t i) HWY_ATTR {
      span.store(hn::Add(span.load(to + i), span.load(from + i)), to + i);
    });
  }
}

bool areAllWithin(const int64_t *indices, int64_t count, int64_t height) {
  // An index outside makes one of the two terms negative.
  const hn::ScalableTag<int64_t> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto signs = hn::Zero(tag);
  int64_t index = 0;
  const auto signsAt = [&](int64_t first) HWY_ATTR {
    const auto some = hn::LoadU(tag, indices + first);
    return hn::Or(some, hn::Sub(hn::Set(tag, height - 1), some));
  };
  for (; index + 2 * lanes <= count; index += 2 * lanes)
    signs = hn::Or(signs, hn::Or(signsAt(index), signsAt(index + lanes)));
  return hn::AllFalse(tag, hn::Lt(signs, hn::Zero(tag))) &&
         std::all_of(indices + index, indices + count,
                     [height](int64_t row) { return row >= 0 && row < height; });
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(gather);
HWY_EXPORT(scatter);
HWY_EXPORT(scatterAdd);
HWY_EXPORT(scatterAddAt);
HWY_EXPORT(areAllWithin);

bool areAllRows(llvm::ArrayRef<int64_t> indices, int64_t height) {
  return HWY_DYNAMIC_DISPATCH(areAllWithin)(indices.data(), std::ssize(indices), height);
}

void gatherRows(const Rows &matrix, llvm::ArrayRef<int64_t> indices, float *list) {
  HWY_DYNAMIC_DISPATCH(gather)(matrix, indices.data(), std::ssize(indices), list);
}

void scatterRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  HWY_DYNAMIC_DISPATCH(scatter)(list, indices.data(), std::ssize(indices), matrix);
}

void scatterAddRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  HWY_DYNAMIC_DISPATCH(scatterAdd)(list, indices.data(), std::ssize(indices), matrix);
}

void scatterAddRowsIn(int64_t begin, int64_t end, const float *list,
                      llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  constexpr int64_t kChunk = 2048;
  std::array<int64_t, kChunk> positions, rows;
  for (int64_t first = 0; first < std::ssize(indices); first += kChunk) {
    // Chosen without a branch, which no processor could predict.
    size_t found = 0;
    for (int64_t index = first; index < std::min(std::ssize(indices), first + kChunk); ++index) {
      const int64_t row = indices[index];
      positions[found] = index;
      rows[found] = row;
      found += static_cast<size_t>(static_cast<uint64_t>(row - begin) <
                                   static_cast<uint64_t>(end - begin));
    }
    scatterAddRowsAt({positions.data(), found}, list, {rows.data(), found}, matrix);
  }
}

void scatterAddRowsAt(llvm::ArrayRef<int64_t> positions, const float *list,
                      llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  HWY_DYNAMIC_DISPATCH(scatterAddAt)(positions.data(), list, indices.data(), std::ssize(indices),
                                     matrix);
}

} // namespace shardc::runtime::simd
#endif
