#include "passes/analysis/memory_cost.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/load.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::test {
namespace {

using ir::Placement;
using Reason = passes::TableChoice::Reason;
using testing::Pair;

constexpr int64_t kMebibyte = 1 << 20;

class AutoMode : public testing::Test {
protected:
  /// Tables t0, t1 and so on of these sizes, with rows of 1 KiB under SGD. All read the same ids.
  static SmallJob jobWith(const std::vector<int64_t> &mebibytes, int batch = 8,
                          int distinctIds = 2) {
    SmallJob job{.rows = "id,label\n",
                 .inputs = "id = { columns = ['id'] }",
                 .train = fmt::format("batch = {}", batch)};
    std::string parameters, ops = "  %s0 = constant {value = f32[] 0} : f32[]\n";
    for (const auto [table, size] : llvm::enumerate(mebibytes)) {
      parameters += fmt::format("parameter t{} : f32[{},256] init constant {{value = 0}}\n", table,
                                size * 1024);
      ops += fmt::format("  %t{0} = read {{parameter = t{0}}} : f32[{1},256]\n"
                         "  %r{0} = lookup %t{0}, %id : f32[B,256]\n"
                         "  %s{2} = add %s{0}, %r{0} : f32[B,256]\n",
                         table, size * 1024, table + 1);
    }
    job.model = fmt::format("{}program @model.forward(%id: i64[B]) {{\n{}"
                            "  %y = reduce_sum %s{} {{axes = [1]}} : f32[B]\n  return %y\n}}",
                            parameters, ops, mebibytes.size());
    for (int row = 0; row < 2 * batch; ++row)
      job.rows += fmt::format("{},1\n", row % distinctIds);
    return job;
  }

  tools::Planned plan(const SmallJob &job, tools::ClusterOptions cluster,
                      const tools::PlanningOptions &options = {}) const {
    cluster.mode = cluster.mode.value_or(ir::Mode::Auto);
    return tools::loadPlanned(job.write(dir), cluster, options);
  }

  static std::vector<std::pair<Placement, Reason>> choicesOf(const tools::Planned &planned) {
    std::vector<std::pair<Placement, Reason>> choices;
    for (const passes::TableChoice &choice : planned.choices) {
      const auto group = llvm::find_if(planned.plan.groups, [&](const ir::Group &candidate) {
        return candidate.parameters.front() == choice.table;
      });
      choices.emplace_back(group->placement, choice.reason);
    }
    return choices;
  }

