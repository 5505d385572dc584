#include "runtime/roles/best_weights.h"

#include "runtime/roles/control.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static bool isTrainedHere(const Shard &shard) {
  return !shard.parameter().frozen && shard.cache() == nullptr;
}

void BestWeights::copyEverywhere() {
  control_.broadcast(control::kCopyWeights);
  copy();
  control_.replies(control::kCopyWeights);
}

void BestWeights::restoreEverywhere(int64_t step) {
  control_.broadcast(control::kRestoreWeights, step);
  restore(step);
  control_.replies(control::kRestoreWeights);
}

void BestWeights::copyAsAsked() {
  control_.receive(control::kCopyWeights);
  copy();
  control_.reply(control::kCopyWeights);
}

void BestWeights::restoreAsAsked() {
  restore(control_.receive(control::kRestoreWeights));
  control_.reply(control::kRestoreWeights);
}

static void copyShard(const Shard &shard, std::vector<int64_t> &ids, std::vector<float> &weights) {
  const auto addRow = [&](int64_t index) {
    llvm::append_range(weights, llvm::ArrayRef(shard.row(index), shard.width()));
  };
  weights.reserve(shard.rows() * shard.width());
  if (shard.hashed() == nullptr) {
    for (int64_t index = 0; index < shard.rows(); ++index)
      addRow(index);
    return;
  }
  for (const IndexedRow row : shard.hashed()->index().list()) {
    ids.push_back(static_cast<int64_t>(row.id()));
    addRow(row.index());
  }
}

void BestWeights::copy() {
  process_.device().fetchParameters();
  copies_.clear();
  start_.keepAlive->during([&] {
    for (const Shard *shard : process_.state().parameters.all())
      if (isTrainedHere(*shard)) {
        Copy &kept = copies_[shard->parameter().name];
        copyShard(*shard, kept.ids, kept.weights);
      }
  });
}

void BestWeights::fillFromCopy(Shard &shard) const {
  const Copy &kept = copies_.at(shard.parameter().name);
  const int64_t rows = shard.hashed() != nullptr ? std::ssize(kept.ids) : shard.rows();
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t index = shard.hashed() != nullptr ? shard.hashed()->add(kept.ids[row]) : row;
    std::copy_n(kept.weights.data() + row * shard.width(), shard.width(), shard.row(index));
  }
}

void BestWeights::restore(int64_t step) {
  // A device's copy of a shard lasts as long as the executors that use it.
  process_.dropExecutors();
  RoleState &state = process_.state();
  start_.keepAlive->during([&] {
    std::optional<Checkpoint> saved;
    if (!start_.outDir.empty())
      saved = Checkpoint::open(checkpointFolder(start_.outDir, step));
    for (const Shard *held : state.parameters.all()) {
      Shard &shard = state.parameters.at(held->parameter().name);
      if (!isTrainedHere(shard))
        continue;
      if (const ir::Slice slice = shard.slice(); shard.hashed() != nullptr)
        shard = Shard(shard.parameter(), static_cast<int>(slice.first),
                      static_cast<int>(slice.stride), jobOf(state.plan).train.seed);
      if (saved)
        saved->load(shard);
      else
        fillFromCopy(shard);
    }
  });
}

} // namespace shardc::runtime
