// Files that change while they are read, and positions in files that were edited.
#include "runtime/data/batcher.h"
#include "runtime/data/text/text_pins.h"
#include "tests/runtime/data/reading.h"

#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

namespace shardc::test {
namespace {

using runtime::BatchReader;
using runtime::Dataset;
using runtime::ReadPosition;
using runtime::Sampling;

constexpr const char *kIdColumn = "id = { columns = 'n' }";
constexpr const char *kSkips = "on_bad_row = 'skip'";

Ids idsBetween(int64_t first, int64_t last) {
  Ids ids(last - first);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

void appendTo(const std::string &path, std::string_view text) {
  std::ofstream(path, std::ios::app | std::ios::binary) << text;
}

/// Adds the reader's next batches to `ids`, and gives the position after them.
ReadPosition readBatches(BatchReader &reader, Ids &ids, int batches = 1 << 30) {
  for (const runtime::Batch *batch = nullptr;
       batches-- > 0 && (batch = reader.next()) != nullptr;) {
    const auto *first = static_cast<const int64_t *>(batch->inputs[0]);
    ids.insert(ids.end(), first, first + batch->rows);
  }
  return reader.position();
}

std::string withLine(std::string text, std::string_view line, std::string_view other) {
  return text.replace(text.find(fmt::format("\n{}\n", line)) + 1, line.size() + 1, other);
}

class ChangingFile : public testing::TestWithParam<bool> {
protected:
  std::string stored(std::string_view text) const {
    return GetParam() ? gzipped(job.dir(), text) : std::string(text);
  }

  DataJob job{kIdColumn};
  std::string rows = numberedRows(100'000, 200'000), bytes = stored(rows);
};
INSTANTIATE_TEST_SUITE_P(, ChangingFile, testing::Bool(),
                         [](const auto &info) { return info.param ? "gzip" : "plain"; });

TEST_P(ChangingFile, IsNamedInMidEpochAndInTheNext) {
  std::string oneByte = bytes;
  oneByte[bytes.size() / 2 + 5000] ^= 1;
  for (const std::string &other :
       {std::string(), bytes.substr(0, bytes.size() / 2), stored(numberedRows(300'000, 400'000)),
        stored(numberedRows(300'000, 500'000)), oneByte}) {
    for (const bool isRenamed : {false, true}) {
      const Dataset dataset = job.openText(bytes);
      const std::string &path = dataset.files.front();
      BatchReader reader(dataset, {}, {});
      Ids ids;
      readBatches(reader, ids, 1);
      const auto before = std::filesystem::last_write_time(path);
      if (isRenamed)
        std::filesystem::rename(job.dir().write("new.csv", other), path);
      else
        std::ofstream(path, std::ios::binary) << other;
      // The file system's clock may not have ticked.
      std::filesystem::last_write_time(path, before + std::chrono::seconds(2));
      const auto namesIt = HasSubstr("data.csv: error: this file has changed");
      EXPECT_THAT(errorOf([&] { readBatches(reader, ids); }), namesIt);
      EXPECT_THAT(errorOf([&] { readEpoch(dataset); }), namesIt);
    }
  }
}

TEST_P(ChangingFile, MayGrowOrBeReplacedByItsCopy) {
  const Dataset dataset = job.openText(bytes);
  const std::string &path = dataset.files.front();
  BatchReader reader(dataset, {}, {});
  Ids ids;
  readBatches(reader, ids, 1);
  std::filesystem::rename(job.dir().write("copy.csv", bytes), path);
  readBatches(reader, ids, 60);
  appendTo(path, stored("7\n8\n").substr(0, 3));
  readBatches(reader, ids);
  EXPECT_EQ(ids, idsBetween(100'000, 200'000));
  EXPECT_EQ(readEpoch(dataset).ids, ids);
}

TEST(Pins, JoinedGzipFilesAreOne) {
  const DataJob job(kIdColumn);
  EXPECT_THAT(job.read(gzipped(job.dir(), "n\n1\n") + gzipped(job.dir(), "2\n")).ids,
              ElementsAre(1, 2));
}

TEST(Pins, AFileThatWasEmptyStaysEmpty) {
  const DataJob job(kIdColumn);
  const Dataset dataset = job.open({job.dir().write("a", ""), job.dir().write("b", "n\n1\n")});
  appendTo(job.dir().path("a"), "n\n2\n");
  EXPECT_THAT(readEpoch(dataset).ids, ElementsAre(1));
}

TEST(Pins, AHalfWrittenLastLineIsReadWholeAndNoFurther) {
  const auto read = [](const char *keys, std::string_view first, std::string_view later) {
    const DataJob job("id = { columns = ['a', 'b'] }", keys);
    const Dataset dataset = job.openText("a,b\n1,2\n" + std::string(first));
    appendTo(dataset.files.front(), later);
    return readEpoch(dataset).ids;
  };
  EXPECT_THAT(read("", "3,4", "56\n7,8\n"), ElementsAre(1, 2, 3, 456));
  EXPECT_THAT(read("", "3", ",4\r\n7,8\r\n"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read("", "3,4", "\n7,8\n"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read("", "3,4", "7,8\n"), ElementsAre(1, 2, 3, 4));
  // A trainer that comes before the rest of the line must count the same rows.
  EXPECT_EQ(read(kSkips, "3", ",4\n"), read(kSkips, "3", ""));
}

TEST(Pins, ALaterReaderAdoptsTheFirstOnesLength) {
  const DataJob job(kIdColumn);
  const Dataset first = job.openText("n\n1\n2\n");
  appendTo(first.files.front(), "3\n");
  Dataset later = job.open(first.files);
  EXPECT_TRUE(runtime::adoptPins(later, first.pins));
  EXPECT_THAT(readEpoch(later).ids, ElementsAre(1, 2));
}

TEST(Pins, AnEditedFileIsToldFromAnother) {
  const TempDir dir;
  const std::string rows = numberedRows(0, 20'000);
  const auto pinOf = [&](std::string_view text) {
    return runtime::pinFiles({dir.write("day.csv", text)}).front();
  };
  const runtime::FilePin before = pinOf(rows);
  for (const char *line : {"0", "7", "10000", "19999"})
    for (const char *other : {"", "1\n", "123456789\n"})
      EXPECT_TRUE(looksMended(before, pinOf(withLine(rows, line, other)))) << line << other;
  for (const std::string &other :
       {std::string(), numberedRows(0, 19'000), numberedRows(100, 30'000)})
    EXPECT_FALSE(looksMended(before, pinOf(other)));
}

/// Reads `batches` of the first text and the rest of the second.
Ids readAcrossEdit(const DataJob &first, std::string_view before, const DataJob &second,
                   std::string_view after, Sampling sampling, int batches) {
  Ids ids;
  const Dataset old = indexed(first.openText(before));
  BatchReader stopped(old, {}, sampling);
  sampling.from = readBatches(stopped, ids, batches);
  sampling.from.shortcut = {};
  const Dataset edited = indexed(second.openText(after));
  checkUnmoved(edited, {}, sampling);
  BatchReader resumed(edited, {}, sampling);
  readBatches(resumed, ids);
  std::ranges::sort(ids);
  return ids;
}

TEST(Positions, AnEditEitherLeavesEachRowOnceOrIsRefused) {
  const DataJob first(kIdColumn, kSkips), second(kIdColumn, kSkips);
  std::mt19937 random(12);
  int refusals = 0, deletions = 0;
  testing::internal::CaptureStderr();
  for (int trial = 0; trial < 120; ++trial) {
    const auto draw = [&](int count) { return static_cast<int>(random() % count); };
    const int rows = 40 + draw(40), bad = draw(rows), batches = 1 + draw(6);
    const Sampling sampling{.batch = 1 + draw(6),
                            .shuffleWindow = std::array{0, 7, 30, 1000}[draw(4)],
                            .seed = random(),
                            .leavesHoles = draw(2) == 0};
    SCOPED_TRACE(trial);
    const std::string clean = numberedRows(0, rows), line = std::to_string(bad);
    const std::string broken = withLine(clean, line, "not a number\n");
    Ids others = idsBetween(0, rows);
    std::erase(others, bad);
    EXPECT_EQ(readAcrossEdit(first, broken, second, broken, sampling, batches), others);

    // The mended row is trained on only if its turn had not come.
    Ids mended = readAcrossEdit(first, broken, second, clean, sampling, batches);
    EXPECT_LE(std::erase(mended, bad), 1);
    EXPECT_EQ(mended, others);
    try {
      EXPECT_EQ(readAcrossEdit(first, broken, second, withLine(clean, line, ""), sampling, batches),
                others);
      ++deletions;
    } catch (const Error &error) {
      EXPECT_THAT(error.what(), HasSubstr("would repeat some rows and miss others"));
      ++refusals;
    }
  }
  testing::internal::GetCapturedStderr();
  EXPECT_GT(refusals, 20);
  EXPECT_GT(deletions, 10);
}

TEST(Positions, ARowThatMovedIsNamed) {
  const DataJob first(kIdColumn), second(kIdColumn);
  const std::string rows = numberedRows(0, 50);
  const auto refusal = [&](const std::string &after) {
    return errorOf([&] { readAcrossEdit(first, rows, second, after, {.batch = 5}, 4); });
  };
  EXPECT_THAT(refusal(withLine(rows, "3", "")), HasSubstr("data.csv:17: error: rows up to this"));
  EXPECT_THAT(refusal(withLine(rows, "3", "3\n3\n")), HasSubstr("removed, added or rewritten"));
  EXPECT_THAT(refusal(numberedRows(0, 10)), HasSubstr("has lost rows"));
}

TEST(Positions, HolesLeaveEveryOtherRowInItsLocalBatch) {
  const DataJob job(kIdColumn, kSkips);
  const auto shareOf = [&](const std::string &text, int rank) {
    return readEpoch(
               job.openText(text),
               {.batch = 8, .rank = rank, .trainers = 3, .shuffleWindow = 10, .leavesHoles = true})
        .ids;
  };
  const std::string clean = numberedRows(0, 41);
  for (int rank = 0; rank < 3; ++rank) {
    Ids expected = shareOf(clean, rank);
    std::erase_if(expected, [](int64_t id) { return id == 4 || id == 40; });
    EXPECT_EQ(shareOf(withLine(withLine(clean, "4", "x\n"), "40", "x\n"), rank), expected);
  }
}

} // namespace
} // namespace shardc::test
