#include "ir/core/fusion.h"

#include "ir/core/dataflow.h"
#include "ir/core/producer_chains.h"
#include "ir/core/ragged.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace shardc::ir {

llvm::ArrayRef<Op> opsFusedBy(const Program &program, const Op &op) {
  if (!marksFusion(*op.def))
    return {};
  const llvm::ArrayRef<Op> later = llvm::ArrayRef(program.ops).slice(&op - program.ops.data() + 1);
  return later.take_front(op.get<int64_t>("ops"));
}

int64_t examplesInGroup(const Program &program, const Op &op) {
  // A group has enough terms to repay its own sum, which must be no larger than its operands.
  constexpr int64_t kLeastTermsOfAnExample = 8, kTerms = 512, kMostExamples = 32;
  if (!op.is("outer_sum"))
    return 0;
  const llvm::ArrayRef<Dim> a = program.typeOf(op.operands.front()).shape;
  const Shape &result = program.typeOf(op.results.front()).shape;
  const int64_t terms = staticProduct(a.drop_back());
  if (a.front().symbol != kBatchSymbol || !isStatic(a.drop_front()) || !isStatic(result) ||
      terms < kLeastTermsOfAnExample)
    return 0;
  const auto examples = std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_ceil<uint64_t>(kTerms / terms)), 2, kMostExamples);
  const int64_t mostTerms = staticProduct(result) / (result[0].factor + result[1].factor + 1);
  return mostTerms <= examples * terms ? examples : 0;
}

TilingRules::TilingRules(const Module &module, const Program &program)
    : module_(module), program_(program) {
  for (const auto [values, lengths] : raggedInputs(program))
    lengths_[program.typeOf(values).shape.front().symbol] = lengths;
}

bool TilingRules::followsExamples(const Dim &dim) const {
  return dim.symbol == kBatchSymbol || lengths_.contains(dim.symbol);
}

bool TilingRules::isSliced(ValueId value) const {
  const Type &type = program_.typeOf(value);
  return type.isDense() && !type.shape.empty() && followsExamples(type.shape.front()) &&
         isStatic(llvm::ArrayRef(type.shape).drop_front());
}

bool TilingRules::isShared(ValueId value) const {
  const Type &type = program_.typeOf(value);
  return type.isDense() &&
         llvm::none_of(type.shape, [&](const Dim &dim) { return followsExamples(dim); });
}

// Other lengths with the same total would split the lists elsewhere than the tiles do.
bool TilingRules::takesItsOwnLengths(const Op &op) const {
  if (!llvm::is_contained(op.def->operands, "lengths"))
    return true;
  return llvm::all_of(llvm::concat<const ValueId>(op.operands, op.results), [&](ValueId value) {
    const auto lengths = lengths_.find(program_.typeOf(value).shape.front().symbol);
    return lengths == lengths_.end() || llvm::is_contained(op.operands, lengths->second);
  });
}

bool TilingRules::worksByExample(const Op &op) const {
  const bool mixes = op.def->mixesExamples != nullptr &&
                     op.def->mixesExamples({.module = module_, .program = program_, .op = op});
  return !mixes && llvm::all_of(op.results, [&](ValueId value) { return isSliced(value); }) &&
         llvm::all_of(op.operands,
                      [&](ValueId value) { return isSliced(value) || isShared(value); }) &&
         takesItsOwnLengths(op);
}

Tiling TilingRules::tilingOf(const Op &op) const {
  return module_.device == DeviceKind::Cuda ? tilingOnGpu(op) : tilingOnCpu(op);
}

Tiling TilingRules::tilingOnCpu(const Op &op) const {
  const OpDef &def = *op.def;
  // An op that is bound to a role may ask where in the batch it is.
  if (def.effect != Effect::None || def.role != Role::Model || def.isCollective ||
      def.binds != nullptr || op.operands.empty() || op.results.empty())
    return Tiling::None;
  const auto sliced = [&](ValueId value) { return isSliced(value); };
  if (examplesInGroup(program_, op) > 0)
    return Tiling::GroupedSum;
  // With more lists of ids, lookup_grad finishes one before it starts the next.
  if (op.is("lookup_grad") && op.operands.size() == 2 && llvm::all_of(op.operands, sliced) &&
      isShared(op.results.front()))
    return Tiling::Sum;
  return worksByExample(op) ? Tiling::PerExample : Tiling::None;
}

std::optional<Epilogue> Epilogue::after(const Program &program, const Op &op) {
  if (!op.is("matmul") || program.typeOf(op.operands.back()).rank() != 2)
    return std::nullopt;
  return Epilogue{.result = op.results.front()};
}

