#include "ir/support/enum_names.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/layered_job.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/spread.h"
#include "tests/support/harness/stateful_jobs.h"
#include "tests/support/harness/two_towers.h"
#include "tests/support/harness/zoo.h"
#include "tools/driver/load.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::test {
namespace {

constexpr double kRounding = 1e-4;

using CaseAndMode = std::tuple<std::string, std::string>;

ir::Cluster clusterNamed(const std::string &mode) {
  const std::map<std::string, ir::Cluster> clusters{{"local", {}},
                                                    {"sync", syncCluster(ranksUpTo(3), 2)},
                                                    {"allreduce", allreduceOnGpus()},
                                                    {"hybrid", hybridOnGpus()},
                                                    {"sharded", shardedCluster(ranksUpTo(3))}};
  return clusters.at(mode);
}

std::string nameOfCaseAndMode(const testing::TestParamInfo<CaseAndMode> &info) {
  return std::get<0>(info.param) + "_" + std::get<1>(info.param);
}

class ReferenceOnGpu : public testing::TestWithParam<CaseAndMode> {};

TEST_P(ReferenceOnGpu, LandsOnPyTorchsWeightsAndMetrics) {
  const auto &[name, mode] = GetParam();
  const Outcome outcome = trainOnBackEnd(referenceFile(name), clusterNamed(mode));
  expectReference(name, outcome.weights, toJson(outcome.result));
}

INSTANTIATE_TEST_SUITE_P(Training, ReferenceOnGpu,
                         testing::Combine(testing::Values("deepfm", "two_tower", "batch_norm"),
                                          testing::Values("local", "sync", "allreduce", "hybrid")),
                         nameOfCaseAndMode);

void expectTheCpusWeights(const std::string &job, const ir::Cluster &cluster) {
  const Outcome expected = train(job, cluster), actual = trainOnBackEnd(job, cluster);
  EXPECT_LE(largestDifference(actual.weights, expected.weights), kRounding) << testNameOf(cluster);
  EXPECT_NEAR(actual.result.trainLoss.value_or(-1), expected.result.trainLoss.value_or(1),
              kRounding);
}

class ZooOnGpu : public testing::TestWithParam<ZooCase> {};

TEST_P(ZooOnGpu, TrainsAsPyTorch) {
  const TempDir dir;
  EXPECT_LE(GetParam().distanceFromPyTorch(trainOnBackEnd(GetParam().writeJob(dir)).weights),
            kRounding);
}

INSTANTIATE_TEST_SUITE_P(Training, ZooOnGpu, testing::ValuesIn(zooCases()),
                         [](const auto &info) { return info.param.name(); });

/// Each case takes each number of trainers once, and each way of spreading its tables once.
/// SHARDC_TEST_ALL_SPREADS asks for all nine pairs.
void forSomeSpreads(const std::string &job, const std::function<void(const Outcome &)> &check) {
  const bool takesAll = std::getenv("SHARDC_TEST_ALL_SPREADS") != nullptr;
  const size_t turn = std::strlen(testing::UnitTest::GetInstance()->current_test_info()->name());
  for (const auto [row, trainers] : llvm::enumerate(kSpreadTrainers))
    for (const auto [column, spread] : llvm::enumerate(kSpreads))
      if (takesAll || (row + turn) % kSpreads.size() == column) {
        SCOPED_TRACE(fmt::format("{} on {}", nameOf(spread), trainers));
        const TrainersOn backEnd(openBackEnd);
        check(trainPlan(compileSpread(job, spread, ranksUpTo(trainers))));
      }
}

TEST_P(ZooOnGpu, TrainsAsPyTorchWithItsTablesSpread) {
  const TempDir dir;
  forSomeSpreads(GetParam().writeJob(dir), [](const Outcome &outcome) {
    EXPECT_LE(GetParam().distanceFromPyTorch(outcome.weights), kRounding);
  });
}

class SpreadOnGpus : public testing::TestWithParam<std::string> {};

TEST_P(SpreadOnGpus, LandsOnPyTorchsWeightsAndMetrics) {
  forSomeSpreads(referenceFile(GetParam()), [](const Outcome &outcome) {
    expectReference(GetParam(), outcome.weights, toJson(outcome.result));
  });
}

INSTANTIATE_TEST_SUITE_P(Training, SpreadOnGpus, testing::ValuesIn(referenceCases()),
                         [](const auto &info) { return info.param; });

TEST(Training, DropoutDrawsWhatTheCpuDraws) {
  const TempDir dir;
  const ZooCase attention{.model = "attention", .exporter = "script"};
  expectTheCpusWeights(attention.writeJob(dir, attention.file("dropout.onnx")), allreduceOnGpus());
}

TEST(Training, SampledNegativesAndRankedCandidatesAreThoseOfTheCpu) {
  const TempDir dir;
  const std::string job =
      TwoTowers{.data = "test = 'train.csv'", .retrieval = "query = 'u'\nitem = 'v'\nk = 3"}.write(
          dir);
  const Outcome expected = train(job);
  for (const ir::Cluster &cluster : {ir::Cluster(), hybridOnGpus(), clusterNamed("sharded")}) {
    const Outcome actual = trainOnBackEnd(job, cluster);
    EXPECT_LE(largestDifference(actual.weights, expected.weights), kRounding);
    EXPECT_EQ(actual.result.test->retrieval.at(0).ndcg, expected.result.test->retrieval.at(0).ndcg);
  }
}

/// Noise, a negative for each example, and negatives that the batch shares.
SmallJob samplingJob() {
  SmallJob job = lookupJob("strict");
  job.model = R"(
parameter items : f32[5] = [0.1, -0.2, 0.3, 0.4, -0.5]
parameter shared : f32[5] = [0.5, 0.1, -0.3, 0.2, 0.4]
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[5]
  %shared = read {parameter = shared} : f32[5]
  %keys = example_keys : i64[B]
  %step = step_count : i64[]
  %five = constant {value = i64[] 5} : i64[]
  %own = random %keys, %five {kind = integer, width = 3, name = own} : i64[B,3]
  %all = random %step, %five {kind = integer, width = 3, name = all} : i64[3]
  %noise = random %keys {kind = normal, width = 3, name = noise} : f32[B,3]
  %gain = random %step {kind = uniform, width = 3, name = gain} : f32[3]
  %a = lookup %items, %own : f32[B,3]
  %b = lookup %shared, %all : f32[3]
  %c = lookup %items, %id : f32[B]
  %noisy = mul %a, %noise : f32[B,3]
  %scaled = mul %b, %gain : f32[3]
  %both = add %noisy, %scaled : f32[B,3]
  %sum = reduce_sum %both {axes = [1]} : f32[B]
  %y = add %sum, %c : f32[B]
  return %y
})";
  for (int row = 0; row < 12; ++row)
    job.rows += fmt::format("{},{}\n", row % 5, row % 2);
  return job;
}

