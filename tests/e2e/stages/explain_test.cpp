#include "passes/analysis/traffic.h"
#include "tests/support/harness/layered_job.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/cli/explain/cut_points.h"
#include "tools/cli/explain/mode_table.h"
#include "tools/driver/load.h"

#include <fmt/format.h>

namespace shardc::test {
namespace {

using testing::ContainsRegex;

/// Two tables that share a list of ids, one with its own, and 64 + 256 dense weights. Any 20 rows
/// in a run have 10 distinct values of `a` and 14 of `b`.
SmallJob threeTables(int steps, const std::string &optimizerKeys = "",
                     const std::string &sections = "") {
  SmallJob job{.model = R"(
parameter narrow : f32[100,1]
parameter wide : f32[100,8]
parameter other : f32[50,8]
parameter w : f32[8,32]
parameter v : f32[32,2]
program @model.forward(%a: i64[B], %b: i64[B]) {
  %narrow = read {parameter = narrow} : f32[100,1]
  %wide = read {parameter = wide} : f32[100,8]
  %other = read {parameter = other} : f32[50,8]
  %w = read {parameter = w} : f32[8,32]
  %v = read {parameter = v} : f32[32,2]
  %bias = lookup %narrow, %a : f32[B,1]
  %left = lookup %wide, %a : f32[B,8]
  %right = lookup %other, %b : f32[B,8]
  %both = add %left, %right : f32[B,8]
  %hidden = matmul %both, %w : f32[B,32]
  %two = matmul %hidden, %v : f32[B,2]
  %shifted = add %two, %bias : f32[B,2]
  %y = reduce_sum %shifted {axes = [1]} : f32[B]
  return %y
})",
               .rows = "a,b,label\n",
               .optimizer = "rule = 'sgd'\nlr = 0.01\n" + optimizerKeys,
               .inputs = "a.columns = ['a']\nb.columns = ['b']",
               .train = "batch = 60\n" + sections};
  for (int row = 0; row < 60 * steps; ++row)
    job.rows += fmt::format("{},{},1\n", row % 10, row % 14);
  return job;
}

void expectCountedTraffic(const ir::Cluster &cluster, const std::string &optimizerKeys,
                          const std::string &sections) {
  SCOPED_TRACE(testNameOf(cluster) + " " + optimizerKeys + " " + sections);
  constexpr int kSteps = 6;
  const TempDir dir;
  const Outcome fewer = train(threeTables(1, optimizerKeys, sections).write(dir), cluster);
  const std::string job = threeTables(1 + kSteps, optimizerKeys, sections).write(dir);
  const Outcome more = train(job, cluster);
  const ir::Module plan = compile(job, cluster);
  const passes::StepTraffic expected = passes::trafficOf(plan, passes::idListsOf(plan, {10, 14}));
  double total = 0;
  for (const auto &[owner, load] : expected.loads) {
    const runtime::Peer process{.role = owner.role, .index = owner.index};
    const double counted =
        static_cast<double>(more.sent.at(process).bytes - fewer.sent.at(process).bytes) / kSteps;
    EXPECT_NEAR(load.sent, counted, 0.05 * counted) << process.name();
    total += counted;
  }
  EXPECT_GT(total, 1000);
  EXPECT_NEAR(expected.total(), total, 0.01 * total);
}

TEST(ExplainedBytes, AreWhatTheChannelsCount) {
  const ir::Cluster allreduce = allreduceCluster(3), hybrid = hybridCluster(3, 2);
  const std::string stages = sectionsOf({{"low", 1, {"hidden"}}, {"high", 0, {}}});
  for (const char *clip : {"", "clip_global_norm = 1\n[optimizer.tables]\nrule = 'adagrad'"}) {
    for (const ir::Cluster &cluster :
         {syncCluster(3, 2), syncCluster(3, 2, ir::Layout::Sliced), asyncCluster(3, 2, 0),
          geoCluster(3, 2, 1), allreduce, hybrid})
      expectCountedTraffic(cluster, clip, "");
    expectCountedTraffic(stagedCluster(2), clip, stages);
    // `narrow` shares its ids with `wide`, which stays on the servers.
    for (const ir::Cluster &cluster : {syncCluster(3, 2), hybrid})
      expectCountedTraffic(cluster, clip, "[tables.narrow]\nplacement = 'replicated'");
  }
  for (const ir::Cluster &cluster : {syncCluster(3, 2), hybrid})
    expectCountedTraffic(cluster, "", "[comm]\npush_dtype = 'f16'\npull_dtype = 'bf16'");
}

TEST(ExplainedBytes, TakeNoMoreIdsThanALocalBatchCanHave) {
  const TempDir dir;
  const ir::Module plan = compile(threeTables(1).write(dir), syncCluster(3, 2));
  const auto countsFor = [&](const std::vector<int64_t> &given) {
    std::vector<int64_t> counts;
    for (const passes::DistinctIdList &list : passes::idListsOf(plan, given))
      counts.push_back(list.count);
    return counts;
  };
  EXPECT_THAT(countsFor({}), ElementsAre(20, 20));
  EXPECT_THAT(countsFor({7}), ElementsAre(7, 7));
  EXPECT_THAT(countsFor({7, 500}), ElementsAre(7, 20));
  EXPECT_THAT(errorOf([&] { countsFor({1, 2, 3}); }), HasSubstr("the model has 2 lists of ids"));
}

TEST(CutPoints, SayWhatLiesBeforeThemAndWhatCrosses) {
  const TempDir dir;
  const std::string text = tools::describeCutPoints(compile(threeTables(1).write(dir), {}));
  // 800 + 400 floats lie before `both`, and 60 rows of 8 cross.
  EXPECT_THAT(text, ContainsRegex(R"(both +f32\[B,8\] +4.7 KiB +1.9 KiB in 1 value)"));
  EXPECT_THAT(text, AllOf(HasSubstr("\n  hidden "), Not(HasSubstr("\n  wide "))));

  const LayeredJob skip{{{"a", {"x"}}, {"b", {"a"}}, {"y", {"b", "a"}}}, {}};
  EXPECT_THAT(tools::describeCutPoints(compile(skip.write(dir), {})),
              ContainsRegex(R"(  b +f32\[B,2\] +32 B +64 B in 2 values)"));
}

std::string adviceFor(const SmallJob &job, const ir::Cluster &cluster) {
  const TempDir dir;
  return tools::describeModes(passes::compareModes(tools::loadJob(job.write(dir)), cluster, {}));
}

TEST(Recommendation, IsTheModeWhoseBusiestLinkCarriesLeast) {
  // One server takes every trainer's bytes, and a trainer's link only its own.
  EXPECT_THAT(adviceFor(threeTables(1), syncCluster(2, 1)),
              AllOf(HasSubstr("recommended for 2 trainers: sharded\n"), HasSubstr(" in sync"),
                    ContainsRegex("async .* depends on timing")));
  // A ring brings every trainer the rows of all 29 others.
  EXPECT_THAT(adviceFor(threeTables(1), syncCluster(30, 30)),
              ContainsRegex("recommended for 30 trainers: (sync|hybrid|sharded)\n"));
}

TEST(Recommendation, PutsNoHugeOrGrowingTableOnEveryTrainer) {
  EXPECT_THAT(adviceFor(threeTables(1, "", "[tables.other]\nkind = 'hashed'"), {}),
              AllOf(HasSubstr("2 trainers: sharded\n"), HasSubstr("'other', which grows"),
                    ContainsRegex("allreduce .* and growing")));
  EXPECT_THAT(adviceFor(threeTables(1, "", "[tables.other]\nrows = 100_000_000"), {}),
              AllOf(HasSubstr("2 trainers: sharded\n"), HasSubstr("all 3.0 GiB of the tables")));
}

TEST(Recommendation, OffersNoServersForATableThatTheJobReplicates) {
  const SmallJob job =
      threeTables(1, "", "[tables.other]\nkind = 'hashed'\nplacement = 'replicated'");
  EXPECT_THAT(adviceFor(job, {}),
              AllOf(HasSubstr("2 trainers: sharded\n"), Not(HasSubstr("would hold"))));
}

TEST(DefaultMode, HasAServerForATableThatTheJobPlacesOnOne) {
  const TempDir dir;
  const SmallJob job = threeTables(1, "", "[tables.wide]\nplacement = 'servers'");
  EXPECT_EQ(tools::loadPlan(job.write(dir), {.trainers = 2}).cluster, hybridCluster(2, 1));
}

TEST(Recommendation, IsStagedOnlyForDenseWeightsTooLargeToCopy) {
  SmallJob job = threeTables(1, "", sectionsOf({{"low", 0, {"hidden"}}, {"high", 1, {}}}));
  EXPECT_THAT(adviceFor(job, {}), AllOf(HasSubstr("staged, 2 ranks"), HasSubstr(": sharded\n")));
  for (size_t at = 0; (at = job.model.find(",32]")) != std::string::npos;)
    job.model.replace(at, 4, ",32000000]");
  for (size_t at = 0; (at = job.model.find("[32,")) != std::string::npos;)
    job.model.replace(at, 4, "[32000000,");
  EXPECT_THAT(adviceFor(job, {}), AllOf(HasSubstr(": staged\n"), HasSubstr("all 1.2 GiB")));
}

TEST(Recommendation, SaysWhyAModeCannotRunTheJob) {
  EXPECT_THAT(
      adviceFor(threeTables(1, "", sectionsOf({{"low", 0, {"none"}}, {"high", 1, {}}})), {}),
      HasSubstr("staged cannot run it: the stage 'low' names 'none'"));
  EXPECT_THAT(adviceFor(threeTables(1, "", "[tables.wide]\nplacement = 'servers'"), {}),
              AllOf(HasSubstr("allreduce cannot run it: 'wide' is placed on the servers"),
                    HasSubstr("2 trainers: hybrid\n")));
}

TEST(Recommendation, KeepsWithinTheMemoryThatIsGiven) {
  const TempDir dir;
  const ir::Module job =
      tools::loadJob(threeTables(1, "", "[tables.other]\nrows = 10_000_000").write(dir));
  EXPECT_THAT(tools::describeModes(passes::compareModes(job, syncCluster(4, 1), {}, 100 << 20)),
              AllOf(HasSubstr("allreduce cannot run it: trainer 0 needs 305."),
                    HasSubstr("4 trainers: sharded\n")));
}

} // namespace
} // namespace shardc::test
