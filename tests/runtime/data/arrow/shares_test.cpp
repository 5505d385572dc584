// What each trainer reads of columnar files.
#include "tests/runtime/data/arrow/tables.h"
#include "tests/runtime/data/reading.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <filesystem>

namespace shardc::test {
namespace {

using runtime::Dataset;
using runtime::Sampling;

/// `n` counts the rows, and `a` and `b` do not compress.
Table randomTable(int64_t rows) {
  const std::string noise = jsonList(rows, [](int64_t n) {
    return std::to_string(static_cast<uint64_t>(n) * 0x9E3779B97F4A7C15 >> 1);
  });
  return tableOf(
      {{"n", arrow::int64(), jsonList(rows, [](int64_t n) { return std::to_string(n); })},
       {"a", arrow::int64(), noise},
       {"b", arrow::int64(), noise}});
}

TEST(Share, EachOfEightTrainersReadsAtMostAQuarter) {
  constexpr int64_t kRows = 256'123;
  const Table table = randomTable(kRows);
  const WriteOptions inGroups{.groupRows = kRows / 64 + 1};
  const DataJob job("id = { columns = ['n', 'a', 'b'] }");
  for (const std::string &file : {parquetOf(table, inGroups), arrowFileOf(table, inGroups)}) {
    const Dataset dataset = indexed(job.openText(file));
    for (const Sampling &pass : {Sampling{.shuffleWindow = 65'536},
                                 Sampling{.batch = 500, .shuffleWindow = 65'536, .epoch = 1},
                                 Sampling{.keepsBatches = false}}) {
      std::vector<bool> isSeen(kRows);
      Sampling sampling = pass;
      for (sampling.trainers = 8; sampling.rank < 8; ++sampling.rank) {
        Ids ids;
        EXPECT_LE(bytesReadBy([&] { ids = readEpoch(dataset, sampling).ids; }), file.size() / 4);
        for (size_t index = 0; index < ids.size(); index += 3)
          isSeen[ids[index]].flip();
      }
      EXPECT_EQ(std::ranges::count(isSeen, true), kRows);
    }
  }
}

TEST(Share, OnlyTheJobsColumnsAreRead) {
  const Table table = randomTable(50'000);
  const DataJob job("id = { columns = 'a' }");
  for (const std::string &file : {parquetOf(table), arrowFileOf(table)}) {
    const Dataset dataset = job.openText(file);
    EXPECT_LT(bytesReadBy([&] { readEpoch(dataset); }), file.size() * 2 / 5);
  }
}

TEST(Share, AnUnshuffledEpochResumesAtItsRowGroup) {
  const DataJob job("id = { columns = ['n', 'a', 'b'] }");
  const std::string file = parquetOf(randomTable(51'200), {.groupRows = 3000});
  const Dataset dataset = job.openText(file);
  runtime::BatchReader stopped(dataset, {}, {});
  for (int step = 0; step < 90; ++step)
    stopped.next();
  Ids rest;
  EXPECT_LT(bytesReadBy([&] { rest = readEpoch(dataset, {.from = stopped.position()}).ids; }),
            file.size() / 4);
  EXPECT_EQ(rest.size(), 3 * 5120);
  EXPECT_EQ(rest.front(), 90 * 512);
}

// 300,000 rows of 20 ids are more than stays in memory.
TEST(Share, ALargeRowGroupWaitsInAScratchFileThatLeavesNothing) {
  const DataJob job(fmt::format("id = {{ columns = ['{}'] }}",
                                fmt::join(std::vector<std::string>(20, "n"), "', '")));
  const Dataset dataset = indexed(job.openText(parquetOf(randomTable(300'000))));
  const TempDir scratch;
  const auto firstIds = [&](const Dataset &rows, size_t width, const std::string &folder) {
    runtime::BatchReader reader(rows, {}, {.shuffleWindow = 65'536},
                                {.workers = 2, .scratchFolder = folder});
    Ids ids;
    while (const runtime::Batch *batch = reader.next())
      for (int64_t row = 0; row < batch->rows; ++row)
        ids.push_back(static_cast<const int64_t *>(batch->inputs[0])[row * width + width - 1]);
    EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
    return ids;
  };
  const DataJob text("id = { columns = 'n' }");
  EXPECT_EQ(firstIds(dataset, 20, scratch.path()),
            firstIds(indexed(text.openText(numberedRows(0, 300'000))), 1, scratch.path("absent")));
  EXPECT_THAT(errorOf([&] { firstIds(dataset, 20, scratch.path("absent")); }, Fault::Failure),
              HasSubstr("absent: error: cannot keep decoded rows for the shuffle here"));
}

} // namespace
} // namespace shardc::test
