// With a prediction of w and a label y, a step of SGD at 0.25 moves w half-way to y.
#include "tests/e2e/training/stepped_cluster.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"

#include <cstring>
#include <future>
#include <latch>

namespace shardc::test {
namespace {

using runtime::Payload;
using runtime::Peer;
using testing::FloatEq;

/// Trainer 0 always has the label 8, and trainer 1 the label 4.
SmallJob twoTrainersJob(int steps) {
  SmallJob job{.rows = "x,label\n", .optimizer = "rule = \"sgd\"\nlr = 0.25", .train = "batch = 2"};
  for (int step = 0; step < steps; ++step)
    job.rows += "1,8\n1,4\n";
  return job;
}

TEST(Async, EachShareIsAppliedAsItComes) {
  SteppedCluster cluster(twoTrainersJob(2), asyncCluster(2, 2));
  for (const int trainer : {0, 0, 1}) { // 0 -> 4 -> 6 -> 5
    cluster[trainer].step();
    cluster[trainer].flush();
  }
  EXPECT_THAT(cluster.servedWeights().at("w"), ElementsAre(5));
}

TEST(Async, ALateGradientIsAppliedToTheWeightsOfThatTime) {
  SteppedCluster cluster(twoTrainersJob(1), asyncCluster(2, 2));
  cluster[0].holdPushes();
  EXPECT_EQ(cluster[0].step(), 64); // It would add 4.
  EXPECT_EQ(cluster[1].step(), 16); // 0 -> 2
  cluster[1].flush();
  cluster[0].releasePushes();
  cluster[0].flush();
  EXPECT_THAT(cluster.servedWeights().at("w"), ElementsAre(6));
}

TEST(Async, QueuedGradientsTravelAsOneSum) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n0,1\n1,2\n2,-1\n1,-1\n";
  job.optimizer = "rule = \"adagrad\"\nlr = 1";
  job.train = "batch = 1";
  SteppedCluster cluster(job, asyncCluster(1, 2));
  cluster[0].holdPushes();
  for (int step = 0; step < 4; ++step)
    cluster[0].step();
  cluster[0].releasePushes();
  cluster[0].flush();
  EXPECT_EQ(cluster[0].sent().messages, 2 * (4 + 2)) << "4 pulls and 2 pushes a server";
  // Adagrad's first step is 1 against the gradient's sign. Apart, row 1 would end at 1 -
  // 2/sqrt(20).
  EXPECT_THAT(cluster.servedWeights().at("items"),
              ElementsAre(FloatEq(1), FloatEq(1), FloatEq(-1), 0, 0, 0, 0, 0, 0, 0));
}

TEST(Async, APullThatLeadsTooFarWaitsForTheSlowestTrainer) {
  SteppedCluster cluster(twoTrainersJob(3), asyncCluster(2, 1, /*maxStaleness=*/1));
  cluster[0].step();
  cluster[0].step(); // 0 -> 4 -> 6
  cluster[0].flush();
  std::latch hasAsked(1);
  cluster[0].channel().onSend = [&](Peer to, std::string_view edge, Payload &payload) {
    cluster[0].channel().inner().send(to, edge, std::move(payload));
    if (edge == "step.pull")
      hasAsked.count_down();
    return false;
  };
  std::future<double> third = std::async([&] { return cluster[0].step(); });
  hasAsked.wait();
  cluster[1].step(); // 6 -> 5
  EXPECT_EQ(third.get(), 9) << "it must have seen 5";
  cluster[0].flush();
}

TEST(Async, TheLeadNeverPassesTheBound) {
  for (const int bound : {0, 1, 3}) {
    constexpr int kTrainers = 3;
    std::array<int64_t, kTrainers> answered{}, taken{};
    int64_t longestLead = 0;
    const auto watch = [&](Peer self, ChannelTap &tap) {
      if (self == Peer::trainer(1))
        tap.onSend = [](Peer, std::string_view, Payload &) {
          std::this_thread::sleep_for(std::chrono::microseconds(200));
          return true;
        };
      if (self != Peer::server(1))
        return;
      tap.onReceive = [&](Peer from, std::string_view edge, const Payload &payload) {
        if (edge == "step.push")
          taken.at(from.index) += *reinterpret_cast<const int64_t *>(payload.data());
      };
      tap.onSend = [&](Peer to, std::string_view edge, Payload &) {
        if (edge == "step.pull.reply")
          longestLead = std::max(longestLead, answered.at(to.index)++ - std::ranges::min(taken));
        return true;
      };
    };
    train(referenceFile("deepfm"), asyncCluster(kTrainers, 2, bound), 1, watch);
    EXPECT_LE(longestLead, bound);
    EXPECT_THAT(taken, testing::Each(18));
  }
}

TEST(Async, ASlowTrainerHoldsNobodyUp) {
  for (const int slow : {0, 1}) {
    // The slow one starts only when the other two have asked for the weights of their last step.
    constexpr int kSteps = 18;
    std::latch othersAreDone(int64_t{2} * kSteps);
    const auto gate = [&](Peer self, ChannelTap &tap) {
      tap.onSend = [&, self](Peer, std::string_view edge, Payload &) {
        if (edge == "step.pull" && self.index == slow)
          othersAreDone.wait();
        else if (edge == "step.pull")
          othersAreDone.count_down();
        return true;
      };
    };
    EXPECT_EQ(train(referenceFile("deepfm"), asyncCluster(3, 1), 1, gate).result.examples, 516);
  }
}

TEST(Async, OneTrainerGetsTheAnswerOfLocal) {
  for (const char *name : {"deepfm", "mse_adam", "mse_adamw"}) {
    const Outcome outcome = train(referenceFile(name), asyncCluster(1, 2));
    expectReference(name, outcome.weights, toJson(outcome.result));
  }
}

} // namespace
} // namespace shardc::test
