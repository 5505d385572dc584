// Convolutions and pools, from one slice of the input for each position of the window.
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::ir::onnx {

namespace {

/// How a window moves along one axis.
struct Sweep {
  int64_t size = 1, stride = 1, dilation = 1, before = 0, after = 0;
  int64_t stops = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
};

} // namespace

/// An attribute with `count` numbers, none below `least`, which is also what each defaults to.
static Ints perAxis(const NodeContext &c, std::string_view attribute, size_t count, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 20;
  Ints numbers = c.get(attribute, Ints(count, least));
  if (numbers.size() != count ||
      llvm::any_of(numbers, [&](int64_t number) { return number < least || number > kMost; }))
    throw c.error("needs {} numbers from {} to {} as its '{}'", count, least, kMost, attribute);
  return numbers;
}

static std::vector<Sweep> sweepsOf(const NodeContext &c, const Ints &sizes) {
  constexpr int64_t kMostPositions = 1024;
  const size_t count = sizes.size();
  const Shape window(sizes.begin(), sizes.end());
  if (c.shape(0).size() != count + 2 || shapeProblem(window) ||
      staticProduct(window) > kMostPositions)
    throw c.error("cannot move a window of {} over {}; it may have {} positions at most",
                  ir::toString(window), ir::toString(c.shape(0)), kMostPositions);
  const Ints strides = perAxis(c, "strides", count, 1), pads = perAxis(c, "pads", 2 * count, 0);
  const Ints dilations = perAxis(c, "dilations", count, 1);
  const std::string mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});

  std::vector<Sweep> sweeps;
  for (size_t axis = 0; axis < count; ++axis) {
    Sweep sweep{sizes[axis], strides[axis], dilations[axis], pads[axis], pads[count + axis]};
    const int64_t extent = c.term(0).extent(static_cast<int64_t>(axis) + 2);
    if (mode.starts_with("SAME")) {
      const int64_t lastStart = (extent - 1) / sweep.stride * sweep.stride;
      const int64_t total = std::max<int64_t>(lastStart + sweep.span() - extent, 0);
      sweep.before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
      sweep.after = total - sweep.before;
    }
    const int64_t room = extent + sweep.before + sweep.after - sweep.span();
    sweep.stops = room < 0 ? 0 : room / sweep.stride + 1;
    // A last window may hang over the end, as long as it starts before the padding there.
    if (c.get<int64_t>("ceil_mode", 0) != 0 && room % sweep.stride != 0 && room > -sweep.stride &&
        sweep.stops * sweep.stride < extent + sweep.before)
      ++sweep.stops;
    sweeps.push_back(sweep);
  }
  return sweeps;
}

/// For each position of the window, what it sees of `x` at every stop. The swept axes start at
/// `first`. `inside` fills the padding, and `beyond` what a last window hangs over it.
static Terms tapsOf(Term x, int64_t first, const std::vector<Sweep> &sweeps, double inside,
                    double beyond) {
  for (int64_t axis = first; const Sweep &sweep : sweeps) {
    x = x.padded(axis, sweep.before, sweep.after, x.like(inside));
    const int64_t over = (sweep.stops - 1) * sweep.stride + sweep.span() - x.extent(axis);
    x = x.padded(axis++, 0, std::max<int64_t>(over, 0), x.like(beyond));
  }
  Terms taps{x};
  for (int64_t axis = first; const Sweep &sweep : sweeps) {
    for (const Term &tap : std::exchange(taps, {}))
      for (int64_t position = 0; position < sweep.size; ++position)
        taps.push_back(tap.sliced(axis, position * sweep.dilation, sweep.stops, sweep.stride));
    ++axis;
  }
  return taps;
}

static Operands lowerConv(const NodeContext &c) {
  const Term x = c.term(0).moved(1, -1), filters = c.term(1).moved(1, -1);
  Ints sizes;
  for (int64_t axis = 1; axis < filters.rank() - 1; ++axis)
    sizes.push_back(filters.extent(axis));
  const std::vector<Sweep> sweeps = sweepsOf(c, sizes);
  const auto groups = c.get<int64_t>("group", 1);
  const int64_t channels = filters.extent(-1);
  if (groups < 1 || groups > kMaxKnownElements || filters.extent(0) % groups != 0 ||
      channels * groups != x.extent(-1))
    throw c.error("cannot apply {} to {} in {} groups", ir::toString(c.shape(1)),
                  ir::toString(c.shape(0)), groups);

  const Term rows = filters.reshaped(mergeAxes(c, filters.shape(), 1, filters.rank()));
  const int64_t each = filters.extent(0) / groups;
  Terms parts;
  for (int64_t group = 0; group < groups; ++group) {
    const Term seen = joined(tapsOf(x.sliced(-1, group * channels, channels), 1, sweeps, 0, 0), -1);
    parts.push_back(timesRowsOf(seen, rows.sliced(0, group * each, each)));
  }
  const Term result = joined(parts, -1);
  return {(c.has(2) ? result + c.term(2) : result).moved(-1, 1)};
}

/// The earlier tap is the second operand, and so gets the gradient of a tie, as in PyTorch.
static Term combinedTaps(const Terms &taps, OpName op) {
  Term result = taps.front();
  for (const Term &tap : llvm::drop_begin(taps))
    result = tap.combine(op, result);
  return result;
}

static Operands lowerMaxPool(const NodeContext &c) {
  const std::vector<Sweep> sweeps = sweepsOf(c, c.require<Ints>("kernel_shape"));
  return {combinedTaps(tapsOf(c.term(0), 2, sweeps, -kInfinity, -kInfinity), "max")};
}

static Operands lowerAveragePool(const NodeContext &c) {
  const std::vector<Sweep> sweeps = sweepsOf(c, c.require<Ints>("kernel_shape"));
  const Term x = c.term(0), sums = combinedTaps(tapsOf(x, 2, sweeps, 0, 0), "add");
  const Shape shape = x.shape();
  const Term ones = x.like(1).broadcast(Shape(shape.begin() + 2, shape.end()));
  const double padding = c.get<int64_t>("count_include_pad", 0) != 0 ? 1 : 0;
  // ONNX's test case counts what such a window hangs over, and ONNX Runtime does not.
  if (padding != 0 && c.get<int64_t>("ceil_mode", 0) != 0 &&
      llvm::any_of(sweeps, [](const Sweep &sweep) { return sweep.dilation > 1; }))
    throw c.error("combines dilations, ceil_mode and count_include_pad, on which runtimes disagree")
        .fix("leave one of the three out");
  return {sums / combinedTaps(tapsOf(ones, 0, sweeps, padding, 0), "add")};
}

Lowerings windowLowerings() {
  const auto with = [](std::vector<std::string_view> own) {
    own.insert(own.end(), {"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
    return own;
  };
  return {
      {.type = "Conv", .lower = lowerConv, .maxInputs = 3, .attributes = with({"group"})},
      // `storage_order` concerns only the second output, which is refused.
      {.type = "MaxPool",
       .lower = lowerMaxPool,
       .attributes = with({"ceil_mode", "storage_order"})},
      {.type = "AveragePool",
       .lower = lowerAveragePool,
       .attributes = with({"ceil_mode", "count_include_pad"})},
  };
}

} // namespace shardc::ir::onnx
