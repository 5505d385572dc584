#include "ir/core/dataflow.h"
#include "ir/core/fusion.h"
#include "passes/lower/fuse_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <map>
#include <utility>

namespace shardc::passes {

using namespace ir;

/// Whether a matmul has so many weights that reading them again for each tile would not pay.
static bool isLargeMatmul(const Program &program, const Op &op) {
  constexpr int64_t kMostWeightsForEachRow = 32 << 10;
  if (!Epilogue::after(program, op))
    return false;
  const llvm::ArrayRef<Dim> result = program.typeOf(op.results.front()).shape;
  const Shape &weights = program.typeOf(op.operands.back()).shape;
  return !isStatic(weights) ||
         staticProduct(weights) > kMostWeightsForEachRow * staticProduct(result.drop_back());
}

namespace {

/// Some neighbouring ops of a program.
struct OpRun {
  size_t begin = 0, end = 0;
};

/// Reorders a program so that the ops that can run on tiles lie in long runs. An op that cannot
/// goes before the open run if it needs nothing from there, and else after it.
class RunGatherer {
public:
  RunGatherer(const Module &module, const Program &program)
      : program_(program), rules_(module, program) {
    for (llvm::ArrayRef<Op> rest = program.ops; !rest.empty();) {
      const llvm::ArrayRef<Op> unit = rest.take_front(1 + opsFusedBy(program, rest.front()).size());
      add(unit);
      rest = rest.drop_front(unit.size());
    }
    closeRun();
  }

  std::vector<Op> ops;
  std::vector<OpRun> runs;

private:
  enum class Spot : uint8_t { Before, Run, Sums, After };

  /// A unit is one op, or a `fuse_product` with its ops.
  Tiling tilingOf(llvm::ArrayRef<Op> unit) const {
    const llvm::ArrayRef<Op> own = unit.drop_front(unit.size() > 1 ? 1 : 0);
    const bool fits = llvm::all_of(own, [&](const Op &op) {
      return !isLargeMatmul(program_, op) && rules_.tilingOf(op) != Tiling::None;
    });
    return fits ? rules_.tilingOf(own.front()) : Tiling::None;
  }

  void add(llvm::ArrayRef<Op> unit) {
    const Op &first = unit.front();
    if (unit.size() == 1 && !isMovable(first)) {
      closeRun();
      ops.push_back(first);
      return;
    }
    Spot latest = Spot::Before;
    for (const Op &op : unit)
      for (const ValueId operand : op.operands)
        if (const auto found = spots_.find(operand); found != spots_.end())
          latest = std::max(latest, found->second);

    const Tiling tiling = tilingOf(unit);
    if (tiling != Tiling::None && latest > Spot::Run)
      closeRun();
    Spot spot = latest == Spot::Before ? Spot::Before : Spot::After;
    if (tiling != Tiling::None)
      spot = tiling == Tiling::Sum ? Spot::Sums : Spot::Run;
    for (const Op &op : unit) {
      (spot == Spot::Before ? ops : open_[spot]).push_back(op);
      for (const ValueId result : op.results)
        spots_[result] = tiling == Tiling::GroupedSum ? Spot::After : spot;
    }
  }

  void closeRun() {
    const size_t begin = ops.size();
    llvm::append_range(ops, open_[Spot::Run]);
    llvm::append_range(ops, open_[Spot::Sums]);
    runs.push_back({.begin = begin, .end = ops.size()});
    llvm::append_range(ops, open_[Spot::After]);
    open_.clear();
    spots_.clear();
  }

