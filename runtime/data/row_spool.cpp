#include "runtime/data/row_spool.h"

#include "runtime/data/row_stream.h"

namespace shardc::runtime {

std::pair<RowSpool::Job *, bool> RowSpool::jobFor(const FileSet::Segment &segment) {
  const auto [entry, isNew] = jobs_.try_emplace(segment.rows.first);
  if (isNew)
    entry->second.segment = segment;
  return {&entry->second, isNew};
}

void RowSpool::prefetch(RowRange range) {
  const FileSet &files = setup_.files;
  const std::scoped_lock lock(mutex_);
  for (int64_t row = range.first; row < range.end();) {
    const FileSet::Segment segment = files.segmentOf(row);
    row = segment.rows.end();
    if (files.kindOf(segment.start.file) == DataFileKind::Text)
      continue;
    if (const auto [job, isNew] = jobFor(segment); isNew)
      queue_.push_back(job);
  }
}

std::unique_ptr<FileRows> RowSpool::openAt(const StreamPoint &start) {
  std::unique_ptr<FileRows> rows;
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find(idle_, start.file, [](const auto &entry) { return entry.first; });
    if (found != idle_.end()) {
      rows = std::move(found->second);
      idle_.erase(found);
    }
  }
  const Dataset &dataset = setup_.files.dataset();
  const uint32_t file = setup_.files[start.file];
  if (!rows)
    rows = openRows(dataset, file, setup_.options);
  if (isColumnar(dataset.kinds[file]))
    rows->seek(start.inFile);
  return rows;
}

void RowSpool::retire(Job &job) {
  constexpr size_t kMostIdle = 64;
  std::unique_ptr<FileRows> rows = std::move(job.rows);
  const int64_t file = job.segment.start.file;
  const bool isUseful =
      !job.error && setup_.files.dataset().pins[setup_.files[file]].index->points.size() > 1;
  job.isDone = true;
  if (isUseful)
    rows->seek({});
  const std::scoped_lock lock(mutex_);
  if (isUseful)
    idle_.emplace_front(file, std::move(rows));
  if (idle_.size() > kMostIdle)
    idle_.pop_back();
}

void RowSpool::store(int64_t first, RowBuffer &rows) {
  // Small data needs no disk. Memory is not used again, since it would only fragment.
  constexpr size_t kMostInMemory = size_t{32} << 20;
  Stored stored{.count = static_cast<int64_t>(rows.size())};
  const std::string_view bytes = rows.serialize();
  std::unique_lock lock(mutex_);
  if (bytesKeptInMemory_ + bytes.size() <= kMostInMemory) {
    bytesKeptInMemory_ += bytes.size();
    stored.bytes = bytes;
  } else {
    ScratchFile &scratch =
        scratch_ ? *scratch_
                 : scratch_.emplace(setup_.scratchFolder, "decoded rows for the shuffle",
                                    " or TMPDIR; `shuffle = false` needs none");
    lock.unlock();
    stored.extent = scratch.put(bytes);
    lock.lock();
  }
  stored_[first] = std::move(stored);
}

/// Gives whether the job has more to do.
bool RowSpool::decodeSome(Job &job) {
  constexpr int64_t kPieceRows = 512, kStepRows = 4096;
  if (!job.rows)
    job.rows = openAt(job.segment.start);
  const int64_t before = job.segment.start.rowsBefore, end = job.segment.rows.end();
  int64_t row = before + job.rows->row(), wanted = row;
  while (wanted < end && !setup_.isOwn[setup_.lanes.ownerOf(wanted).lane])
    wanted = setup_.lanes.ownerOf(wanted).endOfBlock;
  if (wanted >= end)
    return false;

  RowBuffer piece;
  for (const int64_t stop = std::min(row + kStepRows, end); row < stop;) {
    const Lanes::Owner owner = setup_.lanes.ownerOf(row);
    const int64_t count = std::min({owner.endOfBlock, end, row + kPieceRows}) - row;
    piece.clear();
    if (job.rows->read(setup_.isOwn[owner.lane] ? &piece : nullptr, count) != count)
      throw lostRows(setup_.files.dataset());
    if (piece.size() > 0)
      store(row, piece);
    row += count;
  }
  return row < end;
}

void RowSpool::step(Job &job) {
  try {
    if (job.isDone || decodeSome(job))
      return;
  } catch (...) {
    job.error = std::current_exception();
  }
  retire(job);
}

bool RowSpool::decodeAhead() {
  std::unique_lock lock(mutex_);
  for (auto entry = queue_.begin(); entry != queue_.end();) {
    Job &job = **entry;
    const std::unique_lock own(job.mutex, std::try_to_lock);
    if (own && !job.isDone) {
      lock.unlock();
      step(job);
      return true;
    }
    entry = own ? queue_.erase(entry) : std::next(entry);
  }
  return false;
}

std::optional<std::pair<int64_t, RowSpool::Stored>> RowSpool::takeStored(int64_t row) {
  const std::scoped_lock lock(mutex_);
  const auto next = stored_.upper_bound(row);
  if (next == stored_.begin())
    return std::nullopt;
  const auto found = std::prev(next);
  if (row >= found->first + found->second.count)
    return std::nullopt;
  std::pair<int64_t, Stored> entry = std::move(*found);
  stored_.erase(found);
  return entry;
}

int64_t RowSpool::read(RowRange range, Piece &piece, RowBuffer &into) {
  if (range.first < piece.first || range.first >= piece.first + std::ssize(piece.rows.rows())) {
    std::optional<std::pair<int64_t, Stored>> entry = takeStored(range.first);
    if (!entry)
      entry = decodeFor(range.first);
    const Stored &stored = entry->second;
    piece.first = entry->first;
    if (stored.bytes.empty())
      piece.rows.restore(stored.extent.size, [&](char *to) { scratch_->take(stored.extent, to); });
    else
      piece.rows.restore(stored.bytes.size(),
                         [&](char *to) { std::ranges::copy(stored.bytes, to); });
  }
  const std::span<const Row> rest = piece.rows.rows().subspan(range.first - piece.first);
  const int64_t count = std::min(range.count, std::ssize(rest));
  into.addRows(piece.rows, rest.first(count));
  return count;
}

// The whole job is done now, since an open decoder can take a hundred megabytes.
std::pair<int64_t, RowSpool::Stored> RowSpool::decodeFor(int64_t row) {
  std::unique_lock lock(mutex_);
  Job &job = *jobFor(setup_.files.segmentOf(row)).first;
  lock.unlock();
  const std::scoped_lock own(job.mutex);
  for (; !job.isDone; setup_.onProgress())
    step(job);
  if (auto entry = takeStored(row))
    return std::move(*entry);
  if (job.error)
    std::rethrow_exception(job.error);
  throw internalError("row {} of the data is read twice, or by a lane of another trainer", row);
}

} // namespace shardc::runtime
