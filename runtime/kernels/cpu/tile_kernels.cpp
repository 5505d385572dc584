#include "ir/core/fusion.h"
#include "runtime/executor/instruction.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/grouped_sum.h"
#include "runtime/kernels/cpu/packed_operands.h"
#include "runtime/kernels/cpu/tape.h"
#include "runtime/kernels/cpu/tile_program.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <atomic>
#include <bit>
#include <deque>
#include <mutex>

namespace shardc::runtime::cpu {

static Instruction instructionAt(const Site &site) {
  return {site.op, allKernels().at(site.op.op.name())(site)};
}

static int64_t examplesInTile(const ir::OpView &mark) {
  return std::min(mark.get<int64_t>("examples"), mark.module.bound(ir::Dim::batch()));
}

namespace {

/// By the op's position among those that run on tiles.
using GroupedSums = std::map<int64_t, GroupedSum>;

/// Of the errors that threads meet, keeps the one that a single thread would have met.
class FirstFailure {
public:
  void keepCurrent(int64_t example) {
    const std::scoped_lock lock(mutex_);
    if (error_ == nullptr || example < example_) {
      error_ = std::current_exception();
      example_ = example;
    }
  }
  void rethrow() const {
    if (error_ != nullptr)
      std::rethrow_exception(error_);
  }

private:
  std::mutex mutex_;
  std::exception_ptr error_;
  int64_t example_ = 0;
};

/// What one thread needs to run tiles.
class Lane {
public:
  Lane(const TileProgram &tile, const Site &site, GroupedSums &sums)
      : tile_(tile), state_(site.state), workspace_(tile.program), cursors_(tile.cut.size()) {
    for (llvm::ArrayRef<ir::Op> rest = tile.program.ops; !rest.empty();
         rest = {instructions_.back().end(), rest.end()}) {
      const ir::OpView op{.module = state_.plan, .program = tile.program, .op = rest.front()};
      if (const auto sum = sums.find(rest.data() - tile.program.ops.data()); sum != sums.end())
        instructions_.emplace_back(op, [&sum = sum->second](const Call &call) {
          sum.add(call.operand(0).f32(), call.operand(1).f32(), call.workspace().firstExample(),
                  call.workspace().batchRows());
        });
      else
        instructions_.push_back(instructionAt(
            {.op = op,
             .state = state_,
             .pool = oneThread_,
             .multiplier = site.multiplier,
             .packed = &packed_,
             .tape = tile.staysInPlace({&op.op, 1 + ir::opsFusedBy(tile.program, op.op).size()})
                         ? &tape_
                         : nullptr}));
    }
  }

  void startBatch(const Workspace &whole) {
    for (const auto [own, outer] : tile_.shared)
      workspace_.adopt(own, whole[outer]);
    for (const auto [cursor, link] : llvm::zip(cursors_, tile_.cut))
      cursor = static_cast<std::byte *>(whole[link.whole].data);
    packed_.expire();
    examplesOnTape_.reset();
    next_ = 0;
  }

  /// The ranges of a batch must ascend. An empty batch is one empty tile, since a sum must still
  /// start.
  void run(const Workspace &whole, int64_t begin, int64_t end, int64_t examples) {
    if (begin > next_)
      advance(whole, begin - next_);
    do {
      advance(whole, std::min(examples, end - next_));
      if (examplesOnTape_ == workspace_.batchRows())
        tape_.replay();
      else
        runAndRecord();
    } while (next_ < end);
  }

private:
  /// An op whose kernel records nothing goes on the tape whole, unless it is a view that stays.
  void runAndRecord() {
    tape_.clear();
    for (Instruction &instruction : instructions_) {
      const size_t before = tape_.size();
      const auto run = [this, &instruction] { instruction.run(workspace_, state_); };
      run();
      const ir::Op &op = instruction.op().op;
      if (tape_.size() == before && !(op.is("reshape") && tile_.staysInPlace(op)))
        tape_.record(run);
    }
    examplesOnTape_ = workspace_.batchRows();
  }

  /// Makes the next `count` examples the tile.
  void advance(const Workspace &whole, int64_t count) {
    workspace_.bindBatch(count, next_);
    for (const auto [own, outer] : tile_.lists)
      workspace_.bindLists(own, whole.lengthsOf(outer) + next_);
    for (const auto [cursor, link] : llvm::zip(cursors_, tile_.cut)) {
      workspace_.prepare(link.own);
      Tensor &tensor = workspace_[link.own];
      tensor.data = std::exchange(cursor, cursor + tensor.bytes());
    }
    next_ += count;
  }

