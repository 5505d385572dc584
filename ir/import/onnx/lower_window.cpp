// Convolutions and pools.
#include "ir/import/common/windows.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

/// An attribute with `count` numbers, none below `least`, which is also what each defaults to.
static Ints perAxis(const NodeContext &c, std::string_view attribute, size_t count, int64_t least) {
  Ints numbers = c.get(attribute, Ints(count, least));
  if (numbers.size() != count || llvm::any_of(numbers, [&](int64_t number) {
        return number < least || number > kLongestSweep;
      }))
    throw c.error("needs {} numbers from {} to {} as its '{}'", count, least, kLongestSweep,
                  attribute);
  return numbers;
}

static Sweeps sweepsOf(const NodeContext &c, const Ints &sizes) {
  const size_t count = sizes.size();
  const Ints strides = perAxis(c, "strides", count, 1), pads = perAxis(c, "pads", 2 * count, 0);
  const Ints dilations = perAxis(c, "dilations", count, 1);
  const std::string mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Sweeps sweeps;
  sweeps.reserve(count);
  for (size_t axis = 0; axis < count; ++axis)
    sweeps.push_back({sizes[axis], strides[axis], dilations[axis], pads[axis], pads[count + axis]});
  return placedOver(c.term(0), std::move(sweeps),
                    {.padsToSame = mode.starts_with("SAME"),
                     .padsMoreBefore = mode == "SAME_LOWER",
                     .mayHangOver = c.get<int64_t>("ceil_mode", 0) != 0});
}

static Operands lowerConv(const NodeContext &c) {
  const Term filters = c.term(1);
  const Term result =
      convolved(c.term(0), filters, sweepsOf(c, windowOf(filters)), c.get<int64_t>("group", 1));
  return {(c.has(2) ? result + c.term(2) : result).moved(-1, 1)};
}

static Operands lowerMaxPool(const NodeContext &c) {
  return {maxPooled(c.term(0), sweepsOf(c, c.require<Ints>("kernel_shape")))};
}

static Operands lowerAveragePool(const NodeContext &c) {
  const Sweeps sweeps = sweepsOf(c, c.require<Ints>("kernel_shape"));
  const bool countsPadding = c.get<int64_t>("count_include_pad", 0) != 0;
  // ONNX's test case counts what such a window hangs over, and ONNX Runtime does not.
  if (countsPadding && c.get<int64_t>("ceil_mode", 0) != 0 &&
      llvm::any_of(sweeps, [](const Sweep &sweep) { return sweep.dilation > 1; }))
    throw c.error("combines dilations, ceil_mode and count_include_pad, on which runtimes disagree")
        .fix("leave one of the three out");
  return {averagePooled(c.term(0), sweeps, countsPadding)};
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
