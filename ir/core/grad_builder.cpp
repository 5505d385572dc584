#include "ir/core/grad_builder.h"

#include "ir/core/no_gradient.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

void noGradient(GradBuilder &) {}

void GradBuilder::markTrainedValues() {
  trained_.assign(program().values.size(), false);
  for (const Op &op : program().ops) {
    if (op.def->gradient == noGradient)
      continue;
    const bool readsTrained = op.def->effect == Effect::ReadsParameters &&
                              !module().parameter(op.get<std::string>("parameter")).frozen;
    if (readsTrained || llvm::any_of(op.operands, [&](ValueId id) { return trained_[id]; }))
      for (const ValueId result : op.results)
        trained_[result] = typeOf(result).dtype == DType::F32;
  }
}

std::map<std::string, ValueId> GradBuilder::differentiate(ValueId loss) {
  markTrainedValues();
  if (!trained_[loss])
    return {};
  size_t remaining = program().ops.size();
  gradients_[loss] = scalar(1);
  while (remaining-- > 0) {
    op_ = program().ops[remaining];
    if (llvm::none_of(op_.results, [&](ValueId id) { return gradients_.contains(id); }))
      continue;
    if (op_.def->gradient == nullptr)
      throw OpView{.module = module(), .program = program(), .op = op_}
          .error("lies between a parameter and the loss, but has no gradient")
          .fix("list the parameters before it under `frozen`, or take the op out of the model");
    origin = op_.origin;
    op_.def->gradient(*this);
  }
  origin.clear();
  return parameterGradients_;
}

std::optional<ValueId> GradBuilder::gradientOf(ValueId value) const {
  const auto found = gradients_.find(value);
  return found == gradients_.end() ? std::nullopt : std::optional(found->second);
}

template <typename Key>
void GradBuilder::addInto(std::map<Key, ValueId> &sums, const Key &key, ValueId term) {
  if (const auto [sum, isFirst] = sums.try_emplace(key, term); !isFirst)
    sum->second = add("add", {sum->second, term});
}

void GradBuilder::accumulate(size_t index, ValueId gradient) {
  addInto(gradients_, operand(index), sumTo(gradient, shapeOf(operand(index))));
}

void GradBuilder::accumulateParameter(const std::string &parameter, ValueId gradient) {
  addInto(parameterGradients_, parameter, gradient);
}

} // namespace shardc::ir
