// Convolutions and pools over two axes.
#include "ir/import/common/windows.h"
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static bool hasChannelsLast(const NodeContext &c) {
  return c.node.get<std::string>("data_format") == "NHWC";
}

/// The image with its channels second.
static Term imageOf(const NodeContext &c, std::string_view slot) {
  if (c.rank(slot) != 4)
    throw c.error("needs an input of four axes, but has {}", toString(c.shape(slot)));
  return hasChannelsLast(c) ? c.term(slot).moved(-1, 1) : c.term(slot);
}

/// An attribute with a number for each of the two axes, none below `least`, which is its default.
static Ints pairOf(const NodeContext &c, std::string_view attribute, int64_t least) {
  Ints numbers = c.ints(attribute);
  if (numbers.empty())
    numbers.assign(2, least);
  const bool hasBothEnds = attribute == "paddings" && numbers.size() == 4;
  if ((numbers.size() != 2 && !hasBothEnds) ||
      llvm::any_of(numbers, [&](int64_t each) { return each < least || each > kLongestSweep; }))
    throw c.error("needs two numbers from {} to {} as its '{}'", least, kLongestSweep, attribute);
  return numbers;
}

static Sweeps sweepsOver(const NodeContext &c, const Term &image, const Ints &sizes) {
  if (sizes.size() != 2)
    throw c.error("needs a window of two axes, but has {}", sizes.size());
  const auto algorithm = c.node.get<std::string>("padding_algorithm", "EXPLICIT");
  const bool isSame = algorithm == "SAME";
  const Ints strides = pairOf(c, "strides", 1);
  // Paddle ignores dilations under SAME.
  const Ints dilations = isSame ? Ints{1, 1} : pairOf(c, "dilations", 1);
  Ints pads = algorithm == "VALID" ? Ints{0, 0} : pairOf(c, "paddings", 0);
  if (pads.size() == 2)
    pads = {pads[0], pads[0], pads[1], pads[1]};
  return placedOver(image,
                    {{sizes[0], strides[0], dilations[0], pads[0], pads[1]},
                     {sizes[1], strides[1], dilations[1], pads[2], pads[3]}},
                    {.padsToSame = isSame, .mayHangOver = c.flag("ceil_mode")});
}

static Operands lowerConv2d(const NodeContext &c) {
  const Term image = imageOf(c, "Input"), filters = c.term("Filter");
  const Term result =
      convolved(image, filters, sweepsOver(c, image, windowOf(filters)), c.integer("groups", 1));
  return {hasChannelsLast(c) ? result : result.moved(-1, 1)};
}

/// Splits each of the two axes into equal parts, and reduces each part.
static Term pooledInParts(const NodeContext &c, const Term &image, const Ints &parts, bool isMax) {
  const int64_t height = image.extent(2), width = image.extent(3);
  if (height % parts[0] != 0 || width % parts[1] != 0)
    throw c
        .error("cannot split {} by {} into {} by {} equal windows", height, width, parts[0],
               parts[1])
        .fix("choose an output size that divides the input's");
  const int64_t rows = height / parts[0], columns = width / parts[1];
  if (isMax) {
    // Rows first, so that the first of several largest elements gets the gradient.
    const Term narrow = maxPooled(image, placedOver(image, {{}, {columns, columns}}, {}));
    return maxPooled(narrow, placedOver(narrow, {{rows, rows}, {}}, {}));
  }
  const Term split =
      image.reshaped({image.dim(0), image.dim(1), parts[0], rows, parts[1], columns});
  return {c, meanOver(c, split.value(), {3, 5})};
}

static Term pooledByWindow(const NodeContext &c, const Term &image, bool isMax) {
  const Sweeps sweeps = sweepsOver(c, image, pairOf(c, "ksize", 1));
  const bool countsPadding = !isMax && !c.flag("exclusive", true);
  for (int64_t axis = 2; const Sweep &sweep : sweeps) {
    const int64_t padded = image.extent(axis++) + sweep.before + sweep.after;
    if (c.flag("ceil_mode") && (sweep.stops - 1) * sweep.stride + sweep.size < padded)
      throw c.error("has a last window that sees nothing of its input").fix("leave out ceil_mode");
    if (countsPadding && sweep.before != sweep.after)
      throw c.error("counts a padding that differs at the two ends of an axis")
          .fix("set exclusive=True, or pad both ends alike");
  }
  return isMax ? maxPooled(image, sweeps) : averagePooled(image, sweeps, countsPadding);
}

static Operands lowerPool2d(const NodeContext &c) {
  const auto type = c.node.get<std::string>("pooling_type");
  if (type != "max" && type != "avg")
    throw c.error("has the unknown pooling_type '{}'", type);
  const Term image = imageOf(c, "X");
  const bool isGlobal = c.flag("global_pooling");
  const Term result =
      isGlobal || c.flag("adaptive")
          ? pooledInParts(c, image, isGlobal ? Ints{1, 1} : pairOf(c, "ksize", 1), type == "max")
          : pooledByWindow(c, image, type == "max");
  return {hasChannelsLast(c) ? result.moved(1, -1) : result};
}

Lowerings windowLowerings() {
  const auto convolution = [](std::string_view type) {
    return Lowering{
        .type = type, .lower = lowerConv2d, .inputs = {"Input", "Filter"}, .outputs = {"Output"}};
  };
  return {convolution("conv2d"),
          convolution("depthwise_conv2d"),
          {.type = "pool2d", .lower = lowerPool2d}};
}

} // namespace shardc::ir::paddle
