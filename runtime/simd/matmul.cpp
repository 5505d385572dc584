#include "runtime/simd/matmul.h"

#include <hwy/aligned_allocator.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/matmul.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/amx-inl.h"
#include "runtime/simd/patch-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

// A block of b stays in the second-level cache while all of a passes by.
constexpr int64_t kBlockDepth = 512, kBlockColumns = 5 * kPanelColumns;
// So many rows of a are converted or gathered at once: a cache line of a transposed a.
constexpr int64_t kBlockRows = 16;
// An operand whose rows lie within so many floats is read where it is.
constexpr int64_t kMostFloatsInPlace = 32 << 10;

/// The length of each of the fewest equal parts that are at most `most` long.
int64_t evenPart(int64_t count, int64_t most, int64_t unit) {
  if (count <= most)
    return most;
  const int64_t parts = roundedUp(count, most) / most;
  return roundedUp(roundedUp(count, parts) / parts, unit);
}

/// Calls `visit(first, count)`, at least once. No cut parts one of AMX's tiles.
template <typename Visit> void forEachDepthBlock(int64_t depth, const Visit &visit) {
  const int64_t step = evenPart(depth, kBlockDepth, 2 * kTileSide);
  int64_t first = 0;
  do {
    visit(first, std::min(step, depth - first));
    first += step;
  } while (first < depth);
}

template <typename Visit> void forEachColumnBlock(int64_t columns, const Visit &visit) {
  const int64_t step = evenPart(columns, kBlockColumns, kPanelColumns);
  for (int64_t first = 0; first < columns; first += step)
    visit(first, std::min(step, columns - first));
}

/// A target for the sums over one block of the depth.
struct Landing {
  MatmulTarget target;
  bool addsToEarlier = false;

  Landing from(int64_t row, int64_t column) const {
    return {.target = target.from(row, column), .addsToEarlier = addsToEarlier};
  }
  /// For one row.
  template <typename Span> HWY_INLINE void store(Vector sums, Span span) const {
    finishSums(target, addsToEarlier, [&](const auto &step) HWY_ATTR { step(sums, span, 0, 0); });
  }
};

struct Scratch {
  HWY_ALIGN std::array<float, kBlockDepth * kBlockColumns> panels;
  HWY_ALIGN std::array<float, kBlockDepth / 2 * kBlockColumns> pairs;
  HWY_ALIGN std::array<float, kBlockDepth * kBlockRows> strips;

  static Scratch &ofThisThread() {
    thread_local const auto memory = hwy::AllocateAligned<float>(sizeof(Scratch) / sizeof(float));
    return *reinterpret_cast<Scratch *>(memory.get());
  }
};

/// The steps of the innermost loop.
template <bool InBf16> int64_t stepsFor(int64_t depth) { return InBf16 ? (depth + 1) / 2 : depth; }

/// `b` as the innermost loop takes it.
template <bool InBf16> Matrix wordsOf(const Matrix &b, int64_t depth, int64_t columns) {
  if constexpr (InBf16)
    return pairedUp(b, depth, columns, Scratch::ofThisThread().pairs.data());
  else
    return b;
}

/// A block of b. Its first `columnsInPlace` columns are read where they are, and the rest from
/// panels.
struct Block {
  Matrix matrix;
  int64_t columnsInPlace = 0;
  const float *panels = nullptr;
};

template <bool InBf16> Block blockOf(const Matrix &b, MatmulShape shape) {
  if (b.packed != nullptr)
    return {.panels = b.packed};
  const int64_t steps = stepsFor<InBf16>(shape.depth);
  float *panels = Scratch::ofThisThread().panels.data();
  Block block{.matrix = wordsOf<InBf16>(b, shape.depth, shape.columns), .panels = panels};
  int64_t &first = block.columnsInPlace;
  if (!b.transposed &&
      (steps * block.matrix.stride <= kMostFloatsInPlace || shape.rows <= kStripRows))
    while (first < shape.columns &&
           first + vectorsOfPanel(shape.columns - first) * kLanes <= shape.columns)
      first += vectorsOfPanel(shape.columns - first) * kLanes;
  packPanels(block.matrix.from(0, first), steps, shape.columns - first, panels + first * steps);
  return block;
}

/// At most `kBlockRows` rows of a, as the innermost loop takes them.
template <bool InBf16> Matrix stripsOf(const Matrix &a, MatmulShape shape) {
  if constexpr (InBf16) {
    const Matrix pairs =
        pairedUp(a.flipped(), shape.depth, shape.rows, Scratch::ofThisThread().strips.data());
    return {.data = pairs.data, .stride = pairs.stride, .transposed = a.transposed};
  }
  if (!a.transposed || shape.depth * a.stride <= kMostFloatsInPlace)
    return a;
  float *strips = Scratch::ofThisThread().strips.data();
  packPanel(a.flipped(), shape.depth, shape.rows, strips);
  return {.data = strips, .stride = roundedUp(shape.rows, kLanes), .transposed = true};
}

