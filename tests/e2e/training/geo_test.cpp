// With a prediction of w and a label y, a step of SGD at 0.25 moves w half-way to y.
#include "tests/e2e/training/stepped_cluster.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

constexpr const char *kHalfWay = "rule = \"sgd\"\nlr = 0.25";

TEST(Geo, ServersAddEachDeltaOverTheTrainers) {
  const SmallJob job{.rows = "x,label\n1,8\n1,4\n1,8\n1,4\n1,8\n1,4\n",
                     .optimizer = kHalfWay,
                     .train = "batch = 2"};
  SteppedCluster cluster(job, geoCluster(2, 2, 2));
  for (const int trainer : {0, 1, 0, 1})
    cluster[trainer].step();
  EXPECT_THAT(cluster[0].own("w"), ElementsAre(6));
  EXPECT_THAT(cluster[1].own("w"), ElementsAre(3));
  cluster[0].exchange(); // 0 + 6 / 2
  cluster[1].exchange(); // 3 + 3 / 2
  EXPECT_THAT(cluster[0].own("w"), ElementsAre(3));
  EXPECT_THAT(cluster[1].own("w"), ElementsAre(4.5));
  cluster[0].step();     // 3 -> 5.5
  cluster[0].exchange(); // 4.5 + 2.5 / 2
  EXPECT_THAT(cluster.servedWeights().at("w"), ElementsAre(5.75));
}

TEST(Geo, ATrainerHoldsOnlyTheRowsThatItHasUsedSinceItsLastExchange) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n1,8\n2,4\n1,8\n1,4\n2,1\n1,4\n";
  job.optimizer = kHalfWay;
  job.train = "batch = 2";
  SteppedCluster cluster(job, geoCluster(2, 1, 2));
  for (const int trainer : {0, 1, 0, 1})
    cluster[trainer].step();
  EXPECT_THAT(cluster[0].own("items"), ElementsAre(6));
  EXPECT_THAT(cluster[1].own("items"), ElementsAre(2, 2));
  cluster[0].exchange();
  EXPECT_EQ(cluster[0].sent().bytes, (8 + 8 + 8) + (8 + 8 + 8 + 4))
      << "one request of two counts and an id; then two counts, an id and a value";
  cluster[1].exchange();
  EXPECT_THAT(cluster[0].own("items"), testing::IsEmpty());
  EXPECT_EQ(cluster[0].step(), 0) << "it reads the other trainer's row 2";
  EXPECT_THAT(cluster.servedWeights().at("items"), ElementsAre(0, 4, 1, 0, 0, 0, 0, 0, 0, 0));
}

TEST(Geo, ARowsStateGoesBackToTheServersAsAMix) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n1,8\n1,4\n1,3\n1,3\n";
  job.optimizer = "rule = 'momentum'\nlr = 0.25\nmomentum = 0.5\n[optimizer.tables]";
  job.train = "batch = 2";
  SteppedCluster cluster(job, geoCluster(2, 2, 1));
  for (const int trainer : {0, 1})
    cluster[trainer].step();
  cluster[0].exchange(); // The weight is 4 / 2, and the velocity half-way from 0 to -16.
  cluster[1].exchange(); // The weight is 2 + 2 / 2, and the velocity half-way from -8 to -8.
  cluster[0].step();     // No gradient, so it moves by 0.25 * 0.5 * 8.
  EXPECT_THAT(cluster[0].own("items"), ElementsAre(4));
}

// No period divides all of these runs' steps, so the last deltas must be sent at the end.
TEST(Geo, OneTrainerGetsTheAnswerOfLocal) {
  for (const char *name : {"deepfm", "mse_adam", "mse_adamw", "softmax_momentum"})
    for (const int period : {1, 5, 100}) {
      const Outcome outcome = train(referenceFile(name), geoCluster(1, 2, period));
      expectReference(name, outcome.weights, toJson(outcome.result));
    }
}

} // namespace
} // namespace shardc::test
