#include "runtime/data/batch_reader.h"

#include "ir/support/text.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/row_queue.h"

namespace shardc::runtime {

/// Rows wait as text until their whole global batch is known, because a trainer's local batch
/// depends on the global batch's size, and the last one is short.
struct BatchReader::State {
  State(const Dataset &dataset, const Statistics &statistics, Sampling sampling)
      : dataset(dataset), sampling(sampling), queue(dataset, sampling),
        parser(dataset, statistics) {}

  const Batch &parse(const RowQueue::Rows &all, std::span<const Row> own) {
    localRows = own;
    batch.rows = std::ssize(own);
    batch.globalRows = std::ssize(all.rows);
    batch.firstRow = own.data() - all.rows.data();
    if (sampling.tracksEveryRow)
      batch.positions = queue.positionsTaken().subspan(batch.firstRow, own.size());
    batch.inputs = parser.parse(*all.buffer, own);
    return batch;
  }

  /// With `leavesHoles`, `size` counts the skipped rows too, and `first` is the batch's position in
  /// the epoch.
  struct GlobalBatch {
    RowQueue::Rows rows;
    int64_t first = 0, size = 0;
  };

  GlobalBatch takeGlobalBatch() {
    if (!sampling.leavesHoles) {
      const RowQueue::Rows all = queue.take(sampling.batch);
      return {.rows = all, .size = std::ssize(all.rows)};
    }
    for (int64_t first = queue.position().rows / sampling.batch * sampling.batch;;
         first += sampling.batch) {
      const RowQueue::Rows all = queue.takeBefore(first + sampling.batch);
      const int64_t size = std::clamp<int64_t>(queue.positionsRead() - first, 0, sampling.batch);
      if (size == 0 || !all.rows.empty())
        return {.rows = all, .first = first, .size = size};
    }
  }

  const Dataset &dataset;
  Sampling sampling;
  RowQueue queue;
  RowParser parser;

  bool hasBegun = false;
  std::span<const Row> localRows;
  Batch batch;
};

static int64_t startOfLocalBatch(int64_t rows, int64_t rank, int64_t trainers) {
  return rank * (rows / trainers) + std::min(rank, rows % trainers);
}

BatchReader::BatchReader(const Dataset &dataset, const Statistics &statistics, Sampling sampling)
    : state_(std::make_unique<State>(dataset, statistics, sampling)) {
  if (sampling.batch < 1 || sampling.rank < 0 || sampling.rank >= sampling.trainers)
    throw internalError("no batch of {} has a local batch for trainer {} of {}", sampling.batch,
                        sampling.rank, sampling.trainers);
}

BatchReader::~BatchReader() {
  // The other ranks have seen the same rows.
  if (state_->sampling.rank == 0)
    state_->queue.stream().report();
}

const Batch *BatchReader::next() {
  State &state = *state_;
  const Sampling &sampling = state.sampling;
  const State::GlobalBatch global = state.takeGlobalBatch();
  if (global.size == 0)
    return nullptr;
  if (sampling.dropLast && global.size < sampling.batch) {
    if (!state.hasBegun)
      throw badInput(state.dataset.spec.place,
                     "drop_last leaves nothing to train on: the data has {}, and a batch {}",
                     counted(global.size, "row"), sampling.batch)
          .fix("lower train.batch, or remove train.drop_last");
    return nullptr;
  }
  state.hasBegun = true;
  const auto rowsBefore = [&](int rank) -> int64_t {
    const int64_t start = startOfLocalBatch(global.size, rank, sampling.trainers);
    const std::span<const int64_t> positions = state.queue.positionsTaken();
    return sampling.leavesHoles
               ? std::ranges::lower_bound(positions, global.first + start) - positions.begin()
               : start;
  };
  const int64_t begin = rowsBefore(sampling.rank);
  return &state.parse(global.rows,
                      global.rows.rows.subspan(begin, rowsBefore(sampling.rank + 1) - begin));
}

void BatchReader::seek(const ReadPosition &position, llvm::function_ref<void()> onProgress) {
  state_->queue.seek(position, onProgress);
  state_->hasBegun = true;
}

void BatchReader::skip() {
  state_->queue.take(state_->sampling.batch);
  state_->hasBegun = true;
}

int64_t BatchReader::rowsTaken() const { return state_->queue.rowsTaken(); }

const ReadPosition &BatchReader::position() const { return state_->queue.position(); }

int64_t BatchReader::rowsRead() const { return state_->queue.positionsRead(); }

const Batch &BatchReader::take(int64_t rows) {
  const RowQueue::Rows all = state_->queue.take(rows);
  if (std::ssize(all.rows) != rows)
    throw failure(state_->dataset.spec.place, "the data files have lost rows while being read")
        .fix("leave them unchanged until the run ends");
  return state_->parse(all, all.rows);
}

int64_t BatchReader::lookAhead(int64_t most) {
  return static_cast<int64_t>(state_->queue.lookAhead(most));
}

int64_t BatchReader::expectedRows() const { return state_->queue.expectedRows(); }

std::string BatchReader::placeOf(int64_t row) const {
  const Row &origin = state_->localRows[row];
  return state_->dataset.placeOf(origin.file, origin.line);
}

double BatchReader::fractionDone() const { return state_->queue.fractionDone(); }

} // namespace shardc::runtime
