#include "runtime/data/batcher.h"

#include "ir/support/text.h"

#include <cmath>

namespace shardc::runtime {

Batcher::Batcher(const Dataset &dataset, const Sampling &sampling, const RowOptions &options,
                 const std::string &scratchFolder, const std::function<void()> &onProgress)
    : dataset_(dataset), sampling_(sampling),
      files_(dataset, sampling.firstFile, sampling.fileStride),
      isInLanes_(shufflesInLanes(files_, sampling)),
      hasBegun_(sampling.from.rows > 0 || sampling.batchesDone > 0), onProgress_(onProgress),
      position_(sampling.from),
      skipped_(sampling.from.rows, dataset.skipsBadRows() ? sampling.from.badRows : 0) {
  if (sampling.batch < 1 || sampling.rank < 0 || sampling.rank >= sampling.trainers)
    throw internalError("no batch of {} has a local batch for trainer {} of {}", sampling.batch,
                        sampling.rank, sampling.trainers);
  position_.epoch = sampling.epoch;
  position_.epochRows = sampling.shuffleWindow > 0 && files_.isIndexed() ? files_.rows() : 0;
  if (dataset.skipsBadRows() || sampling.from.shuffle == ShuffleKind::SkipThenWindows)
    filter_.emplace(dataset);
  order_ = chooseOrder({.files = files_,
                        .sampling = sampling_,
                        .options = options,
                        .scratchFolder = scratchFolder,
                        .onProgress = onProgress});
}

RowRange Batcher::localPart(int64_t size, int rank) const {
  const auto startOf = isInLanes_ ? startOfAlignedPart : startOfPart;
  const int64_t first = startOf(size, rank, sampling_.trainers);
  return {.first = first, .count = startOf(size, rank + 1, sampling_.trainers) - first};
}

std::unique_ptr<RowOrder> Batcher::chooseOrder(const OrderSetup &setup) {
  const bool takesRun = !sampling_.keepsBatches && sampling_.trainers > 1 && files_.isIndexed();
  // Batches that an earlier run has filled up around bad rows do not follow the lanes.
  readsOnlyOwnRows_ = (isInLanes_ || takesRun) && !filter_ && position_.rows % sampling_.batch == 0;
  if (!readsOnlyOwnRows_)
    return makeOrder(setup);
  const int64_t fullBatches = files_.rows() / sampling_.batch;
  const RowRange full = localPart(sampling_.batch, sampling_.rank);
  const RowRange last = localPart(files_.rows() % sampling_.batch, sampling_.rank);
  if (!isInLanes_) {
    nextInRun_ = fullBatches * full.first + last.first;
    return makeRunOrder(setup,
                        {.first = *nextInRun_, .count = fullBatches * full.count + last.count});
  }
  return makeOrder(setup, std::array{fullBatches > 0 ? full : RowRange(),
                                     RowRange{.first = fullBatches * sampling_.batch + last.first,
                                              .count = last.count}});
}

static RowMark markOf(const RowBuffer &buffer, const Row &row, int64_t position) {
  return row.isUnended ? RowMark()
                       : RowMark{.position = position, .hash = hashText(buffer.textOf(row), 0)};
}

/// Only a few rows are hashed, so that tracking the position costs next to nothing. They include
/// the batch's last, and are spaced unevenly, so that they meet lanes of every band.
void Batcher::mark(const UnparsedBatch &batch, int64_t firstPosition, int64_t firstPlace) {
  const std::span<const Row> rows = batch.buffer.rows();
  const int64_t marks = std::ssize(position_.marks);
  for (int64_t mark = 0; mark < marks; ++mark) {
    const int64_t first = startOfAlignedPart(batch.globalRows, mark, marks);
    const int64_t count = startOfAlignedPart(batch.globalRows, mark + 1, marks) - first;
    const int64_t place = first + count - 1 - (marks - 1 - mark) * 7 % marks * count / marks;
    if (const int64_t row = place - firstPlace; row >= 0 && row < std::ssize(rows))
      position_.marks[mark] =
          markOf(batch.buffer, rows[row],
                 batch.positions.empty() ? firstPosition + place : batch.positions[row]);
  }
}

int64_t Batcher::readOwnRows(UnparsedBatch &batch) {
  const int64_t size = std::clamp<int64_t>(files_.rows() - position_.rows, 0, sampling_.batch);
  const RowRange part = localPart(size, sampling_.rank);
  const int64_t first = position_.rows + part.first;
  if (order_->read({.first = first, .count = part.count}, batch.buffer) != part.count)
    throw lostRows(dataset_);
  batch.own = batch.buffer.rows();
  batch.firstRow = part.first;
  batch.firstPosition = nextInRun_ ? std::exchange(*nextInRun_, *nextInRun_ + part.count) : first;
  batch.globalRows = size;
  mark(batch, position_.rows, part.first);
  position_.rows += size;
  return size;
}

bool Batcher::readGoodRows(int64_t count, UnparsedBatch &batch) {
  const int64_t first = position_.rows;
  const double before = order_->fractionAt(first);
  size_t kept = batch.buffer.size();
  const int64_t found = order_->read({.first = first, .count = count}, batch.buffer);
  position_.rows += found;
  if (!filter_ && !sampling_.tracksEveryRow && !sampling_.leavesHoles)
    return found == count;

  const double after = order_->fractionAt(position_.rows);
  const std::span<const Row> rows = batch.buffer.rows().subspan(kept);
  for (int64_t index = 0; index < found; ++index) {
    const Row row = rows[index];
    if (row.isSkipped)
      continue;
    if (const std::optional<Error> fault =
            filter_ ? filter_->faultOf(batch.buffer, row) : std::nullopt) {
      skipped_.addBad(row, *fault);
      const double done =
          std::lerp(before, after, static_cast<double>(index + 1) / static_cast<double>(found));
      // Only the end of the files makes the count exact.
      if (done < 1)
        skipped_.check(dataset_, done);
      continue;
    }
    skipped_.addGood();
    batch.buffer.rows()[kept++] = row;
    batch.positions.push_back(first + index);
  }
  batch.buffer.truncate(kept);
  if (found < count)
    skipped_.check(dataset_, 1);
  if (found > 0 && batch.buffer.size() == 0)
    onProgress_();
  return found == count;
}

int64_t Batcher::readFilledUp(UnparsedBatch &batch) {
  const int64_t first = position_.rows;
  while (std::ssize(batch.buffer.rows()) < sampling_.batch &&
         readGoodRows(sampling_.batch - std::ssize(batch.buffer.rows()), batch)) {
  }
  batch.globalRows = std::ssize(batch.buffer.rows());
  mark(batch, first);
  const RowRange part = localPart(batch.globalRows, sampling_.rank);
  batch.own = batch.buffer.rows().subspan(part.first, part.count);
  batch.firstRow = part.first;
  batch.firstPosition = first + part.first;
  return batch.globalRows;
}

int64_t Batcher::readWithHoles(UnparsedBatch &batch) {
  int64_t first = 0;
  for (bool hasMore = true; hasMore && batch.buffer.size() == 0;) {
    first = position_.rows / sampling_.batch * sampling_.batch;
    hasMore = readGoodRows(first + sampling_.batch - position_.rows, batch);
  }
  const int64_t size = position_.rows - first;
  const RowRange part = localPart(size, sampling_.rank);
  const auto rowsBefore = [&](int64_t place) {
    return std::ranges::lower_bound(batch.positions, first + place) - batch.positions.begin();
  };
  batch.firstRow = rowsBefore(part.first);
  batch.firstPosition = first + batch.firstRow;
  batch.own = batch.buffer.rows().subspan(batch.firstRow, rowsBefore(part.end()) - batch.firstRow);
  batch.globalRows = std::ssize(batch.buffer.rows());
  mark(batch, first);
  return batch.globalRows > 0 ? size : 0;
}

void Batcher::next(UnparsedBatch &batch) {
  int64_t size = 0;
  for (int64_t left = std::exchange(sampling_.batchesDone, 0); left >= 0; --left) {
    batch.buffer.clear();
    batch.positions.clear();
    position_.shortcut = order_->shortcut();
    if (readsOnlyOwnRows_)
      size = readOwnRows(batch);
    else
      size = sampling_.leavesHoles ? readWithHoles(batch) : readFilledUp(batch);
    if (left > 0)
      onProgress_();
  }
  const bool isDropped = sampling_.dropLast && size > 0 && size < sampling_.batch;
  if (isDropped && !hasBegun_)
    throw badInput(dataset_.spec.place,
                   "drop_last leaves nothing to train on: the data has {}, and a batch {}",
                   counted(size, "row"), sampling_.batch)
        .fix("lower train.batch, or remove train.drop_last");
  hasBegun_ = true;
  batch.endsEpoch = size == 0 || isDropped;
  if (batch.endsEpoch)
    batch.own = {};
  position_.badRows = skipped_.count();
  batch.position = position_;
  // No mark would show that a bad row after the last good one has been deleted.
  if (position_.epochRows == 0 && !batch.positions.empty()) {
    batch.position.rows = batch.positions.back() + 1;
    batch.position.badRows -= std::min(position_.rows - batch.position.rows, position_.badRows);
  }
  batch.fractionDone = size < sampling_.batch ? 1 : order_->fractionAt(position_.rows);
  batch.skipped = skipped_;
}

static Error rowsHaveMoved(const std::string &place, std::string_view cause) {
  return badInput(place,
                  "{} since the checkpoint was saved in mid-epoch, so the rest of the epoch would "
                  "repeat some rows and miss others",
                  cause)
      .fix("put the rows back, and correct a bad one where it is or set on_bad_row = \"skip\"; or "
           "start the data again with --init-from");
}

void checkUnmoved(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
                  const std::string &scratchFolder) {
  ReadPosition &position = sampling.from;
  position.shortcut = {};
  const FileSet files(dataset, sampling.firstFile, sampling.fileStride);
  const std::string &place = dataset.files.size() == 1 ? dataset.files.front() : dataset.spec.place;
  if (position.epochRows > 0 && position.epochRows != files.rows())
    throw rowsHaveMoved(place,
                        fmt::format("the training data has {} {}",
                                    files.rows() < position.epochRows ? "lost" : "gained",
                                    counted(std::abs(files.rows() - position.epochRows), "row")));

  std::ranges::sort(position.marks, {}, &RowMark::position);
  std::vector<RowRange> marked;
  std::vector<uint64_t> hashes;
  for (const RowMark &mark : position.marks)
    if (mark.position >= (marked.empty() ? 0 : marked.back().end())) {
      marked.push_back({.first = mark.position, .count = 1});
      hashes.push_back(mark.hash);
    }
  const std::unique_ptr<RowOrder> order = makeOrder({.files = files,
                                                     .sampling = sampling,
                                                     .options = {.statistics = &statistics},
                                                     .scratchFolder = scratchFolder},
                                                    marked);
  RowBuffer buffer;
  for (const auto [range, hash] : llvm::zip_equal(marked, hashes)) {
    if (order->read(range, buffer) == 0)
      throw rowsHaveMoved(place, "the training data has lost rows");
    if (const Row &row = buffer.rows().back(); hashText(buffer.textOf(row), 0) != hash)
      throw rowsHaveMoved(dataset.placeOf(row.file, row.line),
                          "rows up to this one have been removed, added or rewritten");
  }
}

int64_t countRows(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
                  const std::string &scratchFolder, const std::function<void()> &onProgress) {
  const FileSet files(dataset, sampling.firstFile, sampling.fileStride);
  const int64_t passed = sampling.from.rows + sampling.batchesDone * sampling.batch;
  if (files.isIndexed() && !dataset.skipsBadRows() &&
      sampling.from.shuffle != ShuffleKind::SkipThenWindows)
    return std::max<int64_t>(files.rows() - passed, 0);
  if (passed == 0)
    sampling.shuffleWindow = 0;
  Batcher batcher(dataset, sampling, {.statistics = &statistics}, scratchFolder, onProgress);
  int64_t rows = 0;
  for (UnparsedBatch batch; !batch.endsEpoch; rows += batch.globalRows, onProgress())
    batcher.next(batch);
  return rows;
}

} // namespace shardc::runtime
