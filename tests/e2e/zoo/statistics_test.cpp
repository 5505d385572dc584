// A batch norm trains on the statistics that it is served with, wherever those do not move.
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

TEST(FrozenBatchNorm, HasPyTorchsLossInEvaluationModeOnAnyCluster) {
  const std::string job = sourcePath("tests/fixtures/cases/frozen_batch_norm/job.toml");
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(3, 2), allreduceCluster(2),
                                     asyncCluster(2, 1), geoCluster(2, 1, 1)})
    EXPECT_NEAR(*train(job, cluster).result.trainLoss, 0.6741, 1e-4) << testNameOf(cluster);
}

/// One step of SGD on x = 0 and 2, whose own mean and variance are 1, with labels of 0.
Outcome normalizing(const std::string &nodes, const std::string &frozen) {
  const TempDir dir;
  dir.write("model.onnx",
            onnxBytes("(float[N,1] x) => (float y) <float[1] scale = {1}, float[1] shift = {0}, "
                      "float[1] mean = {4}, float[1] variance = {16}, float[1] w = {1}> {" +
                      nodes + " y = Mul(z, w) }"));
  dir.write("rows.csv", "x,label\n0,0\n2,0\n");
  return train(dir.write("job.toml", "model = { file = 'model.onnx', frozen = [" + frozen + R"(] }
loss.kind = "mse"
optimizer = { rule = "sgd", lr = 0.1 }
data = { train = "rows.csv", inputs = { x.columns = "x", label.columns = "label" } })"));
}

constexpr const char *kLayer = "z = BatchNormalization(x, scale, shift, mean, variance)";
// The outputs are -4 / 4 and -2 / 4.
constexpr double kLossOnStoredStatistics = (1 + 0.25) / 2;

TEST(FrozenBatchNorm, TrainsWhatFollowsAWhollyFrozenLayer) {
  const Outcome outcome = normalizing(kLayer, "'scale', 'shift', 'mean', 'variance'");
  EXPECT_NEAR(outcome.weights.at("w").front(), 1 - 0.1 * 2 * kLossOnStoredStatistics, 1e-5);
  EXPECT_THAT(outcome.weights.at("mean"), ElementsAre(4));
}

TEST(FrozenBatchNorm, TakesTheBatchsStatisticOnlyForOneThatMoves) {
  EXPECT_NEAR(*normalizing(kLayer, "'scale', 'shift'").result.trainLoss, 1, 1e-4);
  EXPECT_NEAR(*normalizing(kLayer, "'variance'").result.trainLoss, 1.0 / 16, 1e-4);
  // Around the frozen mean, the batch's variance is 10.
  EXPECT_NEAR(normalizing(kLayer, "'mean'").weights.at("variance").front(), 0.9 * 16 + 1, 1e-4);
}

TEST(FrozenBatchNorm, StatisticsThatAreConstantsAreFrozen) {
  const Outcome outcome =
      normalizing("m = Constant<value = float[1] {4}>() v = Constant<value = float[1] {16}>() "
                  "z = BatchNormalization(x, scale, shift, m, v)",
                  "");
  EXPECT_NEAR(*outcome.result.trainLoss, kLossOnStoredStatistics, 1e-5);
}

TEST(FrozenBatchNorm, ALayerInEvaluationModeBesideOneInTrainingModeIsFrozen) {
  const Outcome outcome =
      normalizing(std::string(kLayer) +
                      " one = Constant<value = float[1] {1}>()"
                      " other, a, b = BatchNormalization<training_mode = 1>(x, w, w, one, one)",
                  "");
  EXPECT_NEAR(*outcome.result.trainLoss, kLossOnStoredStatistics, 1e-5);
  EXPECT_THAT(outcome.weights.at("mean"), ElementsAre(4));
}

} // namespace
} // namespace shardc::test
