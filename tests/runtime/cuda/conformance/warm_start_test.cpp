#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/small_jobs.h"

namespace shardc::test {
namespace {

/// On day 2, `items` has grown, `w` is fresh, and rows of `users` from day 1 expire.
std::string writeJobOfDay(const TempDir &dir, int day) {
  SmallJob job{.model = fmt::format(R"(
parameter items : f32[{0}] init normal {{std = 1}}
parameter users : f32[1] init normal {{std = 1}}
parameter w : f32[] = [0.5]
program @model.forward(%user: i64[B], %item: i64[B]) {{
  %items = read {{parameter = items}} : f32[{0}]
  %users = read {{parameter = users}} : f32[1]
  %w = read {{parameter = w}} : f32[]
  %u = lookup %users, %user : f32[B]
  %i = lookup %items, %item : f32[B]
  %sum = add %u, %i : f32[B]
  %y = mul %sum, %w : f32[B]
  return %y
}})",
                                    20 * day),
               .rows = "user,item,label\n",
               .modelKeys = day == 1 ? "" : "fresh = ['w']",
               .optimizer = "rule = 'adam'\nlr = 0.1\n[optimizer.tables]\nrule = 'adagrad'",
               .inputs = "user.columns = 'user'\nitem.columns = 'item'",
               .train = "batch = 30\n[tables.users]\nkind = 'hashed'\nexpire_after = 3"};
  for (int row = 0; row < 300; ++row)
    job.rows += fmt::format("{},{},{}\n", row * row * day % 397, row % (20 * day), row % 3);
  return job.write(dir);
}

TEST(NextDay, GrowsAndExpiresAsOnTheCpu) {
  const auto afterTwoDays = [](const ir::Cluster &cluster) {
    const TempDir dir;
    trainIn({.out = dir.path("1")}, writeJobOfDay(dir, 1), cluster);
    return trainIn({.out = dir.path("2"), .initFrom = dir.path("1")}, writeJobOfDay(dir, 2),
                   cluster)
        .weights;
  };
  const Weights expected = afterTwoDays({});
  const TrainersOn backEnd(openBackEnd);
  for (const ir::Cluster &cluster : {ir::Cluster(), allreduceOnGpus(), hybridOnGpus()})
    EXPECT_LE(largestDifference(afterTwoDays(cluster), expected), 1e-4) << testNameOf(cluster);
}

} // namespace
} // namespace shardc::test
