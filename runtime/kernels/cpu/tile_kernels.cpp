#include "ir/core/fusion.h"
#include "runtime/executor/instruction.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/tile_program.h"

#include <llvm/ADT/STLExtras.h>

#include <deque>

namespace shardc::runtime::cpu {

static Instruction instructionOn(ThreadPool &pool, const ir::OpView &op, const KernelState &state) {
  return {op, allKernels().at(op.op.name())({.op = op, .state = state, .pool = pool})};
}

namespace {

/// What one thread needs to run tiles.
class Lane {
public:
  Lane(const TileProgram &tile, const KernelState &state)
      : tile_(tile), state_(state), workspace_(tile.program), cursors_(tile.cut.size()) {
    for (const ir::Op &op : tile.program.ops)
      instructions_.push_back(instructionOn(
          oneThread_, {.module = state.plan, .program = tile.program, .op = op}, state));
  }

  /// An empty batch is one empty tile, since a sum must still start.
  void run(const Workspace &whole, int64_t begin, int64_t end, int64_t examples) {
    for (const auto [own, outer] : tile_.shared)
      workspace_.adopt(own, whole[outer]);
    for (const auto [cursor, link] : llvm::zip(cursors_, tile_.cut))
      cursor = static_cast<std::byte *>(whole[link.whole].data);
    if (begin > 0)
      moveTo(whole, 0, begin);
    do {
      moveTo(whole, begin, std::min(examples, end - begin));
      for (Instruction &instruction : instructions_)
        instruction.run(workspace_, state_);
      begin += examples;
    } while (begin < end);
  }

private:
  /// The tile must follow the last one.
  void moveTo(const Workspace &whole, int64_t first, int64_t count) {
    workspace_.bindBatch(count, first);
    for (const auto [own, outer] : tile_.lists)
      workspace_.bindLists(own, whole.lengthsOf(outer) + first);
    for (const auto [cursor, link] : llvm::zip(cursors_, tile_.cut)) {
      workspace_.prepare(link.own);
      Tensor &tensor = workspace_[link.own];
      tensor.data = std::exchange(cursor, cursor + tensor.bytes());
    }
  }

  const TileProgram &tile_;
  const KernelState &state_;
  ThreadPool oneThread_{1};
  Workspace workspace_;
  std::vector<Instruction> instructions_;
  std::vector<std::byte *> cursors_;
};

class TileLoop {
public:
  explicit TileLoop(const Site &site)
      : pool_(site.pool), state_(site.state), examples_(site.op.get<int64_t>("examples")),
        whole_(WholeProgram::of(site.op.module, site.op.program)),
        tile_(*whole_, opsOnTiles(site), examples_) {
    const ir::Program &program = site.op.program;
    const ir::Op *const end = opsOnTiles(site).end();
    const auto outlives = [&](ir::ValueId value) {
      return whole_->lastUse[value] >= end - program.ops.data();
    };
    for (const ir::Op &op : ir::opsFusedBy(program, site.op.op)) {
      if (&op < end && llvm::none_of(op.results, outlives) && !op.is("lookup_grad"))
        continue;
      if (&op >= end || op.def->storage == ir::Storage::View)
        afterwards_.push_back(instructionOn(
            oneThread_, {.module = site.op.module, .program = program, .op = op}, state_));
      else
        llvm::append_range(results_, op.results);
    }
    for (const ir::Value &value : tile_.program.values)
      cost_ += ir::staticProduct(value.type.shape);
    for (int lane = 0; lane < pool_.threads(); ++lane)
      lanes_.emplace_back(tile_, state_);
  }

  void run(Workspace &whole) {
    for (const ir::ValueId result : results_)
      whole.prepare(result);
    const int64_t rows = whole.batchRows(), lanes = std::ssize(lanes_);
    pool_.split(lanes, rows / lanes * cost_, [&](int64_t begin, int64_t end) {
      lanes_[begin].run(whole, rows * begin / lanes, rows * end / lanes, examples_);
    });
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

  ThreadPool &pool_;
  const KernelState &state_;
  int64_t examples_, cost_ = 0;
  std::shared_ptr<const WholeProgram> whole_;
  TileProgram tile_;
  std::deque<Lane> lanes_;
  /// What the tiles write into the whole program's memory.
  ir::Values results_;
  ThreadPool oneThread_{1};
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
