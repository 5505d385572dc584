#include "runtime/data/batch_reader.h"

#include "ir/support/text.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/row_stream.h"
#include "runtime/data/shuffle.h"

namespace shardc::runtime {

/// Rows wait as text until their whole global batch is known, because a trainer's share depends on
/// the batch's size, and the last one is short.
struct BatchReader::State {
  State(const Dataset &dataset, const Statistics &statistics, Sampling sampling)
      : dataset(dataset), sampling(sampling), stream(dataset), parser(dataset, statistics) {}

  struct Rows {
    const RowBuffer *buffer = nullptr;
    std::span<const Row> rows;
  };

  /// Up to `count` rows of the window, or of the next one if this one is used up.
  std::span<const Row> take(size_t count) {
    if (taken == window.size()) {
      const bool shuffled = sampling.shuffleWindow > 0;
      stream.fill(window, shuffled ? sampling.shuffleWindow : sampling.batch);
      if (shuffled)
        shuffle(window.rows(), sampling.seed, sampling.epoch, windows++);
      taken = 0;
      windowStart = windowEnd;
      windowEnd = std::max(windowStart, stream.fractionDone());
    }
    const auto rows = window.rows().subspan(taken, std::min(count, window.size() - taken));
    taken += rows.size();
    return rows;
  }

  Rows nextGlobalBatch() {
    const size_t size = sampling.batch;
    std::span<const Row> rows = take(size);
    if (rows.size() == size)
      return {.buffer = &window, .rows = rows};
    straddling.clear();
    while (!rows.empty()) {
      for (const Row &row : rows)
        straddling.add(window.textOf(row), row.file, row.line);
      rows = take(size - straddling.size());
    }
    return {.buffer = &straddling, .rows = straddling.rows()};
  }

  const Dataset &dataset;
  Sampling sampling;
  RowStream stream;
  RowParser parser;

  RowBuffer window;
  size_t taken = 0;
  uint64_t windows = 0;
  double windowStart = 0, windowEnd = 0; ///< As fractions of the epoch.
  /// A copy of a batch that runs over the end of a window.
  RowBuffer straddling;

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

BatchReader::~BatchReader() = default;

const Batch *BatchReader::next() {
  State &state = *state_;
  const Sampling &sampling = state.sampling;
  const auto [buffer, rows] = state.nextGlobalBatch();
  const auto globalRows = static_cast<int64_t>(rows.size());
  if (globalRows == 0)
    return nullptr;
  if (sampling.dropLast && globalRows < sampling.batch) {
    if (state.batch.globalRows == 0)
      throw badInput(state.dataset.spec.place,
                     "drop_last leaves nothing to train on: the data has {}, and a batch {}",
                     counted(globalRows, "row"), sampling.batch)
          .fix("lower train.batch, or remove train.drop_last");
    return nullptr;
  }
  state.share = shareOf(rows, sampling.rank, sampling.trainers);
  state.batch.rows = static_cast<int64_t>(state.share.size());
  state.batch.globalRows = globalRows;
  state.batch.firstRow = state.share.data() - rows.data();
  state.batch.inputs = state.parser.parse(*buffer, state.share);
  return &state.batch;
}

std::string BatchReader::placeOf(int64_t row) const {
  const Row &origin = state_->share[row];
  return state_->dataset.placeOf(origin.file, origin.line);
}

double BatchReader::fractionDone() const {
  const State &state = *state_;
  if (state.window.size() == 0)
    return state.windowEnd;
  return std::lerp(state.windowStart, state.windowEnd,
                   static_cast<double>(state.taken) / static_cast<double>(state.window.size()));
}

} // namespace shardc::runtime
