#include "tests/runtime/data/reading.h"

#include <numeric>

namespace shardc::test {
namespace {

using runtime::Batch;
using runtime::BatchReader;
using ::testing::EndsWith;

constexpr const char *kNumber = "id = { columns = 'n' }";

std::vector<Ids> shares(const runtime::Dataset &dataset, const runtime::Sampling &sampling) {
  std::vector<Ids> result;
  BatchReader reader(dataset, {}, sampling);
  while (const Batch *batch = reader.next()) {
    const auto *ids = static_cast<const int64_t *>(batch->inputs[0]);
    result.emplace_back(ids, ids + batch->rows);
  }
  EXPECT_EQ(reader.next(), nullptr);
  return result;
}

TEST(Sampling, EarlyRanksGetTheExtraRows) {
  const DataJob job(kNumber);
  job.dir().write("a.csv", numberedRows(0, 3));
  job.dir().write("b.csv", numberedRows(3, 10));
  const runtime::Dataset dataset = job.open({job.dir().path("*.csv")});
  const auto rank = [&](int rank) {
    return shares(dataset, {.batch = 8, .rank = rank, .trainers = 3});
  };
  EXPECT_THAT(rank(0), ElementsAre(Ids{0, 1, 2}, Ids{8}));
  EXPECT_THAT(rank(1), ElementsAre(Ids{3, 4, 5}, Ids{9}));
  EXPECT_THAT(rank(2), ElementsAre(Ids{6, 7}, Ids{}));

  BatchReader idle(dataset, {}, {.batch = 8, .rank = 2, .trainers = 3});
  EXPECT_EQ(idle.next()->globalRows, 8);
  EXPECT_EQ(idle.next()->globalRows, 2);
}

TEST(Sampling, LocalBatchesJoinIntoTheBatchesOfOneTrainer) {
  const DataJob job(kNumber);
  const runtime::Dataset dataset = indexed(job.openText(numberedRows(0, 100)));
  Ids all(100);
  std::iota(all.begin(), all.end(), 0);
  for (const int64_t window : {0, 1, 7, 20, 50, 1000}) {
    for (const int64_t batch : {1, 10, 33, 200}) {
      runtime::Sampling sampling{.batch = batch, .shuffleWindow = window};
      Ids rows = readEpoch(dataset, sampling).ids;
      std::ranges::sort(rows);
      EXPECT_EQ(rows, all);

      const std::vector<Ids> whole = shares(dataset, sampling);
      ASSERT_EQ(whole.size(), (100 + batch - 1) / batch);
      std::vector<Ids> joined(whole.size());
      for (sampling.trainers = 7; sampling.rank < 7; ++sampling.rank) {
        const std::vector<Ids> own = shares(dataset, sampling);
        ASSERT_EQ(own.size(), whole.size());
        for (size_t step = 0; step < own.size(); ++step)
          joined[step].insert(joined[step].end(), own[step].begin(), own[step].end());
      }
      EXPECT_EQ(joined, whole);
    }
  }
}

// The orders come from the algorithm in docs/reference/data.md, run on numpy.random.Philox.
TEST(Sampling, WindowsAreKeyedBySeedEpochAndIndex) {
  const DataJob job(kNumber);
  const runtime::Dataset dataset = job.openText(numberedRows(0, 15));
  const auto order = [&](int64_t batch, uint64_t seed, int64_t epoch) {
    return readEpoch(dataset, {.batch = batch,
                               .shuffleWindow = 10,
                               .seed = seed,
                               .epoch = epoch,
                               .from = {.shuffle = runtime::ShuffleKind::Windows}})
        .ids;
  };
  EXPECT_THAT(order(4, 7, 0), ElementsAre(2, 4, 0, 5, 6, 3, 7, 9, 8, 1, 11, 13, 10, 14, 12));
  EXPECT_THAT(order(99, 7, 3), ElementsAre(7, 0, 8, 9, 3, 4, 6, 2, 5, 1, 12, 10, 14, 13, 11));
  EXPECT_NE(order(4, 8, 0), order(4, 7, 0));
}

TEST(Sampling, DropLastLeavesOutOnlyAShortBatch) {
  const DataJob job(kNumber);
  const runtime::Dataset dataset = job.openText(numberedRows(0, 4));
  EXPECT_THAT(shares(dataset, {.batch = 3, .dropLast = true}), ElementsAre(Ids{0, 1, 2}));
  EXPECT_THAT(shares(dataset, {.batch = 2, .dropLast = true}), ElementsAre(Ids{0, 1}, Ids{2, 3}));
  EXPECT_THAT(errorOf([&] { shares(dataset, {.batch = 5, .dropLast = true}); }),
              HasSubstr("the data has 4 rows, and a batch 5"));
}

TEST(Sampling, ATrainerParsesOnlyItsLocalBatch) {
  const DataJob job(kNumber);
  const runtime::Dataset dataset = job.openText("n\n1\nbad\n");
  EXPECT_THAT(shares(dataset, {.rank = 0, .trainers = 2}), ElementsAre(Ids{1}));
  EXPECT_THAT(errorOf([&] { shares(dataset, {.rank = 1, .trainers = 2}); }),
              HasSubstr("data.csv:3"));
}

TEST(Sampling, AShuffledRowKeepsItsFileAndLine) {
  const DataJob job(kNumber);
  job.dir().write("0.csv", numberedRows(2, 20));
  job.dir().write("1.csv", numberedRows(102, 120));
  const runtime::Dataset dataset = indexed(job.open({job.dir().path("*.csv")}));
  BatchReader reader(dataset, {}, {.batch = 6, .rank = 1, .trainers = 2, .shuffleWindow = 25});
  int64_t seen = 0;
  while (const Batch *batch = reader.next()) {
    for (int64_t row = 0; row < batch->rows; ++row, ++seen) {
      const int64_t n = static_cast<const int64_t *>(batch->inputs[0])[row];
      EXPECT_THAT(reader.placeOf(row), EndsWith(fmt::format("/{}.csv:{}", n / 100, n % 100)));
    }
  }
  EXPECT_EQ(seen, 18);
}

TEST(Sampling, ProgressFollowsTheRows) {
  const DataJob job(kNumber);
  job.dir().write("a.csv", numberedRows(100'000, 140'000));
  job.dir().write("b.csv", numberedRows(140'000, 150'000));
  const runtime::Dataset dataset = indexed(job.open({job.dir().path("*.csv")}));
  for (const int64_t window : {0, 12'345, 65'536}) {
    BatchReader reader(dataset, {}, {.batch = 1000, .shuffleWindow = window});
    EXPECT_EQ(reader.fractionDone(), 0);
    for (int step = 1; reader.next() != nullptr; ++step)
      EXPECT_NEAR(reader.fractionDone(), step / 50.0, 0.01);
    EXPECT_EQ(reader.fractionDone(), 1);
  }
}

} // namespace
} // namespace shardc::test