  const TileProgram &tile_;
  const KernelState &state_;
  ThreadPool oneThread_{1};
  Workspace workspace_;
  PackedOperands packed_;
  Tape tape_;
  std::optional<int64_t> examplesOnTape_;
  std::vector<Instruction> instructions_;
  std::vector<std::byte *> cursors_;
  int64_t next_ = 0;
};

class TileLoop {
public:
  explicit TileLoop(const Site &site)
      : pool_(site.pool), state_(site.state), examples_(examplesInTile(site.op)),
        whole_(WholeProgram::of(site.op.module, site.op.program)), ops_(opsOnTiles(site)),
        tile_(*whole_, ops_, examples_) {
    for (const ir::Op &op : ir::opsFusedBy(site.op.program, site.op.op))
      add({.op = {.module = site.op.module, .program = site.op.program, .op = op},
           .state = state_,
           .pool = pool_,
           .multiplier = site.multiplier});
    for (const ir::Value &value : tile_.program.values)
      cost_ += ir::isStatic(value.type.shape) ? 0 : ir::staticProduct(value.type.shape);
    for (int lane = 0; lane < pool_.threads(); ++lane)
      lanes_.emplace_back(tile_, site, sums_);
  }

  void run(Workspace &whole) {
    for (const ir::ValueId result : results_)
      whole.prepare(result);
    for (GroupedSum &sum : llvm::make_second_range(sums_))
      sum.start(whole.batchRows());
    runTiles(whole);
    for (const auto &[index, sum] : sums_)
      sum.finish(pool_, whole[ops_[index].results.front()].f32());
    for (Instruction &instruction : afterwards_)
      instruction.run(whole, state_);
  }

private:
  /// A sum takes its terms in order, so with several threads it waits until all are made.
  llvm::ArrayRef<ir::Op> opsOnTiles(const Site &site) const {
    return ir::opsFusedBy(site.op.program, site.op.op).take_while([&](const ir::Op &op) {
      return site.pool.threads() == 1 || whole_->rules.tilingOf(op) != ir::Tiling::Sum;
    });
  }

  void add(const Site &site) {
    const ir::Op &op = site.op.op;
    const ir::Tiling tiling = whole_->rules.tilingOf(op);
    if (tiling == ir::Tiling::GroupedSum) {
      const GroupedSum &sum = sums_.try_emplace(&op - ops_.data(), site.op).first->second;
      examplesInGroup_ = std::max(examplesInGroup_, sum.examplesInGroup());
    }
    const bool outlives = llvm::any_of(op.results, [&](ir::ValueId value) {
      return whole_->lastUse[value] >= ops_.end() - site.op.program.ops.data();
    });
    if (&op >= ops_.end() || (outlives && op.def->storage == ir::Storage::View))
      afterwards_.push_back(instructionAt(site));
    else if (outlives || tiling != ir::Tiling::PerExample)
      llvm::append_range(results_, op.results);
  }

  /// Each thread takes the next share of whole groups, so one that is held up delays no other.
  void runTiles(const Workspace &whole) {
    constexpr int64_t kSharesOfAThread = 4;
    const int64_t rows = whole.batchRows(), lanes = std::ssize(lanes_);
    const auto fair =
        static_cast<int64_t>(std::bit_floor<uint64_t>(rows / lanes / kSharesOfAThread));
    const int64_t examples =
        lanes == 1 ? examples_ : std::min(examples_, std::max<int64_t>(fair, 1));
    const auto share = static_cast<int64_t>(llvm::alignTo(examples, examplesInGroup_));
    std::atomic<int64_t> next = 0;
    FirstFailure failure;
    pool_.split(lanes, rows / lanes * cost_, [&](int64_t index, int64_t) {
      Lane &lane = lanes_[index];
      lane.startBatch(whole);
      for (int64_t begin = 0; (begin = next.fetch_add(share)) < std::max<int64_t>(rows, 1);)
        try {
          lane.run(whole, begin, std::min(begin + share, rows), examples);
        } catch (...) {
          failure.keepCurrent(begin);
          return;
        }
    });
    failure.rethrow();
  }

  ThreadPool &pool_;
  const KernelState &state_;
  int64_t examples_, examplesInGroup_ = 1, cost_ = 0;
  std::shared_ptr<const WholeProgram> whole_;
  llvm::ArrayRef<ir::Op> ops_;
  TileProgram tile_;
  GroupedSums sums_;
  std::deque<Lane> lanes_;
  /// What the tiles write into the whole program's memory.
  ir::Values results_;
  /// Views of those results, and the sums that wait.
  std::vector<Instruction> afterwards_;
};

} // namespace

static Kernel fuseTiles(const Site &site) {
  return
      [loop = std::make_unique<TileLoop>(site)](const Call &call) { loop->run(call.workspace()); };
}

Kernels tileKernels() { return {{ir::kFuseTiles, fuseTiles}}; }

} // namespace shardc::runtime::cpu