  TempDir dir;
};

TEST_F(AutoMode, CountsTheDistinctIdsOfTheFirstBatches) {
  const tools::Planned planned =
      plan(jobWith({1}, /*batch=*/400, /*distinctIds=*/150), {.trainers = 4});
  EXPECT_EQ(planned.choices.at(0).ids.inLocalBatch, 100);
  EXPECT_EQ(planned.choices.at(0).ids.inGlobalBatch, 150);
}

TEST_F(AutoMode, TakesNoIdToRepeatWithoutData) {
  const tools::Planned planned =
      plan(jobWith({1}, /*batch=*/400), {.trainers = 4}, {.train = {dir.path("absent.csv")}});
  EXPECT_EQ(planned.choices.at(0).ids.inLocalBatch, 100);
  EXPECT_EQ(planned.choices.at(0).ids.inGlobalBatch, 400);
}

TEST_F(AutoMode, ReplicatesATableWithFewDistinctIdsAndShardsOneWithMany) {
  EXPECT_THAT(choicesOf(plan(jobWith({8}, 8192, /*distinctIds=*/2), {.trainers = 4})),
              ElementsAre(Pair(Placement::Replicated, Reason::NotWorthExchanges)));
  EXPECT_THAT(choicesOf(plan(jobWith({8}, 8192, /*distinctIds=*/8192), {.trainers = 4})),
              ElementsAre(Pair(Placement::Sharded, Reason::Fastest)));
}

TEST_F(AutoMode, StaysWithinAnyLimitThatSomePlacementMeets) {
  const SmallJob job = jobWith({64, 16, 32});
  for (const int64_t limit : {200, 100, 60, 30}) {
    const ir::Module made = plan(job, {.trainers = 4, .memoryPerRole = limit * kMebibyte}).plan;
    EXPECT_LE(passes::footprintOf(made, {}, passes::Process::trainer(0)).total(),
              limit * kMebibyte);
  }
  EXPECT_THAT(choicesOf(plan(jobWith({64}), {.trainers = 4, .memoryPerRole = 30 * kMebibyte})),
              ElementsAre(Pair(Placement::Sharded, Reason::Fastest)));
}

// Only {5, 4} and {3, 3, 3} fit, one on each role.
TEST_F(AutoMode, FillsTheServersAndTheTrainersAlike) {
  const tools::Planned planned =
      plan(jobWith({30, 50, 30, 40, 30}),
           {.trainers = 1, .servers = 1, .memoryPerRole = 91 * kMebibyte});
  const auto choices = choicesOf(planned);
  EXPECT_EQ(choices[1].first == Placement::Servers, choices[3].first == Placement::Servers);
  EXPECT_THAT(choices, testing::Contains(Pair(testing::_, Reason::FasterDoNotFit)));
}

// The batch is large, so that each placement has much working memory of its own.
TEST_F(AutoMode, FitsWhereverAPlacementByHandDoes) {
  const SmallJob job = jobWith({20, 17, 34}, /*batch=*/12'000, /*distinctIds=*/12'000);
  constexpr std::array kNames{"replicated", "sharded", "servers"};
  for (size_t combination = 0; combination < 27; ++combination) {
    SmallJob byHand = job;
    for (size_t table = 0, rest = combination; table < 3; ++table, rest /= 3)
      byHand.train += fmt::format("\n[tables.t{}]\nplacement = '{}'", table, kNames[rest % 3]);
    const ir::Module made = plan(byHand, {.trainers = 3, .servers = 1}).plan;
    const passes::RowsRead read = passes::rowsRead(made, passes::idListsOf(made, {}));
    const int64_t limit = std::max(footprintOf(made, read, passes::Process::trainer(0)).total(),
                                   footprintOf(made, read, passes::Process::server(0)).total());
    EXPECT_NO_THROW(plan(job, {.trainers = 3, .servers = 1, .memoryPerRole = limit + 4096}))
        << byHand.train;
  }
}

TEST_F(AutoMode, KeepsTheJobsPlacementAndNeverReplicatesATableThatGrows) {
  SmallJob job = jobWith({1, 1});
  job.train += "\n[tables.t0]\nplacement = 'replicated'\n[tables.t1]\nkind = 'hashed'";
  EXPECT_THAT(choicesOf(plan(job, {.trainers = 2})),
              ElementsAre(Pair(Placement::Replicated, Reason::SetByJob),
                          Pair(Placement::Sharded, Reason::Fastest)));
}

TEST_F(AutoMode, RefusesTablesThatFitNowhere) {
  EXPECT_THAT(
      errorOf([&] { plan(jobWith({64, 16}), {.trainers = 2, .memoryPerRole = 39 * kMebibyte}); }),
      AllOf(HasSubstr("under no placement"), HasSubstr("needs 40.0 MiB"),
            HasSubstr("the 39.0 MiB that --memory-per-role allows"),
            HasSubstr("'t0' takes 64.0 MiB"), HasSubstr("add --trainers")));
  EXPECT_THAT(errorOf([&] { plan(jobWith({100'000'000 / 64}), {.trainers = 2}); }),
              HasSubstr("that this machine has for each of 2 roles"));
}

TEST_F(AutoMode, TheLimitHoldsInAnyOtherModeToo) {
  const auto inMode = [&](ir::Mode mode) {
    return plan(jobWith({64}), {.mode = mode, .trainers = 2, .memoryPerRole = 40 * kMebibyte});
  };
  EXPECT_THAT(errorOf([&] { inMode(ir::Mode::Allreduce); }),
              AllOf(HasSubstr("trainer 0 needs 64.0 MiB"), HasSubstr("--mode auto")));
  EXPECT_TRUE(inMode(ir::Mode::Sharded).plan.isPlan());
}

TEST_F(AutoMode, RolesThatStartApartGoByNothingThatAServerLacks) {
  const SmallJob job = jobWith({1}, /*batch=*/400);
  EXPECT_THAT(errorOf([&] { plan(job, {.trainers = 2, .servers = 1}, {.rolesHere = 1}); }),
              HasSubstr("give --memory-per-role"));
  const tools::Planned planned =
      plan(job, {.trainers = 2, .servers = 1, .memoryPerRole = 99 * kMebibyte}, {.rolesHere = 1});
  EXPECT_EQ(planned.choices.at(0).ids.inLocalBatch, 200);
}

} // namespace
} // namespace shardc::test
