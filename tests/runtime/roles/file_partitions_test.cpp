#include "runtime/data/file_index.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/topology.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <future>
#include <numeric>

namespace shardc::test {
namespace {

using namespace runtime;
using ::testing::UnorderedElementsAreArray;
using Numbers = std::vector<int>;

Numbers numbersFrom(int first, int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Writes the job with one file for each text, and has its trainers read their own.
std::string writeByFile(const TempDir &dir, const SmallJob &job,
                        const std::vector<std::string> &files, std::string_view shard = "files") {
  for (size_t index = 0; index < files.size(); ++index)
    dir.write(fmt::format("part_{}.csv", index), "x,label\n" + files[index]);
  std::string text = readText(job.write(dir));
  const auto replace = [&](std::string_view from, std::string_view to) {
    text.replace(text.find(from), from.size(), to);
  };
  replace("train = [\"rows.csv\"]",
          fmt::format("train = 'part_*.csv'\ntest = 'part_*.csv'\nshard = '{}'", shard));
  if (job.train.find("shuffle") != std::string::npos)
    replace("shuffle = false", "");
  return dir.write("job.toml", text);
}

/// Row r of file f has x = 1000 f + r, or with `isDense` the next whole number from 0.
std::vector<std::string> filesOf(const Numbers &sizes, bool isDense = false) {
  std::vector<std::string> files;
  int before = 0;
  for (const int size : sizes) {
    std::string &text = files.emplace_back();
    for (const int x : numbersFrom(before, size))
      text += fmt::format("{},1\n", x);
    before += isDense ? size : 1000;
  }
  return files;
}

struct SampledStep {
  Numbers own;
  int64_t globalRows = 0, firstRow = 0;
  bool operator==(const SampledStep &) const = default;
};
using SampledEpoch = std::vector<SampledStep>;

Numbers rowsOf(const SampledEpoch &epoch) {
  Numbers rows;
  for (const SampledStep &step : epoch)
    rows.insert(rows.end(), step.own.begin(), step.own.end());
  return rows;
}

/// What each trainer's sampler yields in two epochs, the first less `batchesDone`.
std::vector<std::array<SampledEpoch, 2>> sample(ir::Cluster cluster, const Numbers &sizes,
                                                const std::string &trainKeys,
                                                int64_t batchesDone = 0) {
  const TempDir dir;
  const ir::Module plan = compile(writeByFile(dir, {.train = trainKeys}, filesOf(sizes)), cluster);
  Dataset dataset = openDatasetFor(plan, ir::phase::kStep, jobOf(plan).data.train);
  if (jobOf(plan).train.shuffle)
    indexFiles(dataset);
  cluster.servers = 0;
  InProcessNetwork network;
  const auto run = [&](Peer self) {
    const auto channel = network.join({.self = self, .peers = peersOf(cluster, self)});
    channel->connect();
    RoleState state{.plan = plan, .self = self, .channel = *channel};
    std::array<SampledEpoch, 2> epochs;
    for (const int epoch : {0, 1}) {
      Sampler sampler = Sampler::forTraining(state, dataset, {},
                                             {.epoch = epoch,
                                              .batchInEpoch = epoch == 0 ? batchesDone : 0,
                                              .read = {.rows = ReadPosition::kUnknown}});
      while (const Batch *batch = sampler.next()) {
        const auto *x = static_cast<const float *>(batch->inputs[0]);
        epochs[epoch].push_back({{x, x + batch->rows}, batch->globalRows, batch->firstRow});
      }
    }
    channel->close();
    return epochs;
  };
  std::vector<std::future<std::array<SampledEpoch, 2>>> trainers;
  for (const Peer self : rolesOf(cluster))
    trainers.push_back(std::async(std::launch::async, run, self));
  std::vector<std::array<SampledEpoch, 2>> results(trainers.size());
  std::ranges::transform(trainers, results.begin(), [](auto &trainer) { return trainer.get(); });
  return results;
}

class ByFile : public ::testing::TestWithParam<ir::Cluster> {};
INSTANTIATE_TEST_SUITE_P(, ByFile, ::testing::Values(syncCluster(3, 1), asyncCluster(3, 1)),
                         [](const auto &info) { return testNameOf(info.param); });

// Shares are 3, 2 and 2. The sizes end before, at and after the ends of rounds of 8 steps.
TEST_P(ByFile, TrainersAgreeOnEveryStep) {
  for (const Numbers &sizes :
       {Numbers{24, 16, 16}, {23, 17, 0}, {23, 15, 0}, {0, 1, 65}, {100, 32, 3}, {2}}) {
    const auto trainers = sample(GetParam(), sizes, "batch = 7");
    Numbers left = sizes;
    left.resize(3);
    size_t step = 0;
    for (; left != Numbers(3, 0); ++step) {
      const Numbers rows{std::min(left[0], 3), std::min(left[1], 2), std::min(left[2], 2)};
      for (int rank = 0; rank < 3; ++rank) {
        const SampledStep expected{
            numbersFrom(1000 * rank + static_cast<int>(step) * (rank == 0 ? 3 : 2), rows[rank]),
            rows[0] + rows[1] + rows[2], std::accumulate(rows.begin(), rows.begin() + rank, 0)};
        ASSERT_EQ(trainers[rank][0].at(step), expected);
        left[rank] -= rows[rank];
      }
    }
    for (const auto &[first, second] : trainers) {
      EXPECT_EQ(first.size(), step);
      EXPECT_EQ(first, second);
    }
  }
}

TEST_P(ByFile, FilesAreDealtRoundRobinAndReshuffled) {
  const auto trainers = sample(GetParam(), {20, 5, 5, 10}, "batch = 6\nshuffle = true");
  Numbers own = numbersFrom(0, 20);
  std::ranges::copy(numbersFrom(3000, 10), std::back_inserter(own));
  const auto &[first, second] = trainers[0];
  EXPECT_THAT(rowsOf(first), UnorderedElementsAreArray(own));
  EXPECT_THAT(rowsOf(second), UnorderedElementsAreArray(own));
  EXPECT_NE(rowsOf(first), rowsOf(second));
  EXPECT_THAT(rowsOf(trainers[2][1]), UnorderedElementsAreArray(numbersFrom(2000, 5)));
}

TEST_P(ByFile, DropLastLeavesOutEachTrainersShortShare) {
  const auto trainers = sample(GetParam(), {5, 4, 1}, "batch = 6\ndrop_last = true");
  EXPECT_EQ(trainers[0][0], (SampledEpoch{{{0, 1}, 4, 0}, {{2, 3}, 4, 0}}));
  EXPECT_EQ(trainers[2][0], (SampledEpoch{{{}, 4, 4}, {{}, 4, 4}}));
  EXPECT_THAT(errorOf([&] { sample(GetParam(), {1, 1, 1}, "batch = 6\ndrop_last = true"); }),
              HasSubstr("drop_last leaves nothing"));
}

TEST_P(ByFile, AResumedEpochYieldsTheRest) {
  const std::string keys = "batch = 7\nshuffle_window = 10";
  const auto whole = sample(GetParam(), {40, 41, 5}, keys);
  for (const int done : {1, 8, 15, 21}) {
    const auto rest = sample(GetParam(), {40, 41, 5}, keys, done);
    for (int rank = 0; rank < 3; ++rank) {
      EXPECT_EQ(rest[rank][0], SampledEpoch(whole[rank][0].begin() + done, whole[rank][0].end()));
      EXPECT_EQ(rest[rank][1], whole[rank][1]);
    }
  }
}

TEST(Resuming, MidEpochNeedsTheSameTrainersOnlyWhereFilesAreDealt) {
  const TempDir files, rows;
  const std::string byFile = writeByFile(files, {}, filesOf({1})), byRow = SmallJob().write(rows);
  const auto check = [](const std::string &job, int64_t batchesDone) {
    checkSamePartitioning(compile(job, syncCluster(3, 1)), compile(job, syncCluster(2, 1)),
                          batchesDone, "run");
  };
  EXPECT_NO_THROW(check(byRow, 5));
  EXPECT_NO_THROW(check(byFile, 0));
  EXPECT_THAT(errorOf([&] { check(byFile, 5); }),
              AllOf(HasSubstr("by file on 3 trainers"), HasSubstr("by file on 2 trainers")));
}

/// The loss is the sum of visits[x], so SGD at 1 counts each row's visits down from 0.
SmallJob visitsJob(const std::string &trainKeys) {
  std::string zeros = "0";
  for (int row = 1; row < 40; ++row)
    zeros += ", 0";
  return {.model = "parameter visits : f32[40] = [" + zeros + R"(]
program @model.forward(%label: i64[B], %x: i64[B]) {
  %visits = read {parameter = visits} : f32[40]
  %y = lookup %visits, %x : f32[B]
  return %y
})",
          .loss = "kind = 'model'\nreduction = 'sum'",
          .optimizer = "rule = 'sgd'\nlr = 1",
          .train = trainKeys};
}

class UnevenFiles : public ::testing::TestWithParam<ir::Cluster> {
protected:
  static void expectEachRowTwice(int trainers, const Numbers &sizes, int64_t steps,
                                 std::string_view shard = "files") {
    ir::Cluster cluster = GetParam();
    cluster.trainers = trainers;
    const TempDir dir;
    const SmallJob job =
        visitsJob(fmt::format("batch = {}\nepochs = 2\nshuffle = true", 2 * trainers));
    const Outcome outcome = train(writeByFile(dir, job, filesOf(sizes, true), shard), cluster);
    const int rows = std::accumulate(sizes.begin(), sizes.end(), 0);
    EXPECT_EQ(outcome.result.steps, steps);
    EXPECT_EQ(outcome.result.examples, 2 * rows);
    EXPECT_EQ(outcome.result.test->examples, rows);
    // In geo, the servers divide each change by the trainers.
    const double visit = cluster.mode == ir::Mode::Geo ? 1.0 / trainers : 1;
    for (int row = 0; row < 40; ++row)
      EXPECT_NEAR(outcome.weights.at("visits")[row], row < rows ? -2 * visit : 0, 1e-5) << row;
  }
};
INSTANTIATE_TEST_SUITE_P(, UnevenFiles,
                         ::testing::Values(syncCluster(3, 2), asyncCluster(3, 2),
                                           geoCluster(3, 2, 4), allreduceCluster(3),
                                           hybridCluster(3, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

TEST_P(UnevenFiles, TenSevenAndThreeBatches) { expectEachRowTwice(3, {20, 14, 6}, 20); }
TEST_P(UnevenFiles, TheSameDealtByRow) { expectEachRowTwice(3, {20, 14, 6}, 14, "rows"); }
TEST_P(UnevenFiles, TrainerZeroRunsOutFirst) { expectEachRowTwice(3, {1, 0, 39}, 40); }
TEST_P(UnevenFiles, OneFileForFourTrainers) { expectEachRowTwice(4, {9}, 10); }
TEST_P(UnevenFiles, TwoRowsForFourTrainers) { expectEachRowTwice(4, {2}, 2); }

// Every rank of a staged job sees every row, whatever `shard` says.
TEST(UnevenFilesInStages, EachRowIsTrainedOnOnceAnEpoch) {
  SmallJob job = visitsJob("batch = 6\nepochs = 2\nshuffle = true\n"
                           "[[stage]]\nname = 'a'\nrank = 0\noutputs = ['found']\n"
                           "[[stage]]\nname = 'b'\nrank = 1\noutputs = ['negated']\n"
                           "[[stage]]\nname = 'c'\nrank = 2\noutputs = ['y']");
  job.model.replace(job.model.find("  %y = lookup"), std::string::npos, R"(
  %found = lookup %visits, %x : f32[B]
  %negated = neg %found : f32[B]
  %y = neg %negated : f32[B]
  return %y
})");
  const TempDir dir;
  const Outcome outcome = train(writeByFile(dir, job, filesOf({20, 14, 6}, true)),
                                {.mode = ir::Mode::Staged, .trainers = 3});
  EXPECT_EQ(outcome.result.examples, 80);
  EXPECT_THAT(outcome.weights.at("visits"), ::testing::Each(-2));
}

// The gradient of w is -2 (1 + 1 + 1 + 5) / 4.
TEST(UnevenShares, TheMeanDividesByTheRowsThatCame) {
  const TempDir dir;
  const std::string job =
      writeByFile(dir, {.train = "batch = 8"}, {"1,1\n1,1\n", "", "1,1\n", "1,5\n"});
  EXPECT_FLOAT_EQ(train(job, syncCluster(4, 1)).weights.at("w").front(), 0.4F);
}

} // namespace
} // namespace shardc::test
