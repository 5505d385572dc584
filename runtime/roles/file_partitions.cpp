#include "runtime/roles/file_partitions.h"

#include "runtime/data/row_stream.h"
#include "runtime/kernels/comm/message.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"

namespace shardc::runtime {

static constexpr const char *kRowCountsEdge = "sampler.rows";
static constexpr int64_t kStepsInRound = 8;

int64_t localBatchSize(int64_t batch, int rank, int trainers) {
  // With an empty local batch, a trainer would never get through its files.
  return std::max<int64_t>(batch / trainers + (rank < batch % trainers ? 1 : 0), 1);
}

FilePartitions::FilePartitions(RoleState &state, const Dataset &dataset, BatchReader &reader,
                               int64_t batchesDone, CountRows countRows)
    : state_(state), dataset_(dataset), reader_(reader), rank_(state.self.index),
      trainers_(state.plan.cluster.trainers), firstStep_(batchesDone), step_(batchesDone),
      rowsTaken_(batchesDone * batchSizeOf(rank_)), counts_(trainers_) {
  if (state.plan.cluster.isAsynchronous()) {
    countWholeFiles(countRows);
    return;
  }
  announce(0);
  relay(0);
  if (rank_ != 0)
    announce(1);
}

int64_t FilePartitions::batchSizeOf(int rank) const {
  return localBatchSize(jobOf(state_.plan).train.batch, rank, trainers_);
}

int64_t FilePartitions::rowsInStep(int rank) const {
  const int64_t full = batchSizeOf(rank);
  const int64_t rows = std::clamp<int64_t>(counts_[rank].found - step_ * full, 0, full);
  return rows < full && jobOf(state_.plan).train.dropLast ? 0 : rows;
}

/// Whether another count follows the one for that round.
bool FilePartitions::hasMoreAfter(int64_t round, int rank, const Count &count) const {
  return round < 0 || count.found >= (firstStep_ + (round + 1) * kStepsInRound) * batchSizeOf(rank);
}

bool FilePartitions::anyHasMoreAfter(int64_t round) const {
  for (int rank = 0; rank < trainers_; ++rank)
    if (hasMoreAfter(round, rank, counts_[rank]))
      return true;
  return false;
}

void FilePartitions::countWholeFiles(CountRows countRows) {
  std::vector<int64_t> &totals = state_.rowsOfTrainers;
  if (!totals.empty()) {
    for (int rank = 0; rank < trainers_; ++rank)
      counts_[rank] = {.found = totals[rank], .expected = totals[rank]};
    return;
  }
  own_.expected = countRows(/*fromStart=*/true);
  own_.found = rowsTaken_ + (step_ == 0 ? own_.expected : countRows(/*fromStart=*/false));
  if (rank_ == 0) {
    gatherAndBroadcast([](int) { return true; });
  } else {
    sendValues(state_.channel, kChief, kRowCountsEdge, llvm::ArrayRef(own_));
    receiveCounts();
  }
  for (const Count &count : counts_)
    totals.push_back(count.expected);
}

// Each message leaves a whole round before it is needed.
void FilePartitions::startRound(int64_t round) {
  if (rank_ == 0) {
    announce(round + 1);
    relay(round + 1);
  } else if (anyHasMoreAfter(round - 1)) {
    receiveCounts();
    announce(round + 2);
  }
}

void FilePartitions::announce(int64_t round) {
  if (!hasMoreAfter(round - 1, rank_, own_))
    return;
  const int64_t asked = (firstStep_ + (round + 1) * kStepsInRound) * batchSizeOf(rank_);
  const BatchReader::Outlook outlook = reader_.lookAhead(asked - rowsTaken_);
  own_.found = rowsTaken_ + outlook.rows;
  own_.expected = std::max(outlook.epochRows, own_.found);
  if (rank_ != 0)
    sendValues(state_.channel, kChief, kRowCountsEdge, llvm::ArrayRef(own_));
}

void FilePartitions::relay(int64_t round) {
  if (rank_ == 0 && anyHasMoreAfter(round - 1))
    gatherAndBroadcast([&](int rank) { return hasMoreAfter(round - 1, rank, counts_[rank]); });
}

void FilePartitions::gatherAndBroadcast(llvm::function_ref<bool(int rank)> sends) {
  counts_.front() = own_;
  for (int rank = 1; rank < trainers_; ++rank)
    if (sends(rank))
      counts_[rank] =
          MessageReader(state_.channel, Peer::trainer(rank), kRowCountsEdge).take<Count>(1).front();
  for (int rank = 1; rank < trainers_; ++rank)
    sendValues<Count>(state_.channel, Peer::trainer(rank), kRowCountsEdge, counts_);
}

void FilePartitions::receiveCounts() {
  MessageReader message(state_.channel, kChief, kRowCountsEdge);
  std::ranges::copy(message.take<Count>(trainers_), counts_.begin());
}

const Batch *FilePartitions::next() {
  const int64_t steps = step_ - firstStep_;
  if (!state_.plan.cluster.isAsynchronous() && steps % kStepsInRound == 0)
    startRound(steps / kStepsInRound);

  int64_t globalRows = 0, firstRow = 0;
  for (int rank = 0; rank < trainers_; ++rank) {
    if (rank == rank_)
      firstRow = globalRows;
    globalRows += rowsInStep(rank);
  }
  if (globalRows == 0 && step_ == 0)
    throw badInput(dataset_.spec.place,
                   "drop_last leaves nothing to train on: no trainer's files fill its part of a "
                   "global batch of {}",
                   jobOf(state_.plan).train.batch)
        .fix("lower train.batch, or remove train.drop_last");
  if (globalRows == 0)
    return nullptr;
  const Batch *const own = rowsInStep(rank_) > 0 ? reader_.next() : &reader_.nothing();
  if (own == nullptr || own->rows != rowsInStep(rank_))
    throw lostRows(dataset_);
  batch_ = *own;
  batch_.globalRows = globalRows;
  batch_.firstRow = firstRow;
  rowsTaken_ += batch_.rows;
  ++step_;
  return &batch_;
}

double FilePartitions::fractionDone() const {
  int64_t steps = std::max<int64_t>(step_, 1);
  for (int rank = 0; rank < trainers_; ++rank)
    steps = std::max(steps, (counts_[rank].expected + batchSizeOf(rank) - 1) / batchSizeOf(rank));
  return static_cast<double>(step_) / static_cast<double>(steps);
}

} // namespace shardc::runtime
