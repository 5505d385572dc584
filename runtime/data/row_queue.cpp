#include "runtime/data/row_queue.h"

#include "runtime/data/shuffle.h"

#include <cmath>

namespace shardc::runtime {

RowQueue::Window &RowQueue::readWindow() {
  if (spent_.empty())
    spent_.emplace_back();
  Window &window = spent_.front();
  const bool shuffled = sampling_.shuffleWindow > 0;
  stream_.fillWindow(window.buffer, shuffled ? sampling_.shuffleWindow : sampling_.batch);
  if (shuffled)
    shuffle(window.buffer.rows(), sampling_.seed, sampling_.epoch, windowsRead_++,
            sampling_.firstFile);
  window.taken = window.furthest = 0;
  window.start = fractionRead_;
  window.end = fractionRead_ = std::max(fractionRead_, stream_.fractionDone());
  window.firstPosition = positionsRead_;
  window.size = static_cast<int64_t>(window.buffer.size());
  positionsRead_ += window.size;
  return window;
}

static RowMark markRow(const RowBuffer &buffer, const Row &row, int64_t index) {
  return row.isUnended ? RowMark()
                       : RowMark{.position = index, .hash = hashText(buffer.textOf(row), 0)};
}

void RowQueue::queueGoodRows(Window &window) {
  const std::span<const Row> rows = window.buffer.rows();
  window.goodPositions.clear();
  window.guard = {};
  window.lacksGuard = false;
  if (std::ranges::any_of(rows, [](const Row &row) { return row.isSkipped; })) {
    for (int64_t row = 0; row < window.size; ++row)
      if (!rows[row].isSkipped)
        window.goodPositions.push_back(window.firstPosition + row);
    if (sampling_.shuffleWindow > 0) {
      const auto last = std::ranges::max_element(rows, {}, &Row::offset);
      window.lacksGuard = last->isSkipped;
      if (!window.lacksGuard)
        window.guard = markRow(window.buffer, *last, window.firstPosition + (last - rows.begin()));
    }
    window.buffer.removeSkipped();
  }
  rowsRead_ += window.buffer.size();
  rowsWaiting_ += window.buffer.size();
  if (window.buffer.size() > 0)
    windows_.splice(windows_.end(), spent_, spent_.begin());
}

void RowQueue::borrowGuard(Window &window) {
  window.lacksGuard = false;
  lookAhead(window.buffer.size() - window.taken + 1);
  if (const auto next = std::next(windows_.begin()); next != windows_.end())
    window.guard = markRow(next->buffer, next->buffer.rows().front(), next->positionOf(0));
}

void RowQueue::dropSpentWindows() {
  while (!windows_.empty() && windows_.front().taken == windows_.front().buffer.size())
    spent_.splice(spent_.end(), windows_, windows_.begin());
}

size_t RowQueue::lookAhead(size_t most) {
  dropSpentWindows();
  while (rowsWaiting_ < most && !stream_.hasEnded())
    queueGoodRows(readWindow());
  return std::min(rowsWaiting_, most);
}

/// Takes at least one row. Only a few rows are hashed, so that tracking the position costs next to
/// nothing.
void RowQueue::advance(Window &window, size_t count) {
  const std::span<const Row> rows = window.buffer.rows();
  const size_t first = window.taken, end = first + count;
  const auto markOf = [&](size_t row) {
    return markRow(window.buffer, rows[row], window.positionOf(row));
  };
  size_t furthest = end;
  for (size_t row = first; row < end; ++row)
    if (rows[row].offset >= window.furthest && !rows[row].isUnended) {
      window.furthest = rows[row].offset;
      furthest = row;
    }
  if (furthest < end) {
    position_.marks.front() = markOf(furthest);
    position_.windowRows = sampling_.shuffleWindow > 0 ? window.size : 0;
  }
  position_.marks[1] = window.guard;
  const std::span<RowMark> latest = std::span(position_.marks).subspan(2);
  for (size_t row = end - std::min(count, latest.size()); row < end; ++row)
    latest[window.positionOf(row) % latest.size()] = markOf(row);

  position_.rows = window.positionOf(end - 1) + 1;
  window.taken = end;
  rowsWaiting_ -= count;
}

static Error rowsHaveMoved(const std::string &place, std::string_view cause) {
  return badInput(place,
                  "{} since the checkpoint was saved in mid-epoch, so the rest of the epoch would "
                  "repeat some rows and miss others",
                  cause)
      .fix("put the rows back, and correct a bad one where it is or set on_bad_row = \"skip\"; or "
           "start the data again with --init-from");
}

void RowQueue::checkUnmoved(Window &window, const ReadPosition &position) const {
  const std::span<const Row> rows = window.buffer.rows();
  const auto holds = [&](int64_t index) {
    return index >= window.firstPosition && index < window.firstPosition + window.size;
  };
  if (position.windowRows > 0 && holds(position.marks.front().position) &&
      position.windowRows != window.size) {
    const Row &last = *std::ranges::max_element(rows, {}, &Row::offset);
    throw rowsHaveMoved(dataset_.placeOf(last.file, last.line),
                        "rows up to this one have been removed or added");
  }
  for (const RowMark &mark : position.marks) {
    if (!holds(mark.position))
      continue;
    const Row &row = rows[mark.position - window.firstPosition];
    if (hashText(window.buffer.textOf(row), 0) != mark.hash)
      throw rowsHaveMoved(dataset_.placeOf(row.file, row.line),
                          "rows up to this one have been removed, added or rewritten");
  }
}

void RowQueue::seek(const ReadPosition &position, llvm::function_ref<void()> onProgress) {
  const int64_t lastMark = std::ranges::max(position.marks, {}, &RowMark::position).position;
  while (positionsRead_ < std::max(position.rows, lastMark + 1) && !stream_.hasEnded()) {
    dropSpentWindows();
    Window &window = readWindow();
    checkUnmoved(window, position);
    queueGoodRows(window);
    size_t passed = 0;
    while (passed < window.buffer.size() && window.positionOf(passed) < position.rows)
      ++passed;
    if (passed > 0)
      advance(window, passed);
    onProgress();
  }
  if (positionsRead_ <= lastMark)
    throw rowsHaveMoved(dataset_.files.size() == 1 ? dataset_.files.front() : dataset_.spec.place,
                        "the training data has lost rows");
}

RowQueue::Rows RowQueue::takeRun(size_t count) {
  if (count == 0 || lookAhead(1) == 0)
    return {.buffer = &straddling_};
  Window &window = windows_.front();
  if (window.lacksGuard)
    borrowGuard(window);
  count = std::min(count, window.buffer.size() - window.taken);
  const std::span<const Row> rows = window.buffer.rows().subspan(window.taken, count);
  if (sampling_.tracksEveryRow || sampling_.leavesHoles)
    for (size_t row = 0; row < count; ++row)
      positionsTaken_.push_back(window.positionOf(window.taken + row));
  advance(window, count);
  return {.buffer = &window.buffer, .rows = rows};
}

RowQueue::Rows RowQueue::take(size_t count) {
  positionsTaken_.clear();
  Rows run = takeRun(count);
  if (run.rows.size() == count)
    return run;
  straddling_.clear();
  for (; !run.rows.empty(); run = takeRun(count - straddling_.size()))
    for (const Row &row : run.rows)
      straddling_.add(run.buffer->textOf(row), row.file, row.line);
  return {.buffer = &straddling_, .rows = straddling_.rows()};
}

RowQueue::Rows RowQueue::takeBefore(int64_t end) {
  dropSpentWindows();
  while (positionsRead_ < end && !stream_.hasEnded())
    queueGoodRows(readWindow());
  size_t good = 0;
  for (const Window &window : windows_)
    for (size_t row = window.taken; row < window.buffer.size() && window.positionOf(row) < end;
         ++row)
      ++good;
  return take(good);
}

double RowQueue::fractionDone() const {
  if (rowsWaiting_ == 0)
    return fractionRead_;
  const Window &window = windows_.front();
  return std::lerp(window.start, window.end,
                   static_cast<double>(window.taken) / static_cast<double>(window.buffer.size()));
}

int64_t RowQueue::expectedRows() const {
  return fractionRead_ > 0 ? std::llround(static_cast<double>(rowsRead_) / fractionRead_) : 0;
}

} // namespace shardc::runtime
