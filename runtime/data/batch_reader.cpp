#include "runtime/data/batch_reader.h"

#include "ir/support/text.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/row_queue.h"

namespace shardc::runtime {

/// Rows wait as text until their whole global batch is known, because a trainer's share depends on
/// the batch's size, and the last one is short.
struct BatchReader::State {
  State(const Dataset &dataset, const Statistics &statistics, Sampling sampling)
      : dataset(dataset), sampling(sampling), queue(dataset, sampling),
        parser(dataset, statistics) {}

  const Batch &parse(const RowQueue::Rows &all, std::span<const Row> own) {
    share = own;
    batch.rows = std::ssize(own);
    batch.globalRows = std::ssize(all.rows);
    batch.firstRow = own.data() - all.rows.data();
    batch.inputs = parser.parse(*all.buffer, own);
    return batch;
  }

  const Dataset &dataset;
  Sampling sampling;
  RowQueue queue;
  RowParser parser;

  bool hasBegun = false;
  std::span<const Row> share;
  Batch batch;
};

static std::span<const Row> shareOf(std::span<const Row> rows, size_t rank, size_t trainers) {
  const size_t each = rows.size() / trainers, extra = rows.size() % trainers;
  return rows.subspan(rank * each + std::min(rank, extra), each + (rank < extra ? 1 : 0));
}

BatchReader::BatchReader(const Dataset &dataset, const Statistics &statistics, Sampling sampling)
    : state_(std::make_unique<State>(dataset, statistics, sampling)) {
  if (sampling.batch < 1 || sampling.rank < 0 || sampling.rank >= sampling.trainers)
    throw internalError("no batch of {} can be dealt to trainer {} of {}", sampling.batch,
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
  const RowQueue::Rows all = state.queue.take(sampling.batch);
  const int64_t globalRows = std::ssize(all.rows);
  if (globalRows == 0)
    return nullptr;
  if (sampling.dropLast && globalRows < sampling.batch) {
    if (!state.hasBegun)
      throw badInput(state.dataset.spec.place,
                     "drop_last leaves nothing to train on: the data has {}, and a batch {}",
                     counted(globalRows, "row"), sampling.batch)
          .fix("lower train.batch, or remove train.drop_last");
    return nullptr;
  }
  state.hasBegun = true;
  return &state.parse(all, shareOf(all.rows, sampling.rank, sampling.trainers));
}

void BatchReader::skip() {
  state_->queue.take(state_->sampling.batch);
  state_->hasBegun = true;
}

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
  const Row &origin = state_->share[row];
  return state_->dataset.placeOf(origin.file, origin.line);
}

double BatchReader::fractionDone() const { return state_->queue.fractionDone(); }

} // namespace shardc::runtime
