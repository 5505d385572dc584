#include "ir/core/placement.h"
#include "tests/support/harness/stateful_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <fmt/format.h>

#include <filesystem>
#include <numeric>

namespace shardc::test {
namespace {

constexpr int kStepsInAnEpoch = 6;
constexpr const char *kReplicated = "placement = 'replicated'", *kServers = "placement = 'servers'",
                     *kSharded = "placement = 'sharded'";

void insertBehind(std::string &text, const std::string &anchor, const std::string &added) {
  text.insert(text.find(anchor) + anchor.size(), added);
}

/// A fixed table `items` and a hashed table `users`, with these keys, under Adam and a global clip.
SmallJob placedJob(const std::string &itemKeys, const std::string &userKeys, int64_t epochs = 2) {
  SmallJob job = statefulJob(kStepsInAnEpoch, epochs);
  insertBehind(job.optimizer, "clip_global_norm = 2", "e-1");
  insertBehind(job.train, "[tables.users]\n", userKeys + "\n");
  job.train += "\n[tables.items]\n" + itemKeys;
  return job;
}

class MixedPlacement : public testing::TestWithParam<ir::Cluster> {
protected:
  void expectAnswerOfLocal(const SmallJob &job) const {
    const std::string file = job.write(dir);
    EXPECT_LE(largestDifference(train(file, GetParam()).weights, train(file).weights), 1e-5);
  }

