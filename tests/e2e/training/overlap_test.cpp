#include "ir/core/op_def.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/ADT/STLExtras.h>

#include <random>

namespace shardc::test {
namespace {

/// A tower that needs no table, wide enough to be worth moving, then a layer over it and the rows.
SmallJob towerJob() {
  SmallJob job{.model = R"(
parameter items : f32[50,256] init normal {mean = 0, std = 0.1}
parameter tower : f32[1,256] init normal {mean = 0, std = 0.1}
parameter top : f32[256,256] init normal {mean = 0, std = 0.01}
program @model.forward(%id: i64[B], %x: f32[B,1]) {
  %items = read {parameter = items} : f32[50,256]
  %tower = read {parameter = tower} : f32[1,256]
  %top = read {parameter = top} : f32[256,256]
  %e = lookup %items, %id : f32[B,256]
  %wide = matmul %x, %tower : f32[B,256]
  %h = tanh %wide : f32[B,256]
  %both = add %e, %h : f32[B,256]
  %mixed = matmul %both, %top : f32[B,256]
  %y = reduce_sum %mixed {axes = [1]} : f32[B]
  return %y
})",
               .rows = "id,x,label\n",
               .optimizer = "rule = \"momentum\"\nlr = 0.002\nmomentum = 0.5",
               .inputs = "id = { columns = [\"id\"] }\nx = { columns = [\"x\"] }",
               .train = "batch = 384"};
  std::mt19937_64 random(1);
  for (int row = 0; row < 1000; ++row)
    job.rows += fmt::format("{},{},{}\n", random() % 50, random() % 3, random() % 2);
  return job;
}

/// How many ops the step runs between the first op of one name and the first of the other.
int64_t opsBetween(const ir::Module &plan, ir::OpName start, ir::OpName wait) {
  const std::vector<ir::Op> &ops = plan.findProgram(ir::Role::Trainer, ir::phase::kStep)->ops;
  const auto first = [&](ir::OpName name) {
    return llvm::find_if(ops, [&](const ir::Op &op) { return op.is(name); });
  };
  return first(wait) - first(start) - 1;
}

TEST(Overlap, ReorderedStepsGetTheAnswerOfLocal) {
  const TempDir dir;
  const std::string job = towerJob().write(dir);
  EXPECT_GT(opsBetween(compile(job, hybridCluster(3, 2)), "pull_start", "pull_wait"), 0);
  EXPECT_EQ(opsBetween(compile(job, syncCluster(3, 2)), "pull_start", "pull_wait"), 0)
      << "the tower's weights are pulled too";
  const Weights local = train(job).weights;
  for (const ir::Cluster &cluster : {hybridCluster(3, 2), allreduceCluster(3), syncCluster(3, 1)})
    EXPECT_LE(largestDifference(train(job, cluster).weights, local), 1e-5) << testNameOf(cluster);
}

} // namespace
} // namespace shardc::test
