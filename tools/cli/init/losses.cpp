#include "tools/cli/init/losses.h"

#include "tools/cli/init/label_values.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using ir::LossKind;
using ir::OutputKind;
using runtime::ColumnSurvey;

static LossChoice lossOfClasses(const ScoredOutput &output, const ColumnSurvey &column) {
  const auto classes = static_cast<double>(output.width);
  const bool areClasses = column.isWhole && column.least >= 0 && column.most < classes;
  // Far more scores than classes are rather an embedding.
  const bool fillsOutput = output.holdsClasses() || 2 * (column.most + 1) > classes;
  const bool isSure = output.kind != OutputKind::Unknown && output.kind != OutputKind::Mixed &&
                      ((areClasses && fillsOutput) || (output.width == 2 && isBinary(&column)));
  return {.kind = LossKind::SoftmaxCrossEntropy,
          .doubt = isSure ? ""
                          : fmt::format("this loss needs the logits of {} classes, and a label "
                                        "from 0 to {}: check `kind` and the label",
                                        output.width, output.width - 1)};
}

LossChoice lossFor(const Choice &label) {
  const ScoredOutput &output = *label.output;
  const bool isProbability = output.kind == OutputKind::Probability;
  const LossKind binaryLoss = isProbability ? LossKind::Bce : LossKind::BceWithLogits;
  if (label.columns.empty())
    return {.kind = output.holdsClasses() ? LossKind::SoftmaxCrossEntropy : binaryLoss};
  if (output.width > 1 && label.columns.size() == 1)
    return lossOfClasses(output, *label.columns.front());
  if (llvm::all_of(label.columns, isBinary) || llvm::all_of(label.columns, isFromZeroToOne)) {
    if (!isProbability && output.kind != OutputKind::Logit)
      return {binaryLoss, "the graph does not show whether the output is a logit or a "
                          "probability: check `kind`"};
    if (!isProbability && !llvm::all_of(label.columns, isBinary))
      return {binaryLoss, "the labels lie between 0 and 1: keep `kind` if the output is the logit "
                          "of a rate, or set \"mse\" if it is the estimate itself"};
    return {.kind = binaryLoss};
  }
  if (!llvm::all_of(label.columns, std::mem_fn(&ColumnSurvey::isNumeric)))
    return {binaryLoss,
            "the label holds neither two values nor only numbers: correct its cells, or "
            "give it `positive`"};
  if (llvm::any_of(label.columns, isBinary) ||
      (output.kind != OutputKind::Logit && output.kind != OutputKind::Unknown))
    return {LossKind::Mse, "no loss clearly suits both this output and its labels: check `kind`"};
  return {.kind = LossKind::Mse};
}

Polarity polarityOf(const Choice &label) {
  const bool hasManyClasses = label.output && label.output->width > 2 && label.columns.size() == 1;
  if (hasManyClasses || !llvm::all_of(label.columns, isBinary) ||
      llvm::all_of(label.columns, isZeroOrOne))
    return {};
  Polarity polarity;
  for (const ColumnSurvey *column : label.columns) {
    const auto [text, isSure] = positiveTextOf(*column);
    polarity.isSure &= isSure && column->texts.size() == 2;
    if (!llvm::is_contained(polarity.positive, text))
      polarity.positive.push_back(text);
  }
  return polarity;
}

} // namespace shardc::tools
