#include "runtime/data/row_queue.h"

#include "runtime/data/shuffle.h"

#include <cmath>

namespace shardc::runtime {

void RowQueue::readWindow() {
  if (spent_.empty())
    spent_.emplace_back();
  windows_.splice(windows_.end(), spent_, spent_.begin());
  Window &window = windows_.back();
  const bool shuffled = sampling_.shuffleWindow > 0;
  stream_.fill(window.buffer, shuffled ? sampling_.shuffleWindow : sampling_.batch);
  if (shuffled)
    shuffle(window.buffer.rows(), sampling_.seed, sampling_.epoch, windowsRead_++,
            sampling_.firstFile);
  window.taken = 0;
  window.start = fractionRead_;
  window.end = fractionRead_ = std::max(fractionRead_, stream_.fractionDone());
  rowsRead_ += window.buffer.size();
  rowsWaiting_ += window.buffer.size();
}

void RowQueue::dropSpentWindows() {
  while (!windows_.empty() && windows_.front().taken == windows_.front().buffer.size())
    spent_.splice(spent_.end(), windows_, windows_.begin());
}

size_t RowQueue::lookAhead(size_t most) {
  dropSpentWindows();
  while (rowsWaiting_ < most && !stream_.hasEnded())
    readWindow();
  return std::min(rowsWaiting_, most);
}

RowQueue::Rows RowQueue::takeRun(size_t count) {
  if (count == 0 || lookAhead(1) == 0)
    return {.buffer = &straddling_};
  Window &window = windows_.front();
  count = std::min(count, window.buffer.size() - window.taken);
  const std::span<const Row> rows = window.buffer.rows().subspan(window.taken, count);
  window.taken += count;
  rowsWaiting_ -= count;
  return {.buffer = &window.buffer, .rows = rows};
}

RowQueue::Rows RowQueue::take(size_t count) {
  Rows run = takeRun(count);
  if (run.rows.size() == count)
    return run;
  straddling_.clear();
  for (; !run.rows.empty(); run = takeRun(count - straddling_.size()))
    for (const Row &row : run.rows)
      straddling_.add(run.buffer->textOf(row), row.file, row.line);
  return {.buffer = &straddling_, .rows = straddling_.rows()};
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
