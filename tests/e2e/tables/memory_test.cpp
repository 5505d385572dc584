#include "passes/analysis/memory_cost.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

double explainedMebibytes(int width, const std::string &keys, const ir::Cluster &cluster,
                          passes::Process process) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.model = fmt::format(R"(
parameter items : f32[10,{0}]
program @model.forward(%id: i64[B]) {{
  %items = read {{parameter = items}} : f32[10,{0}]
  %rows = lookup %items, %id : f32[B,{0}]
  %y = reduce_sum %rows {{axes = [1]}} : f32[B]
  return %y
}})",
                          width);
  job.optimizer = "rule = 'adagrad'";
  job.train = "batch = 4096\n[tables.items]\nkind = 'hashed'\ninit = { kind = 'zeros' }\n" + keys;
  const ir::Module plan = compile(job.write(dir), cluster);
  return static_cast<double>(passes::footprintOf(plan, {}, process).total()) / (1 << 20);
}

// Each figure is the peak resident size of a run that filled and saved the table, less that of a
// run with few rows.
TEST(ExplainedMemory, IsWithinATenthOfWhatAFullHashedTableTook) {
  const passes::Process trainer = passes::Process::trainer(0), server = passes::Process::server(0);
  EXPECT_NEAR(explainedMebibytes(1, "max_rows = 4_000_000", {}, trainer), 211, 21);
  EXPECT_NEAR(
      explainedMebibytes(8, "max_rows = 4_000_000\nadmit_after = 2", syncCluster(1, 2), server),
      341, 34);
}

TEST(ExplainedMemory, GivesATableOfOneVirtualShardToOneServer) {
  const auto on = [](int server) {
    return explainedMebibytes(1024, "max_rows = 1024", syncCluster(1, 2),
                              passes::Process::server(server));
  };
  EXPECT_NEAR(on(0) - on(1), 8, 0.1);
}

TEST(ExplainedMemory, CountsAReplicatedTableOnTheTrainersAlone) {
  const auto growthOn = [](passes::Process process) {
    const std::string keys = "placement = 'replicated'\nmax_rows = ";
    return explainedMebibytes(1024, keys + "2047", syncCluster(2, 2), process) -
           explainedMebibytes(1024, keys + "1023", syncCluster(2, 2), process);
  };
  EXPECT_NEAR(growthOn(passes::Process::trainer(1)), 8, 0.1);
  EXPECT_EQ(growthOn(passes::Process::server(0)), 0);
}

} // namespace
} // namespace shardc::test