  const Program &program_;
  TilingRules rules_;
  std::map<Spot, std::vector<Op>> open_;
  std::map<ValueId, Spot> spots_;
};

/// The bytes that a run's ops write for a batch of the expected size.
struct RunBytes {
  int64_t made = 0, peak = 0;
  /// The ops that write them.
  int64_t writers = 0;
  /// The weights and their gradients, which matmuls pass over whole for each tile.
  int64_t weights = 0;
};

} // namespace

static RunBytes bytesOfRun(const Module &module, const Program &program, OpRun run,
                           const std::vector<int> &lastUse) {
  RunBytes bytes;
  std::map<int, int64_t> freedBy;
  int64_t live = 0;
  for (const Op &op : llvm::ArrayRef(program.ops).slice(run.begin, run.end - run.begin))
    if (op.is("outer_sum") || Epilogue::after(program, op))
      bytes.weights +=
          module.boundBytes(program.typeOf(op.is("matmul") ? op.operands[1] : op.results[0]));
  for (size_t index = run.begin; index < run.end; ++index) {
    // A matmul with an epilogue stores only its last result.
    index += opsFusedBy(program, program.ops[index]).size();
    const Op &op = program.ops[index];
    if (op.def->storage != Storage::View && !op.isOneOf({"lookup_grad", "outer_sum"}))
      for (const ValueId result : op.results) {
        const int64_t size = module.boundBytes(program.typeOf(result));
        bytes.made += size;
        ++bytes.writers;
        freedBy[lastUse[result]] += size;
        live += size;
      }
    bytes.peak = std::max(bytes.peak, live);
    for (; !freedBy.empty() && std::cmp_less_equal(freedBy.begin()->first, index);
         freedBy.erase(freedBy.begin()))
      live -= freedBy.begin()->second;
  }
  return bytes;
}

/// A power of two, so that tiles never straddle the groups of a grouped sum.
static int64_t examplesInTile(const RunBytes &bytes, int64_t batch, int64_t cacheBytes) {
  // An op must write enough of a tile to repay starting it: on average, this fraction of the cache.
  constexpr int64_t kMostOpsForEachCacheful = 128;
  // Likewise, a tile must repay its pass over the weights.
  constexpr int64_t kLeastBytesForEachOfWeights = 3;
  // But it should not outgrow a core's part of the last-level cache, once it fills a matmul's
  // strip.
  constexpr int64_t kMostCachefuls = 12, kRowsOfAStrip = 8;
  const int64_t fitting = cacheBytes * batch / bytes.peak;
  const int64_t worthStarting =
      cacheBytes * batch / kMostOpsForEachCacheful * bytes.writers / bytes.made;
  const int64_t worthWeights = kLeastBytesForEachOfWeights * bytes.weights * batch / bytes.made;
  const int64_t most = std::max(kMostCachefuls * cacheBytes * batch / bytes.peak, kRowsOfAStrip);
  const int64_t examples = std::min(std::max({fitting, worthStarting, worthWeights}), most);
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(examples, 1, 2 * batch - 1)));
}

/// `examplesOf` gives the size of a run's tiles, or 0 to leave the run unmarked.
static void markRuns(const Module &module, Program &program,
                     llvm::function_ref<int64_t(const RunBytes &, llvm::ArrayRef<Op>)> examplesOf) {
  RunGatherer gathered(module, program);
  std::vector<Op> original = std::exchange(program.ops, std::move(gathered.ops));
  const std::vector<int> lastUse = lastUses(program);
  std::map<size_t, Op> marks; // By the first op of their runs.
  for (const OpRun &run : gathered.runs) {
    const llvm::ArrayRef<Op> ops =
        llvm::ArrayRef(program.ops).slice(run.begin, run.end - run.begin);
    if (const int64_t examples = examplesOf(bytesOfRun(module, program, run, lastUse), ops))
      marks[run.begin] = {.def = &opDef(kFuseTiles),
                          .attributes = {{"ops", std::ssize(ops)}, {"examples", examples}},
                          .device = module.device};
  }
  if (marks.empty()) {
    program.ops = std::move(original);
    return;
  }
  std::vector<Op> unmarked = std::exchange(program.ops, {});
  for (auto [index, op] : llvm::enumerate(unmarked)) {
    if (auto mark = marks.extract(index))
      program.ops.push_back(std::move(mark.mapped()));
    program.ops.push_back(std::move(op));
  }
}

void fuseTiles(const Module &module, Program &program, int64_t cacheBytes) {
  markRuns(module, program, [&](const RunBytes &bytes, llvm::ArrayRef<Op> ops) {
    return ops.size() > 1 && bytes.made > cacheBytes
               ? examplesInTile(bytes, module.bound(Dim::batch()), cacheBytes)
               : 0;
  });
}

void fuseTilesOnGpu(const Module &module, Program &program) {
  // A small batch gets small tiles, so that each multiprocessor has one.
  constexpr int64_t kMultiprocessors = 128, kLeastExamples = 4, kMostExamples = 64;
  const int64_t batch = module.bound(Dim::batch());
  const int64_t most = std::clamp(batch / kMultiprocessors, kLeastExamples, kMostExamples);
  markRuns(module, program, [&](const RunBytes &bytes, llvm::ArrayRef<Op> ops) -> int64_t {
    const auto launches = [](const Op &op) { return op.def->storage != Storage::View; };
    if (llvm::count_if(ops, launches) < 2)
      return 0;
    const int64_t fitting =
        kFloatsOfAGpuTile * sizeOf(DType::F32) * batch / std::max<int64_t>(bytes.peak, 1);
    return std::clamp<int64_t>(fitting, 1, most);
  });
}

} // namespace shardc::passes
