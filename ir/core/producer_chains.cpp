#include "ir/core/producer_chains.h"

#include "ir/core/dataflow.h"
#include "ir/core/fusion.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir {

const ValueId *viewedOperand(const Op &op) {
  if (op.def->storage != Storage::View)
    return nullptr;
  const ValueId *viewed = nullptr;
  for (size_t index = 0; index < op.operands.size(); ++index) {
    if (op.def->readsOnHost != nullptr && op.def->readsOnHost(index))
      continue;
    if (viewed != nullptr)
      return nullptr;
    viewed = &op.operands[index];
  }
  return viewed;
}

ProducerChains::ProducerChains(const Module &module, const Program &program)
    : module_(module), program_(program), definitions_(definingOps(program)),
      uses_(program.values.size()), isInTiles_(program.ops.size()) {
  for (const Op &op : program.ops) {
    for (const ValueId operand : op.operands)
      ++uses_[operand];
    if (op.is(kFuseTiles))
      for (const Op &tiled : opsFusedBy(program, op))
        isInTiles_[&tiled - program.ops.data()] = true;
  }
  for (const Output &output : program.outputs)
    ++uses_[output.value];
}

std::vector<size_t> ProducerChains::chainInto(const Op &consumer, size_t operand) const {
  std::vector<size_t> chain;
  const Op *link = nullptr;
  for (const ValueId *value = &consumer.operands[operand]; value != nullptr;
       value = viewedOperand(*link)) {
    link = definitions_[*value];
    if (link == nullptr || link->device != DeviceKind::Cuda || uses_[*value] != 1 ||
        isInTiles_[link - program_.ops.data()])
      return {};
    chain.insert(chain.begin(), static_cast<size_t>(link - program_.ops.data()));
  }
  if (consumer.device != DeviceKind::Cuda || link->results.size() != 1 ||
      isInTiles_[&consumer - program_.ops.data()] || !absorbs(consumer, operand, *link))
    return {};
  return chain;
}

static bool isOneRow(llvm::ArrayRef<Dim> shape) {
  return !shape.empty() && llvm::all_of(shape.drop_back(), [](const Dim &dim) { return dim == 1; });
}

static bool addsBias(const OpView &add, size_t operand, const OpView &matmul) {
  const Shape &sum = add.result().shape, &bias = add.operand(1 - operand).shape;
  const Shape &weights = matmul.operand(1).shape;
  // cuBLAS has special kernels for vectors and for batches, which an epilogue would rule out.
  const bool isPlain =
      weights.size() == 2 && weights.front() != 1 && weights.back() != 1 && !isOneRow(sum);
  return isPlain && add.operand(operand).shape == sum && isOneRow(bias) &&
         bias.back() == sum.back() && sum.back() == matmul.result().shape.back();
}

static bool haveSameElementCount(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b) {
  const auto symbolsOf = [](llvm::ArrayRef<Dim> dims) {
    std::multiset<std::string> symbols;
    for (const Dim &dim : dims)
      if (!dim.isStatic())
        symbols.insert(dim.symbol);
    return symbols;
  };
  return staticProduct(a) == staticProduct(b) && symbolsOf(a) == symbolsOf(b);
}

/// Whether the op reduces lists of neighbouring rows, where a row has the sizes `row`.
static bool poolsRows(const OpView &op, llvm::ArrayRef<Dim> row) {
  // One warp sums a whole list, so a longer sum is faster in a kernel that splits it.
  constexpr double kMostTerms = 512;
  const llvm::ArrayRef<Dim> shape = op.operand(0).shape;
  if (op.op.is("pool_segments"))
    return haveSameElementCount(shape.drop_front(), row);
  if (!op.op.is("reduce_sum"))
    return false;
  const Ints &axes = op.get<Ints>("axes");
  if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes))
    return false;
  double terms = 1;
  for (const int64_t axis : axes)
    terms *= static_cast<double>(op.module.bound(shape[axis]));
  return terms <= kMostTerms && haveSameElementCount(shape.drop_front(axes.back() + 1), row);
}

bool ProducerChains::absorbs(const Op &consumer, size_t operand, const Op &producer) const {
  const OpView reader{.module = module_, .program = program_, .op = consumer};
  const OpView maker{.module = module_, .program = program_, .op = producer};
  if (producer.is("matmul"))
    return consumer.is("add") && addsBias(reader, operand, maker);
  if (producer.is("lookup"))
    return operand == 0 && poolsRows(reader, llvm::ArrayRef(maker.operand(0).shape).drop_front());
  if (producer.is("gather_rows"))
    return operand == 0 &&
           poolsRows(
               reader,
               llvm::ArrayRef(maker.result().shape).drop_front(maker.get<Shape>("shape").size()));
  if (producer.is("pick"))
    return operand == 0 && poolsRows(reader, {});
  return producer.isOneOf({"lookup_grad", "sum_rows"}) &&
         consumer.def->effect == Effect::UpdatesParameters &&
         reader.operand(operand).isRowSparse() &&
         reader.operand(operand).shape == maker.result().shape;
}

} // namespace shardc::ir
