#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

#include <cmath>
#include <mutex>

namespace shardc::test {
namespace {

using testing::FloatNear;

/// SGD at 0.1 on one feature, from a scale of 1 and running statistics of 0 and 1, which keep 0.9.
std::string oneFeatureJob(const TempDir &dir, const std::string &rows, int epochs = 1,
                          const std::string &frozen = "") {
  dir.write("rows.csv", "x,label\n" + rows);
  return dir.write("job.toml",
                   fmt::format(R"(
model = {{ file = "{}", frozen = [{}] }}
loss = {{ kind = "mse" }}
optimizer = {{ rule = "sgd", lr = 0.1 }}
train = {{ batch = 4, shuffle = false, epochs = {} }}
[data]
train = ["rows.csv"]
inputs = {{ x = {{ columns = ["x"] }}, label = {{ columns = ["label"] }} }}
)",
                               sourcePath("tests/fixtures/reference/one_batch_norm.onnx"), frozen,
                               epochs));
}

constexpr const char *kTwoClumps = "0,-1\n2,-1\n10,1\n12,1\n";

auto isAbout(double value, float tolerance = 1e-5F) {
  return ElementsAre(FloatNear(static_cast<float>(value), tolerance));
}

// With five trainers, one share is empty.
TEST(BatchNorm, TheStatisticsAreThoseOfTheGlobalBatch) {
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(2, 2), allreduceCluster(2),
                                     hybridCluster(2, 1), syncCluster(5, 1), allreduceCluster(5)}) {
    SCOPED_TRACE(fmt::format("{} with {}", testNameOf(cluster), cluster.trainers));
    const TempDir dir;
    const Weights weights = train(oneFeatureJob(dir, kTwoClumps), cluster).weights;
    EXPECT_THAT(weights.at("running_mean"), isAbout(0.1 * 6));
    EXPECT_THAT(weights.at("running_var"), isAbout(0.9 + 0.1 * 26));
    // The outputs are -6, -4, 4 and 6 over the root of 26. Per trainer, the scale would end at 0.8.
    EXPECT_THAT(weights.at("weight"), isAbout(1 - 0.1 * 2 * (1 - 5 / std::sqrt(26))));
  }
}

TEST(BatchNorm, TrainersThatGoApartWarnOnceAndAllCountInTheRunningMean) {
  const auto runningMeanIn = [](const ir::Cluster &cluster) {
    const TempDir dir;
    testing::internal::CaptureStderr();
    const Weights weights = train(oneFeatureJob(dir, kTwoClumps), cluster).weights;
    const std::string warnings = testing::internal::GetCapturedStderr();
    EXPECT_THAT(warnings, HasSubstr("statistics are per trainer"));
    EXPECT_EQ(warnings.find("warning"), warnings.rfind("warning")) << warnings;
    return weights.at("running_mean");
  };
  // The trainers' means are 1 and 11, and in async either may come first.
  EXPECT_THAT(runningMeanIn(asyncCluster(2, 1)),
              testing::AnyOf(isAbout(0.09 * 1 + 0.1 * 11), isAbout(0.09 * 11 + 0.1 * 1)));
  EXPECT_THAT(runningMeanIn(geoCluster(2, 1, 1)), isAbout(0.1 * (1 + 11) / 2));
}

TEST(BatchNorm, PushesThatWaitTogetherGiveTheMeanOfTheirStatistics) {
  constexpr int kSteps = 4;
  int pushes = 0, pulls = 0;
  std::optional<runtime::Payload> first;
  // The first push is held back until the last step, so that the next ones are queued behind it.
  const auto holdFirstPush = [&, mutex = std::make_shared<std::mutex>()](runtime::Peer self,
                                                                         ChannelTap &tap) {
    if (self.role == ir::Role::Trainer)
      tap.onSend = [&, mutex](runtime::Peer to, std::string_view edge, runtime::Payload &payload) {
        const std::scoped_lock lock(*mutex);
        pulls += edge == "step.pull" ? 1 : 0;
        if (edge == "step.push" && ++pushes == 1 && pulls < kSteps) {
          first = std::move(payload);
          return false;
        }
        if (first && pulls == kSteps)
          tap.inner().send(to, "step.push", *std::exchange(first, std::nullopt));
        return true;
      };
  };
  const TempDir dir;
  const std::string job = oneFeatureJob(dir, kTwoClumps, kSteps);
  const Weights weights = train(job, asyncCluster(1, 1), 1, holdFirstPush).weights;
  EXPECT_LT(pushes, kSteps);
  EXPECT_THAT(weights.at("running_mean"), isAbout(6 * (1 - std::pow(0.9, pushes))));
}

TEST(BatchNorm, AFrozenStatisticStaysAsItWasLoaded) {
  const TempDir dir;
  const std::string job = oneFeatureJob(dir, kTwoClumps, 1, "\"running_var\"");
  const Weights weights = train(job, allreduceCluster(2)).weights;
  EXPECT_THAT(weights.at("running_var"), ElementsAre(1));
  EXPECT_THAT(weights.at("running_mean"), isAbout(0.6));
}

TEST(BatchNorm, AStageKeepsItsOwnStatistics) {
  const TempDir dir;
  for (const char *file : {"model.onnx", "train.csv", "test.csv"})
    dir.write(file, readText(referenceFile("batch_norm", file)));
  const std::string job = dir.write("job.toml", readText(referenceFile("batch_norm")) + R"(
[[stage]]
name = "front"
rank = 0
outputs = ["/Relu_output_0"]
[[stage]]
name = "back"
rank = 1
outputs = ["logit"]
)");
  const Outcome outcome = train(job, {.mode = ir::Mode::Staged, .trainers = 2});
  expectReference("batch_norm", outcome.weights, toJson(outcome.result));
}

} // namespace
} // namespace shardc::test