TEST(Training, RandomOpsGiveTheWeightsOfLocalOnTheCpu) {
  const TempDir dir;
  const std::string job = samplingJob().write(dir);
  const Weights expected = train(job).weights;
  for (const char *mode : {"local", "sync", "hybrid"})
    EXPECT_LE(largestDifference(trainOnBackEnd(job, clusterNamed(mode)).weights, expected), 1e-5)
        << mode;
}

// Its slots are ragged, and it has a loss and an optimizer of its own.
TEST(Training, APaddleModelGivesTheCpusWeights) {
  expectTheCpusWeights(sourcePath("samples/wide_deep/job.toml"), {});
}

// With one trainer, neither depends on timing.
TEST(Training, AsyncAndGeoGiveTheCpusWeights) {
  expectTheCpusWeights(referenceFile("deepfm"), asyncCluster(1, 2, 0));
  expectTheCpusWeights(referenceFile("deepfm"), geoCluster(1, 2, 3));
}

TEST(Training, AReplicatedTableBesideAServedOneGivesTheCpusWeights) {
  const TempDir dir;
  SmallJob job = statefulJob(/*steps=*/4, /*epochs=*/2);
  job.train += "\n[tables.items]\nplacement = 'replicated'";
  for (const char *mode : {"sync", "hybrid"})
    expectTheCpusWeights(job.write(dir), clusterNamed(mode));
}

