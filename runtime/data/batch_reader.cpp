#include "runtime/data/batch_reader.h"

#include "runtime/data/batch_ring.h"

#include <cmath>

namespace shardc::runtime {

struct BatchReader::State {
  State(const Dataset &dataset, Statistics given, const Sampling &sampling, InputOptions options)
      : dataset(dataset), statistics(std::move(given)), rank(sampling.rank),
        noRows(dataset, statistics), ring(dataset, statistics, sampling, std::move(options)),
        position(sampling.from) {}

  const Dataset &dataset;
  Statistics statistics;
  int rank;
  RowParser noRows;
  Batch nothing;
  BatchRing ring;

  /// Null before the first batch.
  const UnparsedBatch *current = nullptr;
  ReadPosition position;
  double fractionDone = 0;
  SkippedRows skipped;
  bool hasEnded = false;
};

BatchReader::BatchReader(const Dataset &dataset, const Statistics &statistics,
                         const Sampling &sampling, InputOptions options)
    : state_(std::make_unique<State>(dataset, statistics, sampling, std::move(options))) {}

BatchReader::~BatchReader() {
  // The other ranks have seen the same rows.
  if (state_->rank == 0)
    state_->skipped.report(state_->dataset);
}

const Batch *BatchReader::next() {
  State &state = *state_;
  // The ring has nothing after an error either.
  if (std::exchange(state.hasEnded, true))
    return nullptr;
  // An error makes the warning of skipped rows needless.
  state.skipped = {};
  const BatchRing::Slot &slot = state.ring.pop();
  state.hasEnded = slot.rows.endsEpoch;
  state.current = &slot.rows;
  state.position = slot.rows.position;
  state.fractionDone = slot.rows.fractionDone;
  state.skipped = slot.rows.skipped;
  return state.hasEnded ? nullptr : &slot.batch;
}

const Batch &BatchReader::nothing() {
  state_->nothing.inputs = state_->noRows.parse({}, {});
  return state_->nothing;
}

BatchReader::Outlook BatchReader::lookAhead(int64_t most) {
  Outlook outlook;
  for (size_t index = 0; outlook.rows < most && !state_->hasEnded; ++index) {
    const UnparsedBatch &batch = state_->ring.peek(index);
    if (batch.fractionDone > 0)
      outlook.epochRows =
          std::llround(static_cast<double>(batch.position.rows) / batch.fractionDone);
    if (batch.endsEpoch)
      break;
    outlook.rows = std::min(outlook.rows + batch.globalRows, most);
  }
  return outlook;
}

const ReadPosition &BatchReader::position() const { return state_->position; }

std::string BatchReader::placeOf(int64_t row) const {
  const Row &origin = state_->current->own[row];
  return state_->dataset.placeOf(origin.file, origin.line);
}

void BatchReader::markFiles(FileMarks &marks) const {
  runtime::markFiles(state_->dataset, state_->current->buffer, state_->current->own, marks);
}

double BatchReader::fractionDone() const { return state_->fractionDone; }

} // namespace shardc::runtime
