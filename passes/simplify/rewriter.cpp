#include "passes/simplify/rewriter.h"

#include "ir/core/op_def.h"
#include "passes/lower/op_motion.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>
#include <utility>

namespace shardc::passes {

using namespace ir;

// Each `observe` counts its rows, so two are not one.
static bool isPure(const Op &op) {
  return op.def->effect == Effect::None && !op.def->keepsTotal && op.def->binds == nullptr &&
         !op.is("observe");
}

static llvm::hash_code hashOf(const Attribute &attribute) {
  return std::visit(
      []<typename T>(const T &value) -> llvm::hash_code {
        if constexpr (std::is_same_v<T, Literal>)
          return llvm::hash_value(value.data.template as<char>());
        else if constexpr (std::is_same_v<T, Shape>)
          return llvm::hash_combine(value.size(), staticProduct(value));
        else if constexpr (std::ranges::range<T>)
          return llvm::hash_combine_range(value.begin(), value.end());
        else
          return std::hash<T>()(value);
      },
      attribute);
}

const Op &Rewriter::keep(Op op) {
  llvm::hash_code hash = llvm::hash_combine(op.def, llvm::ArrayRef(op.operands));
  for (const Attribute &attribute : llvm::make_second_range(op.attributes))
    hash = llvm::hash_combine(hash, hashOf(attribute));
  for (const auto &[ignored, earlier] : llvm::make_range(opsByHash_.equal_range(hash)))
    if (earlier->def == op.def && earlier->operands == op.operands &&
        earlier->attributes == op.attributes)
      return *earlier;

  const Op &kept = ops_.emplace_back(std::move(op));
  if (isPure(kept))
    opsByHash_.emplace(hash, &kept);
  makers_.resize(program_.values.size());
  for (const ValueId result : kept.results)
    makers_[result] = &kept;
  return kept;
}

void Rewriter::run(llvm::function_ref<Replacement(const Op &)> rule) {
  Values current(program_.values.size());
  std::iota(current.begin(), current.end(), 0);
  makers_.resize(current.size());
  for (Op &op : std::exchange(program_.ops, {})) {
    for (ValueId &operand : op.operands)
      operand = current[operand];
    builder_.origin = op.origin;
    position_ = op.position;
    const Values results = op.results;
    const size_t firstNew = program_.values.size();
    const bool isOpen = results.size() == 1 && program_.typeOf(results[0]).isDense() && isPure(op);
    if (const Replacement replacement = isOpen ? rule(op) : std::nullopt) {
      current[results[0]] = *replacement;
      if (std::cmp_greater_equal(*replacement, firstNew))
        std::swap(program_.values[results[0]].name, program_.values[*replacement].name);
      continue;
    }
    for (const auto [result, kept] : llvm::zip(results, keep(std::move(op)).results))
      current[result] = kept;
  }
  for (Output &output : program_.outputs)
    output.value = current[output.value];
  program_.ops.assign(std::move_iterator(ops_.begin()), std::move_iterator(ops_.end()));
  dropUnused(program_, [](const Op &op) { return op.def->isRemovable(); });
}

ValueId Rewriter::add(OpName name, Values operands, Attributes attributes) {
  builder_.add(name, std::move(operands), std::move(attributes));
  Op op = std::move(program_.ops.back());
  program_.ops.clear();
  op.position = position_;
  return keep(std::move(op)).results.front();
}

ValueId Rewriter::scalar(float value) {
  return add("constant", {}, {{"value", Literal::scalar(value)}});
}

ValueId Rewriter::reshape(ValueId value, const Shape &shape) {
  if (shapeOf(value) == shape)
    return value;
  const ValueId source = behindReshape(value);
  return shapeOf(source) == shape ? source : add("reshape", {source}, {{"shape", shape}});
}

const Op *Rewriter::makerOf(ValueId value, OpName name) const {
  const Op *op = makers_[value];
  return op != nullptr && op->is(name) ? op : nullptr;
}

ValueId Rewriter::behindReshape(ValueId value) const {
  while (const Op *reshape = makerOf(value, "reshape"))
    value = reshape->operands.front();
  return value;
}

} // namespace shardc::passes
