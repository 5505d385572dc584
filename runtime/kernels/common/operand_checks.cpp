#include "runtime/kernels/common/operand_checks.h"

namespace shardc::runtime {

void checkBinaryLabels(const Call &call) {
  const float *labels = call.operand(1).f32();
  for (int64_t index = 0, count = call.operand(1).elements(); index < count; ++index)
    if (isOutsideUnit(labels[index]))
      throw badInput(call.placeOf(1, index), "the label {} is not from 0 to 1", labels[index])
          .fix("name the positive labels with `positive` under [data.inputs], or use another kind "
               "of loss");
}

Error notAProbability(const std::string &place, float prediction) {
  return badInput(place, "the model gives {}, which is not a probability", prediction)
      .fix("for a model that ends without a sigmoid, use kind = \"bce_with_logits\"");
}

void checkClassLabels(const Call &call) {
  const int64_t classes = call.operand(0).shape.back();
  const llvm::ArrayRef<int64_t> labels = call.operand(1).integers();
  for (int64_t row = 0; row < std::ssize(labels); ++row)
    if (labels[row] < 0 || labels[row] >= classes)
      throw badInput(call.placeOf(1, row), "the label {} is not one of the model's {} classes",
                     labels[row], classes)
          .fix(fmt::format("number the classes from 0 to {}", classes - 1));
}

void findListStarts(llvm::ArrayRef<int64_t> lengths, int64_t rows, int64_t *starts) {
  size_t example = 0;
  for (starts[0] = 0; example < lengths.size(); ++example) {
    if (lengths[example] < 0 || lengths[example] > rows - starts[example])
      break;
    starts[example + 1] = starts[example] + lengths[example];
  }
  if (example < lengths.size() || starts[example] != rows)
    throw badInput("", "the lengths do not add up to the {} rows that are pooled", rows)
        .fix("pool each ragged value by the lengths of the input that it was made from");
}

} // namespace shardc::runtime