template <bool InBf16>
void multiplyBlock(const Matrix &a, const Matrix &b, const Landing &landing, MatmulShape shape) {
  const Block block = blockOf<InBf16>(b, shape);
  const int64_t steps = stepsFor<InBf16>(shape.depth);
  constexpr int64_t kTermsInAStep = InBf16 ? 2 : 1;
  Matrix strips;
  Patch patch{.laterStep = (a.transposed ? a.stride : kStripRows) * kTermsInAStep,
              .addsToEarlier = landing.addsToEarlier};
  for (int64_t row = 0; row < shape.rows; row += kStripRows) {
    const int64_t rowsLeft = shape.rows - row;
    if (row % kBlockRows == 0)
      strips = stripsOf<InBf16>(a.from(row, 0),
                                {.rows = std::min(kBlockRows, rowsLeft), .depth = shape.depth});
    patch.a = strips.from(row % kBlockRows, 0).data;
    patch.aRowStride = a.transposed ? 1 : strips.stride;
    patch.aDepthStride = a.transposed ? strips.stride : 1;
    patch.later = a.from(row + kBlockRows + (a.transposed ? kStripRows - 1 : 0), 0).data;
    for (int64_t column = 0; column < shape.columns;) {
      const int64_t width = vectorsOfPanel(shape.columns - column) * kLanes;
      const bool isInPlace = column < block.columnsInPlace;
      patch.b = isInPlace ? block.matrix.data + column : block.panels + column * steps;
      patch.bStride = isInPlace ? block.matrix.stride : width;
      patch.shape = {.rows = std::min(kStripRows, rowsLeft),
                     .columns = std::min(width, shape.columns - column),
                     .depth = steps};
      patch.target = landing.target.from(row, column);
      multiplyAnyPatch<InBf16>(patch);
      column += width;
    }
  }
}

HWY_NOINLINE HWY_FLATTEN void storeSquare(const float *square, Landing landing, MatmulShape shape) {
  landing.addsToEarlier |= landing.target.accumulates;
  for (int64_t row = 0; row < shape.rows; ++row)
    forEachWideSpan(shape.columns, [&](auto span, int64_t i) HWY_ATTR {
      landing.from(row, i).store(WholeSpan<>::load(square + row * kSquareSide + i), span);
    });
}

void multiplyBlockOnAmx(const Matrix &a, const Matrix &b, const Landing &landing,
                        MatmulShape shape) {
  Scratch &scratch = Scratch::ofThisThread();
  if (b.packed == nullptr)
    pairUpInTiles(b, shape.depth, shape.columns, /*isTransposed=*/false, scratch.pairs.data(),
                  scratch.panels.data());
  const float *words = b.packed != nullptr ? b.packed : scratch.panels.data();
  alignas(64) std::array<float, kSquareSide * kSquareSide> square;
  MatmulShape part{.depth = pairsInTiles(shape.depth)};
  for (int64_t row = 0; row < shape.rows; row += kSquareSide) {
    part.rows = std::min(kSquareSide, shape.rows - row);
    pairUpInTiles(a.from(row, 0).flipped(), shape.depth, part.rows, /*isTransposed=*/true,
                  scratch.pairs.data(), scratch.strips.data());
    for (int64_t column = 0; column < shape.columns; column += kSquareSide) {
      part.columns = std::min(kSquareSide, shape.columns - column);
      multiplySquare(scratch.strips.data(), words + column, roundedUp(shape.columns, kTileSide),
                     part, square.data());
      storeSquare(square.data(), landing.from(row, column), part);
    }
  }
}

/// For a result of one column, where a patch would leave all lanes but one idle.
HWY_FLATTEN void multiplyByColumn(const Matrix &a, const float *column, const Landing &landing,
                                  MatmulShape shape) {
  for (int64_t row = 0; row < shape.rows; ++row) {
    const float *factors = a.from(row, 0).data;
    const Vector sum = sumOver(shape.depth, [=](auto span, int64_t i) HWY_ATTR {
      return span.load(factors + i) * span.load(column + i);
    });
    Landing own = landing.from(row, 0);
    own.addsToEarlier |= own.target.accumulates;
    own.store(sum, PartialSpan{1});
  }
}

/// For a result that is one contiguous vector: the rows of `matrix` as stored, each times its
/// weight. The gradient of one output's weights is such a result.
HWY_FLATTEN void weighRows(const float *weights, const Matrix &matrix, const Landing &landing,
                           int64_t rows, int64_t width) {
  forEachWideSpan(width, [&](auto span, int64_t i) HWY_ATTR {
    const Landing own = landing.from(0, i);
    Vector sum = own.target.accumulates ? span.load(own.target.data) : hn::Zero(Floats());
    for (int64_t row = 0; row < rows; ++row)
      sum = hn::MulAdd(hn::Set(Floats(), weights[row]),
                       span.load(matrix.data + row * matrix.stride + i), sum);
    own.store(sum, span);
  });
}