TEST(Training, APlanOfVersion1Runs) {
  ir::Module plan = tools::loadPlan(sourcePath("tests/fixtures/formats/plan-v1.plan"), {});
  tools::overrideFiles(plan.job->data.train, {referenceFile("two_tower", "train.csv")});
  tools::overrideFiles(plan.job->data.test, {referenceFile("two_tower", "test.csv")});
  const TrainersOn backEnd(openBackEnd);
  const Outcome outcome = trainPlan(plan);
  expectReference("two_tower", outcome.weights, toJson(outcome.result));
}

TEST(Training, StagesOnTwoGpusGiveTheCpusWeights) {
  if (ranksUpTo(2) < 2)
    GTEST_SKIP() << "this needs two GPUs";
  const TempDir dir;
  const LayeredJob job{chainOfThree(),
                       {{"first", 0, {"a"}}, {"second", 1, {"b"}}, {"third", 0, {"y"}}}};
  expectTheCpusWeights(job.write(dir), job.cluster());
}

TEST(Training, ARerunGivesTheSameBitsWithAnyServerCount) {
  EXPECT_EQ(trainOnBackEnd(referenceFile("deepfm"), syncCluster(3, 1)).weights,
            trainOnBackEnd(referenceFile("deepfm"), syncCluster(3, 2)).weights);
}

TEST(Training, ARerunGivesTheSameBitsOverNccl) {
  for (const char *mode : {"allreduce", "sharded"})
    EXPECT_EQ(trainOnBackEnd(referenceFile("deepfm"), clusterNamed(mode)).weights,
              trainOnBackEnd(referenceFile("deepfm"), clusterNamed(mode)).weights);
}

TEST(Training, AResumeCostsNoBit) {
  const TempDir dir;
  const TrainersOn backEnd(openBackEnd);
  const auto jobOf = [&](int64_t epochs) { return statefulJob(/*steps=*/4, epochs).write(dir); };
  for (const char *mode : {"local", "sharded"}) {
    const RunFolders folders{.out = dir.path(mode)};
    trainIn(folders, jobOf(1), clusterNamed(mode));
    EXPECT_EQ(trainIn(folders, jobOf(2), clusterNamed(mode)).weights,
              train(jobOf(2), clusterNamed(mode)).weights);
  }
}

TEST(Training, TheClipSumsAGradientThatIsNeverStored) {
  const TempDir dir;
  SmallJob job = statefulJob(/*steps=*/4, /*epochs=*/2);
  job.optimizer = "rule = 'sgd'\nlr = 1\nclip_global_norm = 0.1";
  expectTheCpusWeights(job.write(dir), {});
}

// As in sampling negatives within a batch. The ids of all trainers are gathered on the GPU.
TEST(Training, ALookupWaitsForIdsThatAreOnTheGpu) {
  const TempDir dir;
  SmallJob job{.rows = "x,z,id,other,label\n",
               .inputs = "x = { columns = ['x', 'z'] }\nid = { columns = ['id'] }\n"
                         "other = { columns = ['other'] }"};
  for (int row = 0; row < 24; ++row)
    job.rows += fmt::format("0.{},0.{},{},{},{}\n", row % 7, row % 5, row * 5 / 3 % 4, row / 5 % 4,
                            row % 2);
  for (const char *table : {"%h", "%first"}) {
    job.model = fmt::format(R"(
parameter w : f32[2,2] = [1, 0.5, -1, 2]
program @model.forward(%x: f32[B,2], %id: i64[B], %other: i64[B]) {{
  %w = read {{parameter = w}} : f32[2,2]
  %h = matmul %x, %w : f32[B,2]
  %first = lookup %h, %other : f32[B,2]
  %g = lookup {}, %id : f32[B,2]
  %y = reduce_sum %g {{axes = [1]}} : f32[B]
  return %y
}})",
                            table);
    expectTheCpusWeights(job.write(dir), allreduceCluster(ranksUpTo(2)));
  }
}

TEST(Training, TrainersWithEmptySharesKeepUp) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n1,1\n2,3\n1,2\n7,1\n2,0\n";
  job.train = "batch = 2";
  for (const char *mode : {"sync", "allreduce", "hybrid", "sharded"})
    expectTheCpusWeights(job.write(dir), clusterNamed(mode));
}

