// The jobs are large enough that a server splits each of its loops.
#include "runtime/kernels/cpu/cpu_device.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/driver.h"

#include <span>

namespace shardc::test {
namespace {

constexpr int kTableRows = 9000, kBatch = 6000;

Weights trainWith(const SmallJob &job, const ir::Cluster &cluster, int serverThreads) {
  const auto host = [&](runtime::Peer self, std::unique_ptr<runtime::Channel> channel, auto run) {
    run(*channel, *runtime::makeCpuDevice(self.role == ir::Role::Server ? serverThreads : 1));
  };
  const TempDir dir, out;
  tools::train(compile(job.write(dir), cluster), {.checkpoints = {.out = out.path()}, .host = host},
               [](const runtime::RunEvent &) {});
  return weightsIn(out.path());
}

/// Two tables that share their ids, a third with other ids, and a dense weight.
SmallJob largeJob(const std::string &tables) {
  SmallJob job{.model = R"(
parameter wide : f32[9000,20] init normal {std = 0.1}
parameter narrow : f32[9000,1] init normal {std = 0.1}
parameter other : f32[9000,20] init normal {std = 0.1}
parameter up : f32[20,51] init normal {std = 0.1}
parameter down : f32[51,1] init normal {std = 0.1}
program @model.forward(%a: i64[B], %b: i64[B]) {
  %wide = read {parameter = wide} : f32[9000,20]
  %narrow = read {parameter = narrow} : f32[9000,1]
  %other = read {parameter = other} : f32[9000,20]
  %up = read {parameter = up} : f32[20,51]
  %down = read {parameter = down} : f32[51,1]
  %first = lookup %wide, %a : f32[B,20]
  %bias = lookup %narrow, %a : f32[B,1]
  %second = lookup %other, %b : f32[B,20]
  %both = add %first, %second : f32[B,20]
  %hidden = matmul %both, %up : f32[B,51]
  %score = matmul %hidden, %down : f32[B,1]
  %y = add %score, %bias : f32[B,1]
  return %y
})",
               .rows = "a,b,label\n",
               .optimizer = "rule = \"adagrad\"\nlr = 0.1",
               .inputs = "a = { columns = [\"a\"] }\nb = { columns = [\"b\"] }",
               .train = fmt::format("batch = {}\n{}", kBatch, tables)};
  // The last batch leaves a trainer with no rows.
  for (int64_t row = 0; row < 2 * kBatch + 2; ++row)
    job.rows += fmt::format("{},{},{}\n", row * row % 8999, row * 7 % kTableRows, row % 2);
  return job;
}

TEST(ServerThreads, ChangeNoBit) {
  for (const char *tables : {"", "[tables.other]\nkind = \"hashed\"\nmax_rows = 5000"}) {
    const SmallJob job = largeJob(tables);
    const Weights one = trainWith(job, syncCluster(3, 1), 1);
    EXPECT_TRUE(trainWith(job, syncCluster(3, 1), 2) == one) << tables;
    EXPECT_TRUE(trainWith(job, syncCluster(3, 1), 5) == one) << tables;
    EXPECT_TRUE(trainWith(job, syncCluster(3, 2), 3) == one) << tables;
  }
}

// From zeros, a step of SGD on the squared error moves each weight of a row by
// 2 * lr * label / batch for each example that has the row.
TEST(ServerThreads, ApplyEachExampleOnce) {
  SmallJob job{.model = R"(
parameter items : f32[9000,20] init constant {value = 0}
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[9000,20]
  %row = lookup %items, %id : f32[B,20]
  %y = reduce_sum %row {axes = [1]} : f32[B]
  return %y
})",
               .rows = "id,label\n",
               .optimizer = "rule = \"sgd\"\nlr = 4096",
               .inputs = "id = { columns = [\"id\"] }",
               .train = "batch = 8192"};
  std::vector<float> expected(size_t{kTableRows} * 20);
  for (int64_t row = 0; row < 8192; ++row) {
    const int64_t id = row * row % 8999, label = 1 + row % 3;
    job.rows += fmt::format("{},{}\n", id, label);
    for (float &weight : std::span(expected).subspan(id * 20, 20))
      weight += static_cast<float>(label);
  }
  EXPECT_TRUE(trainWith(job, syncCluster(3, 1), 3).at("items") == expected);
}

} // namespace
} // namespace shardc::test