/// A packed block has room for whole tiles.
int64_t packedDepth(int64_t depth) { return roundedUp(depth, kTileSide); }

void multiplyShallow(const Matrix &a, const Matrix &b, const Landing &landing, MatmulShape shape,
                     Multiplier multiplier) {
  constexpr std::array kLoops{multiplyBlock<false>, multiplyBlock<kMayHaveBf16>,
                              kMayHaveBf16 ? multiplyBlockOnAmx : nullptr};
  const bool isColumn = shape.columns == 1 && (b.transposed || b.stride == 1);
  if (isColumn && !a.transposed)
    multiplyByColumn(a, b.data, landing, shape);
  else if (isColumn && landing.target.stride == 1 && landing.target.bias == nullptr)
    weighRows(b.data, a, landing, shape.depth, shape.rows);
  else
    forEachColumnBlock(shape.columns, [&](int64_t first, int64_t columns) HWY_ATTR {
      Matrix part = b.from(0, first);
      part.packed = b.packed != nullptr ? b.packed + first * packedDepth(shape.depth) : nullptr;
      kLoops[static_cast<size_t>(multiplier)](
          a, part, landing.from(0, first),
          {.rows = shape.rows, .columns = columns, .depth = shape.depth});
    });
}

void multiplyAny(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape,
                 Multiplier multiplier) {
  const MatmulTarget bare{.data = out.data, .stride = out.stride, .accumulates = out.accumulates};
  forEachDepthBlock(shape.depth, [&](int64_t first, int64_t depth) HWY_ATTR {
    Matrix part = b.from(first, 0);
    part.packed =
        b.packed != nullptr ? b.packed + first * roundedUp(shape.columns, kLanes) : nullptr;
    multiplyShallow(a.from(0, first), part,
                    {.target = first + depth == shape.depth ? out : bare,
                     .addsToEarlier = first > 0 && !out.accumulates},
                    {.rows = shape.rows, .columns = shape.columns, .depth = depth}, multiplier);
  });
}

void packAny(const Matrix &b, int64_t depth, int64_t columns, Multiplier multiplier,
             float *packed) {
  forEachDepthBlock(depth, [&](int64_t top, int64_t rows) HWY_ATTR {
    forEachColumnBlock(columns, [&](int64_t left, int64_t width) HWY_ATTR {
      const Matrix block = b.from(top, left);
      float *to = packed + top * roundedUp(columns, kLanes) + left * packedDepth(rows);
      if (multiplier == Multiplier::F32)
        packPanels(block, rows, width, to);
      else if (multiplier == Multiplier::Avx512Bf16)
        packPanels(wordsOf<true>(block, rows, width), stepsFor<true>(rows), width, to);
      else
        pairUpInTiles(block, rows, width, /*isTransposed=*/false,
                      Scratch::ofThisThread().pairs.data(), to);
    });
  });
}

int64_t floatsOfPacked(int64_t depth, int64_t columns) {
  return packedDepth(depth) * roundedUp(columns, kLanes);
}

llvm::SmallVector<Multiplier, 3> findMultipliers() {
  llvm::SmallVector<Multiplier, 3> found{Multiplier::F32};
#if HWY_ARCH_X86_64
  if (!kMayHaveBf16 || !__builtin_cpu_supports("avx512bf16"))
    return found;
  found.push_back(Multiplier::Avx512Bf16);
  // Linux grants this only where the processor has AMX. The names are those of its documentation.
  constexpr int kArchReqXcompPerm = 0x1023, kXfeatureXtiledata = 18;
  if (::syscall(SYS_arch_prctl, kArchReqXcompPerm, kXfeatureXtiledata) == 0)
    found.push_back(Multiplier::AmxBf16);
#endif
  return found;
}

const char *targetName() { return hwy::TargetName(HWY_TARGET); }

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(multiplyAny);
HWY_EXPORT(packAny);
HWY_EXPORT(floatsOfPacked);
HWY_EXPORT(findMultipliers);
HWY_EXPORT(targetName);

void multiply(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape,
              Multiplier multiplier) {
  if (shape.rows > 0 && shape.columns > 0)
    HWY_DYNAMIC_DISPATCH(multiplyAny)(a, b, out, shape, multiplier);
}

void pack(const Matrix &b, int64_t depth, int64_t columns, Multiplier multiplier, float *packed) {
  HWY_DYNAMIC_DISPATCH(packAny)(b, depth, columns, multiplier, packed);
}

int64_t packedFloats(int64_t depth, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(floatsOfPacked)(depth, columns);
}

llvm::SmallVector<Multiplier, 3> multipliers() { return HWY_DYNAMIC_DISPATCH(findMultipliers)(); }

const char *instructionSet() { return HWY_DYNAMIC_DISPATCH(targetName)(); }

} // namespace shardc::runtime::simd
#endif