TEST(Training, AHashedTableGrowsAdmitsAndEvictsAsOnTheCpu) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n";
  for (int row = 0; row < 3000; ++row)
    job.rows += fmt::format("{},{}\n", row * row % 1999 * 1000003, row % 3);
  job.optimizer = "rule = 'sgd'\n[optimizer.tables]\nrule = 'momentum'\nlr = 0.5";
  for (const char *limits : {"", "admit_after = 2", "max_rows = 512"}) {
    job.train = fmt::format("batch = 200\n[tables.items]\nkind = 'hashed'\n"
                            "init = {{ kind = 'normal', std = 1 }}\n{}",
                            limits);
    expectTheCpusWeights(job.write(dir), {});
    expectTheCpusWeights(job.write(dir), clusterNamed("sharded"));
  }
}

// In geo, the norm is summed on the GPU, and the update runs on the host.
TEST(Training, TheClipLeavesOutRowsThatAreNotAdmitted) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n";
  for (int row = 0; row < 400; ++row)
    job.rows += fmt::format("{},{}\n", row * row % 199, row % 3);
  job.optimizer = "rule = 'sgd'\nlr = 0.5\nclip_global_norm = 0.01";
  job.train = "batch = 40\n[tables.items]\nkind = 'hashed'\nadmit_after = 2\n"
              "init = { kind = 'normal', std = 1 }";
  for (const ir::Cluster &cluster : {ir::Cluster(), geoCluster(1, 1, 3), clusterNamed("sharded")})
    expectTheCpusWeights(job.write(dir), cluster);
}

// The ReLU that cuBLASLt can fuse with a matmul would give 0.
TEST(Training, ANanPassesThroughAReluAfterAMatmul) {
  const TempDir dir;
  const SmallJob job{.model = R"(
parameter w : f32[2,2] = [1, 1, 1, 1]
parameter b : f32[2] = [1, 1]
program @model.forward(%x: f32[B,2]) {
  %w = read {parameter = w} : f32[2,2]
  %b = read {parameter = b} : f32[2]
  %nan = log %x : f32[B,2]
  %h = matmul %nan, %w : f32[B,2]
  %s = add %h, %b : f32[B,2]
  %r = relu %s : f32[B,2]
  %y = reduce_sum %r {axes = [1]} : f32[B]
  return %y
})",
                     .rows = "x,z,label\n1,1,1\n-1,1,1\n",
                     .inputs = "x = { columns = ['x', 'z'] }"};
  EXPECT_THAT(errorOf([&] { trainOnBackEnd(job.write(dir)); }, Fault::Failure),
              HasSubstr("the loss is not finite"));
}

TEST(Training, BadValuesGetTheCpusErrors) {
  const TempDir dir;
  const auto errorOn = [&](const SmallJob &job, Fault fault = Fault::BadInput) {
    return errorOf([&] { trainOnBackEnd(job.write(dir)); }, fault);
  };
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n1,1\n10,1\n";
  EXPECT_THAT(errorOn(job), AllOf(HasSubstr("rows.csv:3"), HasSubstr("id 10 is outside")));

  job = {.rows = "x,label\n1,1\n1,2\n", .loss = "kind = 'bce_with_logits'"};
  EXPECT_THAT(errorOn(job), AllOf(HasSubstr("rows.csv:3"), HasSubstr("the label 2")));

  job = {.rows = "x,label\n1,1\n3,1\n", .loss = "kind = 'bce'"};
  job.model.replace(job.model.find("[0]"), 3, "[1]");
  job.model.replace(job.model.find("return %y"), 9, "%p = relu %y : f32[B]\n  return %p");
  EXPECT_THAT(errorOn(job), HasSubstr("gives 3, which is not a probability"));

  job = {.rows = "x,label\n1,1\n1e30,1\n1,1\n1,1\n", .train = "batch = 1"};
  EXPECT_THAT(errorOn(job, Fault::Failure), AllOf(HasSubstr("step 2"), HasSubstr("not finite")));
}

} // namespace
} // namespace shardc::test
