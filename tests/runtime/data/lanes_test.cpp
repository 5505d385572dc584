// The shuffle of data that is larger than a window, and what a trainer reads of it.
#include "tests/runtime/data/reading.h"

#include <numeric>
#include <random>

namespace shardc::test {
namespace {

using runtime::Dataset;
using runtime::Sampling;

constexpr const char *kRowNumber = "id = { columns = 'n' }";

/// Each step's global batch, joined from the trainers' local batches.
std::vector<Ids> globalBatches(const Dataset &dataset, Sampling sampling, int workers = 0) {
  std::vector<Ids> batches;
  for (sampling.rank = 0; sampling.rank < sampling.trainers; ++sampling.rank) {
    runtime::BatchReader reader(dataset, {}, sampling, {.workers = workers});
    size_t step = 0;
    for (const runtime::Batch *batch = nullptr; (batch = reader.next()) != nullptr; ++step) {
      batches.resize(std::max(batches.size(), step + 1));
      EXPECT_EQ(batch->firstRow, std::ssize(batches[step]));
      const auto *first = static_cast<const int64_t *>(batch->inputs[0]);
      batches[step].insert(batches[step].end(), first, first + batch->rows);
    }
    EXPECT_EQ(step, batches.size());
  }
  return batches;
}

Ids sortedRows(const std::vector<Ids> &batches) {
  Ids rows;
  for (const Ids &batch : batches)
    rows.insert(rows.end(), batch.begin(), batch.end());
  std::ranges::sort(rows);
  return rows;
}

/// Rows of about 40 bytes.
std::string paddedRows(int64_t count) {
  std::string text = "n,note\n";
  for (int64_t n = 0; n < count; ++n)
    text += fmt::format("{},a note of some thirty characters\n", n);
  return text;
}

// The orders come from the algorithm in docs/reference/data.md, run on numpy.random.Philox.
TEST(Lanes, TheOrderIsAsDocumented) {
  const DataJob job(kRowNumber);
  const std::vector<Ids> batches =
      globalBatches(indexed(job.openText(numberedRows(0, 10'005))),
                    {.batch = 7, .shuffleWindow = 700, .lanes = 5, .seed = 11, .epoch = 2});
  EXPECT_THAT(batches.front(), ElementsAre(7235, 7176, 1099, 3990, 3838, 4442, 9502));
  EXPECT_THAT(batches[900], ElementsAre(6882, 6986, 226, 4227, 4170, 5316, 9857));
  EXPECT_THAT(batches.back(), ElementsAre(8640, 4342));
}

TEST(Lanes, FilesClusterWorkersAndResumingChangeNoBatch) {
  std::mt19937 random(14);
  const auto draw = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t rows = 2 + draw(trial % 2 == 0 ? 60 : 6000);
    Sampling sampling{.batch = 1 + draw(70),
                      .shuffleWindow = draw(4) == 0 ? 0 : 1 + draw(rows),
                      .lanes = 1 + draw(40),
                      .seed = random()};
    const DataJob whole(kRowNumber), parts(kRowNumber);
    const std::vector<Ids> expected =
        globalBatches(indexed(whole.openText(numberedRows(0, rows))), sampling);
    Ids all(rows);
    std::iota(all.begin(), all.end(), 0);
    ASSERT_EQ(sortedRows(expected), all);

    for (int64_t first = 0, part = 0; first < rows; ++part) {
      const int64_t end = std::min(first + draw(rows / 2 + 2), rows);
      std::string text = numberedRows(std::exchange(first, end), end);
      if (draw(2) == 0)
        text.pop_back();
      if (draw(3) == 0)
        std::ranges::replace(text, '\n', '\r');
      parts.dir().write(fmt::format("part-{}", part),
                        draw(3) == 0 ? gzipped(whole.dir(), text) : text);
    }
    const Dataset dataset = indexed(parts.open({parts.dir().path()}));
    const int64_t done = draw(std::ssize(expected));
    runtime::BatchReader stopped(dataset, {}, sampling);
    for (int64_t step = 0; step < done; ++step)
      stopped.next();
    sampling.trainers = static_cast<int>(1 + draw(9));
    EXPECT_EQ(globalBatches(dataset, sampling, static_cast<int>(draw(3))), expected);
    sampling.from = stopped.position();
    EXPECT_EQ(globalBatches(dataset, sampling),
              std::vector(expected.begin() + done, expected.end()));
  }
}

TEST(Lanes, SortedDataIsMixedForEachTrainerAtEachPointOfTheEpoch) {
  constexpr int64_t kRows = 200'000;
  const DataJob job(kRowNumber);
  const Dataset dataset = indexed(job.openText(numberedRows(0, kRows)));
  for (const int trainers : {1, 2, 8}) {
    const Ids rows =
        readEpoch(dataset, {.rank = trainers - 1, .trainers = trainers, .shuffleWindow = 65'536})
            .ids;
    for (size_t tenth = 0; tenth < 10; ++tenth) {
      const auto part = std::span(rows).subspan(tenth * (rows.size() / 10), rows.size() / 10);
      for (const int64_t quarters : {1, 2, 3}) {
        const auto below =
            std::ranges::count_if(part, [&](int64_t n) { return n < quarters * kRows / 4; });
        EXPECT_NEAR(static_cast<double>(below) / static_cast<double>(part.size()),
                    static_cast<double>(quarters) / 4, 0.08);
      }
    }
  }
}

TEST(Share, EachTrainerReadsAboutItsPartOfPlainText) {
  const DataJob job(kRowNumber);
  const std::string text = paddedRows(150'000);
  const Dataset dataset = indexed(job.openText(text));
  for (int rank = 0; rank < 8; ++rank)
    for (const Sampling &sampling : {Sampling{.rank = rank, .trainers = 8, .shuffleWindow = 65'536},
                                     Sampling{.rank = rank, .trainers = 8, .keepsBatches = false}})
      EXPECT_LT(bytesReadBy([&] { readEpoch(dataset, sampling); }), text.size() / 6) << rank;
}

TEST(Share, TrainersThatScoreRunsCoverEachRowOnce) {
  const DataJob job(kRowNumber);
  const Dataset dataset = indexed(job.openText(numberedRows(0, 1003)));
  for (const int trainers : {2, 7, 30})
    EXPECT_EQ(sortedRows(globalBatches(dataset,
                                       {.batch = 20, .trainers = trainers, .keepsBatches = false})),
              readEpoch(dataset).ids);
}

TEST(Share, AResumedEpochSeeksToItsPlace) {
  const DataJob job(kRowNumber);
  const std::string text = paddedRows(102'400);
  const Dataset plain = job.openText(text);
  for (const int64_t window : {0, 4096}) {
    const Dataset dataset = window > 0 ? indexed(plain) : plain;
    Sampling sampling{.shuffleWindow = window};
    runtime::BatchReader stopped(dataset, {}, sampling);
    for (int step = 0; step < 180; ++step)
      stopped.next();
    sampling.from = stopped.position();
    EXPECT_LT(bytesReadBy([&] { EXPECT_EQ(readEpoch(dataset, sampling).ids.size(), 10'240); }),
              text.size() / 4);
  }
}

TEST(Share, AnEpochResumesAfterAFileThatLacksItsLastLineEnd) {
  const DataJob job(kRowNumber);
  const Dataset dataset =
      job.open({job.dir().write("a", "n\n0\n1"), job.dir().write("b", "n\n2\n3\n4")});
  runtime::BatchReader stopped(dataset, {}, {.batch = 2});
  stopped.next();
  stopped.next();
  EXPECT_THAT(readEpoch(dataset, {.batch = 2, .from = stopped.position()}).ids, ElementsAre(4));
}

TEST(Workers, ChangeNeitherTheBatchesNorTheFirstError) {
  std::string text = numberedRows(0, 30'000);
  for (const char *line : {"\n20000\n", "\n21000\n", "\n29000\n"})
    text[text.find(line) + 2] = 'x';
  const DataJob job(kRowNumber);
  const Dataset dataset = indexed(job.openText(text));
  for (const int64_t window : {0, 2000}) {
    const auto outcome = [&](int workers) {
      runtime::BatchReader reader(dataset, {}, {.batch = 100, .shuffleWindow = window},
                                  {.workers = workers});
      Ids firsts;
      const std::string error = errorOf([&] {
        while (const runtime::Batch *batch = reader.next())
          firsts.push_back(*static_cast<const int64_t *>(batch->inputs[0]));
      });
      return std::tuple(firsts, error, reader.position().rows);
    };
    EXPECT_EQ(outcome(1), outcome(0));
    EXPECT_EQ(outcome(8), outcome(0));
  }
}

} // namespace
} // namespace shardc::test
