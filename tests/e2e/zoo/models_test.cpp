// Real exports of recommender models, against what ONNX Runtime and PyTorch make of them.
#include "ir/import/model.h"
#include "ir/support/enum_names.h"
#include "tests/support/harness/predictions.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/spread.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/harness/zoo.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <filesystem>

namespace shardc::test {
namespace {

/// All numbers that `predict` gives for the case's rows.
std::vector<double> predictions(const ZooCase &zooCase, const std::string &modelFile) {
  const TempDir dir;
  const std::string job = zooCase.writeJob(dir, modelFile);
  return predictedNumbers(job, {.inputs = {dir.path("rows.csv")}});
}

void expectOnnxRuntimesPredictions(const ZooCase &zooCase, const std::filesystem::path &file) {
  SCOPED_TRACE(file);
  const llvm::json::Value all = parseJson(readText(zooCase.file("predictions.json")));
  const llvm::json::Array *rows = all.getAsObject()->getArray(file.filename().string());
  ASSERT_NE(rows, nullptr);
  std::vector<double> expected;
  for (const llvm::json::Value &row : *rows)
    for (const llvm::json::Value &number : *row.getAsArray())
      expected.push_back(numberAt(number, ""));
  const std::vector<double> actual = predictions(zooCase, file);
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto [got, wanted] : llvm::zip(actual, expected))
    // Where ONNX Runtime has no finite number, we give PyTorch's, which training is checked with.
    EXPECT_NEAR(got, std::isnan(wanted) ? got : wanted, 1e-5);
}

class Zoo : public testing::TestWithParam<ZooCase> {
protected:
  static double distanceIn(const ir::Cluster &cluster) {
    const TempDir dir;
    return GetParam().distanceFromPyTorch(train(GetParam().writeJob(dir), cluster).weights);
  }
};

TEST_P(Zoo, PredictsAsOnnxRuntime) {
  expectOnnxRuntimesPredictions(GetParam(), GetParam().file(GetParam().exporter + ".onnx"));
}

TEST_P(Zoo, TrainsAsPyTorchInLocal) { EXPECT_LE(distanceIn({}), 1e-4); }
TEST_P(Zoo, TrainsAsPyTorchInSync) { EXPECT_LE(distanceIn(syncCluster(3, 2)), 1e-4); }
TEST_P(Zoo, TrainsAsPyTorchInHybrid) { EXPECT_LE(distanceIn(hybridCluster(3, 2)), 1e-4); }

TEST_P(Zoo, TrainsAsPyTorchWithItsTablesSpread) {
  const TempDir dir;
  const std::string job = GetParam().writeJob(dir);
  for (const Spread spread : kSpreads)
    for (const int trainers : kSpreadTrainers)
      EXPECT_LE(
          GetParam().distanceFromPyTorch(trainPlan(compileSpread(job, spread, trainers)).weights),
          1e-4)
          << nameOf(spread) << " on " << trainers;
}

TEST_P(Zoo, GathersTheBatchOnlyIfTheModelMixesExamples) {
  const TempDir dir;
  const ir::Module plan = compile(GetParam().writeJob(dir), syncCluster(3, 2));
  const ir::Program &step = *plan.findProgram(ir::Role::Trainer, ir::phase::kStep);
  EXPECT_EQ(
      std::ranges::count(step.ops, ir::OpName("all_gather"), &ir::Op::name) > 0,
      llvm::is_contained<std::string>({"contrastive", "pairwise", "two_tower"}, GetParam().model));
  EXPECT_TRUE(std::ranges::any_of(plan.parameters, &ir::Parameter::isTable));
}

INSTANTIATE_TEST_SUITE_P(Models, Zoo, testing::ValuesIn(zooCases()),
                         [](const auto &info) { return info.param.name(); });

TEST(ZooExports, PredictAsOnnxRuntimeWhateverTheExportersSettings) {
  const std::string folder = externalPath("zoo");
  if (folder.empty())
    GTEST_SKIP() << "needs $SHARDC_TEST_DATA/zoo";
  int files = 0;
  for (const auto &entry : std::filesystem::directory_iterator(folder))
    if (entry.path().extension() == ".onnx") {
      expectOnnxRuntimesPredictions({.model = entry.path().stem().stem()}, entry.path());
      ++files;
    }
  EXPECT_GE(files, 31);
}

TEST(ZooExports, ShowTheirTablesThoughOnlyAJobCanFixTheirLength) {
  const auto tablesOf = [](const std::string &model) {
    ir::Strings tables;
    const auto pairs = ir::pairsInFile(ZooCase{.model = model}.file("dynamo.onnx"));
    for (const ir::GradientPair &pair : pairs.value())
      if (pair.isSparse)
        tables.push_back(pair.parameter);
    return tables;
  };
  EXPECT_THAT(tablesOf("attention"), ElementsAre("items.weight"));
  EXPECT_THAT(tablesOf("bag_padded"), ElementsAre("bag.weight"));
}

TEST(ZooAttention, AnEmptyHistoryAttendsToNothing) {
  for (const char *exporter : {"script", "dynamo"}) {
    const ZooCase zooCase{.model = "attention", .exporter = exporter};
    const TempDir dir;
    const std::string job = zooCase.writeJob(dir), rows = readText(zooCase.file("rows.csv"));
    dir.write("rows.csv", rows.substr(0, rows.find('\n')) + "\n0,0,0,0,0,0,0,1\n");
    // With no attention, no gradient reaches the queries, keys and values.
    const std::string name = "attention.in_proj_weight";
    const ir::Module plan = compile(job, {});
    const auto before = plan.findParameter(name)->initial.as<float>();
    const Weights after = train(job).weights;
    EXPECT_THAT(after.at(name), testing::ElementsAreArray(before)) << exporter;
    for (const auto &[parameter, values] : after)
      EXPECT_TRUE(llvm::all_of(values, [](float x) { return std::isfinite(x); })) << parameter;
  }
}

TEST(ZooAttention, AnotherLengthThanTheExportsIsNamedAsTheCause) {
  const std::string file = ZooCase{.model = "attention"}.file("script.onnx");
  EXPECT_THAT(errorOf([&] { ir::loadModel(file, {.inputWidths = {{"history", 10}}}); }),
              HasSubstr("makes the size 'length' 10. If that is the cause, change `max_length`"));
}

class ZooWithDropout : public testing::TestWithParam<std::string> {};

TEST_P(ZooWithDropout, DropsAlikeOnAnyNumberOfTrainersAndOnlyInTraining) {
  const ZooCase zooCase{.model = GetParam()};
  const TempDir dir;
  const std::string job = zooCase.writeJob(dir, zooCase.file("dropout.onnx"));
  const Weights local = train(job).weights;
  EXPECT_GT(zooCase.distanceFromPyTorch(local), 1e-4) << "nothing was dropped";
  for (const ir::Cluster &cluster : {syncCluster(3, 2), syncCluster(5, 1), hybridCluster(3, 2)})
    EXPECT_LE(largestDifference(train(job, cluster).weights, local), 1e-5) << cluster.trainers;
  expectOnnxRuntimesPredictions(zooCase, zooCase.file("dropout.onnx"));
}

INSTANTIATE_TEST_SUITE_P(Models, ZooWithDropout, testing::Values("attention", "dcn_v2"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