bool Epilogue::absorb(const Program &program, const Op &op) {
  const Type &type = program.typeOf(result);
  if (gates || llvm::count(op.operands, result) != 1 || op.results.size() != 1 ||
      program.typeOf(op.results.front()) != type)
    return false;
  const ValueId other = op.operands.front() == result ? op.operands.back() : op.operands.front();
  const llvm::ArrayRef<Dim> shape = program.typeOf(other).shape;
  const bool isRow = !shape.empty() && shape.back() == type.shape.back() &&
                     llvm::all_of(shape.drop_back(), [](const Dim &dim) { return dim == 1; });
  if (op.is("add") && isRow && !bias && !hasRelu)
    bias = other;
  else if (op.is("relu"))
    hasRelu = true;
  else if ((op.is("relu_grad") || op.is("keep")) && op.operands.front() == result &&
           program.typeOf(other) == type)
    gates = other;
  else
    return false;
  result = op.results.front();
  return true;
}

// Each `misfitIn` gives the first op that does not belong in its kind of fusion, or null.
static const Op *misfitInTiles(const TilingRules &rules, llvm::ArrayRef<Op> ops) {
  llvm::DenseSet<ValueId> unfinished;
  bool hasBegunSums = false;
  for (const Op &op : ops) {
    const Tiling tiling = op.is(kFuseMatmul) ? Tiling::PerExample : rules.tilingOf(op);
    const bool reachesOut = op.is(kFuseMatmul) && op.get<int64_t>("ops") >= ops.end() - &op;
    if (tiling == Tiling::None || reachesOut || (hasBegunSums && tiling != Tiling::Sum) ||
        llvm::any_of(op.operands, [&](ValueId value) { return unfinished.contains(value); }))
      return &op;
    hasBegunSums = tiling == Tiling::Sum;
    if (tiling != Tiling::PerExample)
      unfinished.insert(op.results.front());
  }
  return nullptr;
}

static const Op *misfitInMatmul(const Program &program, llvm::ArrayRef<Op> ops,
                                const std::vector<int> &lastUse) {
  std::optional<Epilogue> epilogue = Epilogue::after(program, ops.front());
  if (!epilogue)
    return &ops.front();
  for (const Op &op : ops.drop_front())
    if (lastUse[epilogue->result] != &op - program.ops.data() || !epilogue->absorb(program, op))
      return &op;
  return nullptr;
}

static const Op *misfitInProducers(const Program &program, const ProducerChains &chains,
                                   llvm::ArrayRef<Op> ops) {
  llvm::DenseSet<const Op *> absorbed;
  for (size_t operand = 0; operand < ops.back().operands.size(); ++operand) {
    const std::vector<size_t> chain = chains.chainInto(ops.back(), operand);
    if (!chain.empty() && &program.ops[chain.front()] >= ops.data())
      for (const size_t index : chain)
        absorbed.insert(&program.ops[index]);
  }
  for (const Op &op : ops.drop_back())
    if (!absorbed.contains(&op))
      return &op;
  return absorbed.empty() ? &ops.back() : nullptr;
}

void verifyFusions(const Module &module, const Program &program) {
  const auto isMark = [](const Op &op) { return marksFusion(*op.def); };
  if (llvm::none_of(program.ops, isMark))
    return;
  const TilingRules rules(module, program);
  const std::vector<int> lastUse = lastUses(program);
  const ProducerChains chains(module, program);
  const auto misfitOf = [&](const Op &mark, llvm::ArrayRef<Op> ops) -> const Op * {
    for (const Op &op : ops)
      if (op.device != mark.device)
        return &op;
    if (mark.is(kFuseProducers))
      return misfitInProducers(program, chains, ops);
    return mark.is(kFuseTiles) ? misfitInTiles(rules, ops) : misfitInMatmul(program, ops, lastUse);
  };
  for (const Op &mark : llvm::make_filter_range(program.ops, isMark)) {
    const OpView view{.module = module, .program = program, .op = mark};
    const llvm::ArrayRef<Op> ops = opsFusedBy(program, mark);
    if (std::ssize(ops) != mark.get<int64_t>("ops"))
      throw view.error("fuses {}, but only {} follow", counted(mark.get<int64_t>("ops"), "op"),
                       ops.size());
    if (const Op *misfit = misfitOf(mark, ops))
      throw view.error("cannot hold {}",
                       OpView{.module = module, .program = program, .op = *misfit}.describe());
  }
}

} // namespace shardc::ir
