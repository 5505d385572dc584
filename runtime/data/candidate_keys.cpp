#include "runtime/data/candidate_keys.h"

#include "ir/support/text.h"
#include "runtime/data/fitting.h"
#include "runtime/data/kept_reader.h"

namespace shardc::runtime {

static const Feed &keyFeedOf(const Dataset &dataset) {
  return *std::ranges::find(dataset.feeds, kKeyFeed, &Feed::name);
}

void forEachKey(const Dataset &dataset, const Batch &batch,
                llvm::function_ref<void(int64_t, uint64_t)> visit) {
  const size_t array = *dataset.arrayOf(kKeyFeed);
  const auto *keys = static_cast<const uint64_t *>(batch.inputs[array]);
  const auto *const lengths =
      keyFeedOf(dataset).isRagged ? static_cast<const int64_t *>(batch.inputs[array + 1]) : nullptr;
  for (int64_t row = 0; row < batch.rows; ++row)
    for (int64_t left = lengths != nullptr ? lengths[row] : 1; left > 0; --left)
      visit(row, *keys++);
}

void forEachBatch(const Dataset &dataset, const Statistics &statistics, const InputOptions &input,
                  llvm::function_ref<void(const BatchReader &, const Batch &)> visit) {
  constexpr int64_t kRowsAtOnce = 4096;
  BatchReader reader(dataset, statistics, {.batch = kRowsAtOnce}, input);
  while (const Batch *batch = reader.next()) {
    visit(reader, *batch);
    input.onProgress();
  }
}

/// A batch has only a number for the key, so a message must read the row again.
static std::string keyCellOf(const Dataset &dataset, const Batch &batch, int64_t row) {
  const Dataset withText = withOtherFeeds(dataset, dataset.spec, dataset.feeds,
                                          dataset.inputOf(keyFeedOf(dataset)).columns);
  const int64_t position =
      batch.positions.empty() ? batch.firstPosition + row : batch.positions[row];
  KeptReader reader(withText, /*tracksEveryRow=*/false);
  return excerpt(reader.read({&position, 1}).front().textOf(0));
}

[[noreturn]] static void refuseDuplicate(const Dataset &items, uint64_t twice,
                                         const InputOptions &input) {
  std::string first;
  forEachBatch(items, neutralStatistics(items), input, [&](const auto &reader, const auto &batch) {
    forEachKey(items, batch, [&](int64_t row, uint64_t key) {
      if (key != twice)
        return;
      if (!first.empty())
        throw badInput(reader.placeOf(row), "the candidate {} is listed twice",
                       keyCellOf(items, batch, row))
            .note(first, "it is first listed here")
            .fix("keep one row for each candidate");
      first = reader.placeOf(row);
    });
  });
  throw lostRows(items);
}

CandidateKeys::CandidateKeys(const Dataset &items, const InputOptions &input)
    : files_(items.files) {
  const ir::InputSpec &entry = items.inputOf(keyFeedOf(items));
  const uint64_t empty = hashText("", hashSeed(entry.hashNamespace.value_or("")));
  forEachBatch(items, neutralStatistics(items), input, [&](const auto &reader, const auto &batch) {
    forEachKey(items, batch, [&](int64_t row, uint64_t key) {
      if (entry.hash && key == empty)
        throw badInput(reader.placeOf(row), "this candidate's '{}' is empty", entry.columns.front())
            .fix("fill the cell, or remove the row");
      sorted_.emplace_back(key, size());
    });
  });
  std::ranges::sort(sorted_);
  const auto twice = std::ranges::adjacent_find(sorted_, {}, &std::pair<uint64_t, int64_t>::first);
  if (twice != sorted_.end())
    refuseDuplicate(items, twice->first, input);
}

std::optional<int64_t> CandidateKeys::find(uint64_t key) const {
  const auto found = std::ranges::lower_bound(sorted_, std::pair(key, int64_t{0}));
  return found != sorted_.end() && found->first == key ? std::optional(found->second)
                                                       : std::nullopt;
}

int64_t CandidateKeys::require(uint64_t key, const Dataset &rows, const BatchReader &reader,
                               const Batch &batch, int64_t row) const {
  if (const std::optional<int64_t> number = find(key))
    return *number;
  throw badInput(reader.placeOf(row), "column '{}' holds {}, which names an unknown candidate",
                 rows.inputOf(keyFeedOf(rows)).columns.front(), keyCellOf(rows, batch, row))
      .fix(fmt::format("add the item to {}, or remove the row", quotedList(files_, "or")));
}

} // namespace shardc::runtime