  TempDir dir;
};

TEST_P(MixedPlacement, PutsEachTableWhereTheJobSays) {
  const ir::Module plan = compile(placedJob(kReplicated, kServers).write(dir), GetParam());
  EXPECT_THAT(ir::parametersHeldBy(plan, ir::Role::Trainer, 0),
              AllOf(testing::Contains("items"), Not(testing::Contains("users"))));
  EXPECT_THAT(ir::parametersHeldBy(plan, ir::Role::Server, 0),
              AllOf(testing::Contains("users"), Not(testing::Contains("items"))));
}

TEST_P(MixedPlacement, EqualsLocalWithEitherTableReplicatedOrBoth) {
  expectAnswerOfLocal(placedJob(kReplicated, kServers));
  expectAnswerOfLocal(placedJob(kServers, kReplicated));
  expectAnswerOfLocal(placedJob(kReplicated, kReplicated));
}

TEST_P(MixedPlacement, EqualsLocalWithEitherTableSharded) {
  for (const char *other : {kReplicated, kServers, kSharded}) {
    expectAnswerOfLocal(placedJob(kSharded, other));
    expectAnswerOfLocal(
        placedJob(other, std::string(kSharded) + "\nadmit_after = 2\nmax_rows = 9"));
  }
}

TEST_P(MixedPlacement, EqualsLocalWhenAReplicatedTableAdmitsAndEvicts) {
  expectAnswerOfLocal(
      placedJob(kServers, std::string(kReplicated) + "\nadmit_after = 2\nmax_rows = 9"));
}

TEST_P(MixedPlacement, EqualsLocalWithFrozenParameters) {
  for (const char *frozen : {"'items'", "'mix', 'slope'", "'mix', 'slope', 'items'"})
    for (const char *items : {kReplicated, kServers, kSharded}) {
      SCOPED_TRACE(fmt::format("{} frozen, items with {}", frozen, items));
      SmallJob job = placedJob(items, kReplicated);
      job.modelKeys = fmt::format("frozen = [{}]", frozen);
      expectAnswerOfLocal(job);
    }
}

TEST_P(MixedPlacement, ResumesIntoTheOppositePlacement) {
  const Weights expected = train(placedJob("", "", 3).write(dir)).weights;
  const RunFolders folders{.out = dir.path("run")};
  trainIn(folders, placedJob(kReplicated, kServers, 1).write(dir), GetParam());
  trainIn(folders, placedJob(kServers, kReplicated, 2).write(dir), GetParam());
  const Outcome last = trainIn(folders, placedJob(kReplicated, kServers, 3).write(dir), GetParam());
  EXPECT_EQ(last.result.steps, 3 * kStepsInAnEpoch);
  EXPECT_LE(largestDifference(last.weights, expected), 1e-5);
}

TEST_P(MixedPlacement, TestsTheBestWeightsAsLocalDoes) {
  std::string text = readText(placedJob(kServers, kReplicated, 20).write(dir));
  // The labels are far below those of training, so the validation loss soon rises.
  dir.write("valid.csv", "item,user,x,label\n0,0,1,-5\n1,7000021,5,-5\n4,14000042,9,-5\n");
  insertBehind(text, "[data]\n", "valid = 'valid.csv'\ntest = 'rows.csv'\n");
  insertBehind(text, "[train]\n", "early_stop = { metric = 'loss', patience = 2 }\n");
  const std::string file = dir.write("job.toml", text);

  const Outcome local = train(file), placed = train(file, GetParam());
  ASSERT_LT(local.result.best.value().step, local.result.steps);
  EXPECT_EQ(placed.result.best.value().step, local.result.best.value().step);
  EXPECT_NEAR(placed.result.test.value().loss, local.result.test.value().loss, 1e-5);
  EXPECT_LE(largestDifference(placed.weights, local.weights), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Clusters, MixedPlacement,
                         testing::Values(syncCluster(3, 2), syncCluster(1, 1, ir::Layout::Sliced),
                                         hybridCluster(3, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

TEST(PlacementBits, DoNotDependOnTheNumberOfServers) {
  const TempDir dir;
  const std::string job = placedJob(kReplicated, kServers).write(dir);
  EXPECT_EQ(train(job, syncCluster(3, 1)).weights, train(job, syncCluster(3, 4)).weights);
}

// Each row's terms are added in rank order, wherever that happens.
TEST(PlacementBits, DoNotDependOnThePlacement) {
  const TempDir dir;
  const auto weightsWith = [&](const char *keys) {
    return train(placedJob(keys, keys).write(dir), hybridCluster(3, 2)).weights;
  };
  EXPECT_EQ(weightsWith(kSharded), weightsWith(kReplicated));
  EXPECT_EQ(weightsWith(kSharded), weightsWith(kServers));
}

TEST(ShardedTables, ResumeInAndFromEveryOtherMode) {
  const TempDir dir;
  const RunFolders folders{.out = dir.path("run")};
  const auto jobOf = [&](int64_t epochs) {
    SmallJob job = placedJob("", "", epochs);
    // In async, the short batch at the end of an epoch delays a schedule.
    job.optimizer.erase(job.optimizer.find("schedule"));
    return job.write(dir);
  };
  int64_t epochs = 0;
  Weights last;
  // Seven trainers are more than `items` has rows.
  for (const ir::Cluster &cluster :
       {shardedCluster(3), ir::Cluster(), shardedCluster(7), syncCluster(2, 3), shardedCluster(2),
        allreduceCluster(2), shardedCluster(4),
        ir::Cluster{.mode = ir::Mode::Staged, .trainers = 2}, shardedCluster(3),
        asyncCluster(1, 2, 0)})
    last = trainIn(folders, jobOf(++epochs), cluster).weights;
  EXPECT_LE(largestDifference(last, train(jobOf(epochs)).weights), 1e-5);
}

TEST(ShardedTables, AreNeverDenseParameters) {
  const TempDir dir;
  SmallJob job = placedJob(kSharded, "");
  job.model.replace(job.model.find("  return %y"), std::string::npos, R"(
  %all = reduce_sum %items {axes = [0, 1]} : f32[]
  %z = add %y, %all : f32[B]
  return %z
})");
  EXPECT_THAT(errorOf([&] { compile(job.write(dir), shardedCluster(2)); }),
              HasSubstr("'items' cannot be sharded"));
}

TEST(ShardedTables, LeaveEachOfFourTrainersUnderThreeTenths) {
  constexpr int kRows = 40'000;
  for (const std::string size : {"rows = 40_000", "kind = 'hashed'"}) {
    const TempDir dir;
    SmallJob job = lookupJob("strict");
    job.optimizer = "rule = 'adam'";
    job.train = "batch = 4000\n[tables.items]\ninit = { kind = 'zeros' }\n" + size;
    for (int id = 0; id < kRows; ++id)
      job.rows += fmt::format("{},1\n", id);
    trainIn({.out = dir.path("run")}, job.write(dir), shardedCluster(4));
    // A trainer saves all that it holds.
    std::vector<double> bytes;
    bytes.reserve(4);
    for (int trainer = 0; trainer < 4; ++trainer)
      bytes.push_back(static_cast<double>(std::filesystem::file_size(
          dir.path(fmt::format("run/checkpoint-11/trainer-{}.safetensors", trainer)))));
    const double all = std::reduce(bytes.begin(), bytes.end());
    EXPECT_GT(all, kRows * 3 * sizeof(float)) << size;
    EXPECT_LT(std::ranges::max(bytes), 0.3 * all) << size;
  }
}

TEST(ShardedTables, TakeFourExchangesAStepHoweverManyTheyAre) {
  const TempDir dir;
  const Outcome outcome = train(placedJob("", "", 1).write(dir), shardedCluster(3));
  constexpr int kCalls = 3 * kStepsInAnEpoch;
  EXPECT_EQ(outcome.collectiveCalls, (std::map<std::string, int>{{"step.ids", 2 * kCalls},
                                                                 {"step.rows", kCalls},
                                                                 {"step.gradients", kCalls},
                                                                 {"step.bucket0", kCalls},
                                                                 {"step.norm.shards", kCalls}}));
}

TEST(PlacementRefusal, NamesTheSectionTheCauseAndTheFix) {
  const TempDir dir;
  const auto refusal = [&](const char *keys, const ir::Cluster &cluster) {
    return errorOf([&] { compile(placedJob(keys, "").write(dir), cluster); });
  };
  EXPECT_THAT(refusal(kServers, allreduceCluster(2)),
              AllOf(testing::ContainsRegex("job.toml:[0-9]+: error: 'items'"),
                    HasSubstr("mode allreduce has none"), HasSubstr("--mode hybrid")));
  EXPECT_THAT(refusal(kReplicated, asyncCluster(2, 1)), HasSubstr("replicated in mode async"));
  EXPECT_THAT(refusal(kSharded, asyncCluster(2, 1)), HasSubstr("sharded in mode async"));
  EXPECT_THAT(refusal(kReplicated, geoCluster(2, 1, 3)), HasSubstr("replicated in mode geo"));
  for (const char *keys : {kReplicated, kServers})
    EXPECT_THAT(refusal(keys, {.mode = ir::Mode::Staged, .trainers = 2}),
                HasSubstr("cannot have a `placement` in mode staged"));
  EXPECT_THAT(refusal("placement = 'server'", {}), HasSubstr("servers"));
}

TEST(PlacementRefusal, SparesAPlacementThatIsTheModesOwn) {
  const TempDir dir;
  for (const auto &[keys, cluster] :
       {std::pair(kReplicated, allreduceCluster(2)), std::pair(kServers, asyncCluster(2, 1)),
        std::pair(kServers, geoCluster(2, 1, 3))})
    EXPECT_TRUE(compile(placedJob(keys, keys).write(dir), cluster).groups ==
                compile(placedJob("", "").write(dir), cluster).groups);
}

} // namespace
} // namespace shardc::test
