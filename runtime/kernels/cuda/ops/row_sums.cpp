#include "runtime/kernels/cuda/ops/row_sums.h"

#include <llvm/ADT/STLExtras.h>

#include <functional>

namespace shardc::runtime::cuda {

static constexpr int64_t kFloatsOfAVector = 4;

static bool startsAVector(const float *address) {
  return reinterpret_cast<uintptr_t>(address) % (kFloatsOfAVector * sizeof(float)) == 0;
}

PendingSums PendingSums::ofRuns(Queue &queue, const Runs &runs, const KeyList *lists,
                                llvm::ArrayRef<const float *> gradients, int64_t width) {
  const bool inFours = width % kFloatsOfAVector == 0 && llvm::all_of(gradients, startsAVector);
  return {.table = {.runs = runs,
                    .lists = lists,
                    .gradients = queue.stageCopy(gradients),
                    .listCount = std::ssize(gradients),
                    .width = width,
                    .inFours = inFours ? 1 : 0}};
}

PendingSums PendingSums::ofStored(Queue &queue, const float *gradient, int64_t count,
                                  int64_t width) {
  const RunRange all{.begin = 0, .end = static_cast<uint32_t>(count)};
  const Runs runs{.range = queue.stageCopy<RunRange>(all)};
  PendingSums sums = ofRuns(queue, runs, queue.stageCopy<KeyList>(KeyList{}), gradient, width);
  sums.mostRuns = queue.steadySize(count);
  return sums;
}

void PendingSums::reservePieces(Queue &queue, Scratch &scratch, int64_t mostTerms) {
  table.pieces = scratch.get(queue.memory(), 2 * (mostTerms / kTermsOfAPiece + 1) * table.width);
}

PendingSums PendingSums::into(float *out, int64_t stride, const int64_t *rows) const {
  PendingSums sums = *this;
  sums.table.out = out;
  sums.table.stride = stride;
  sums.table.rows = rows;
  if (!startsAVector(out) || stride % kFloatsOfAVector != 0)
    sums.table.inFours = 0;
  return sums;
}

SumsOfTables prepareSums(Queue &queue, llvm::ArrayRef<PendingSums> tables) {
  SumsOfTables all{.count = std::ssize(tables)};
  all.tables = queue.stage<RowSums>(all.count, [&](RowSums *staged) {
    llvm::transform(tables, staged, std::mem_fn(&PendingSums::table));
  });
  for (const auto &[table, mostRuns] : tables)
    all.threads =
        std::max(all.threads, mostRuns * table.width / (table.inFours != 0 ? kFloatsOfAVector : 1));
  if (llvm::any_of(tables,
                   [](const PendingSums &sums) { return sums.table.runs.starts != nullptr; }))
    queue.add(SumPieces{all});
  return all;
}

} // namespace shardc::runtime::cuda
