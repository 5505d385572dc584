// The messages of a whole run on each edge of the plan, against what the protocol needs.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <mutex>

namespace shardc::test {
namespace {

using Counts = std::map<std::string, int>;

constexpr int kStepsRun = 6, kThreeTrainers = 3, kTwoServers = 2;
constexpr int kLinks = kThreeTrainers * kTwoServers;

/// Two tables that share their ids, and two dense parameters. A trainer has two examples a step,
/// and the ids repeat after `distinctIds` examples.
SmallJob fourParametersJob(int distinctIds = 36) {
  SmallJob job{.model = R"(
parameter wide : f32[36,2] init normal {std = 0.1}
parameter narrow : f32[36,1] init normal {std = 0.1}
parameter w : f32[2,1] init normal {std = 0.1}
parameter bias : f32[1] init constant {value = 0}
program @model.forward(%id: i64[B]) {
  %wide = read {parameter = wide} : f32[36,2]
  %narrow = read {parameter = narrow} : f32[36,1]
  %w = read {parameter = w} : f32[2,1]
  %bias = read {parameter = bias} : f32[1]
  %a = lookup %wide, %id : f32[B,2]
  %b = lookup %narrow, %id : f32[B,1]
  %low = add %b, %bias : f32[B,1]
  %h = matmul %a, %w : f32[B,1]
  %y = add %h, %low : f32[B,1]
  return %y
})",
               .rows = "id,label\n",
               .optimizer = "rule = \"adagrad\"\nlr = 0.1",
               .inputs = "id = { columns = [\"id\"] }",
               .train = "batch = 6"};
  for (int row = 0; row < 6 * kStepsRun; ++row)
    job.rows += fmt::format("{},1\n", row % distinctIds);
  return job;
}

/// Of all roles together. A collective counts once for each trainer, whatever Gloo makes of it.
Counts messagesOf(const SmallJob &job, const ir::Cluster &cluster) {
  std::mutex mutex;
  Counts counts;
  const auto count = [&](runtime::Peer, std::string_view edge, runtime::Payload &) {
    const std::scoped_lock lock(mutex);
    if (!edge.starts_with("control.") && !edge.starts_with("collective."))
      ++counts[std::string(edge)];
    return true;
  };
  const TempDir dir;
  Outcome outcome = train(job.write(dir), cluster, 1,
                          [&](runtime::Peer, ChannelTap &tap) { tap.onSend = count; });
  counts.merge(outcome.collectiveCalls);
  return counts;
}

Counts pullAndPush() {
  return {{"step.pull", kLinks * kStepsRun},
          {"step.pull.reply", kLinks * kStepsRun},
          {"step.push", kLinks * kStepsRun}};
}

TEST(Messages, LocalSendsNone) { EXPECT_EQ(messagesOf(fourParametersJob(), {}), Counts()); }

TEST(Messages, SyncSendsThreeOnEachLinkInAnyLayout) {
  for (const ir::Layout layout : {ir::Layout::Merged, ir::Layout::SplitDense, ir::Layout::Sliced})
    EXPECT_EQ(messagesOf(fourParametersJob(), syncCluster(kThreeTrainers, kTwoServers, layout)),
              pullAndPush());
}

TEST(Messages, DensePiecesOf256KiBAreAReplyOfTheirOwnThatAllTrainersShare) {
  SmallJob job = fourParametersJob();
  job.model = R"(
parameter items : f32[36,256] init normal {std = 0.1}
parameter w : f32[256,256] init normal {std = 0.001}
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[36,256]
  %w = read {parameter = w} : f32[256,256]
  %e = lookup %items, %id : f32[B,256]
  %h = matmul %e, %w : f32[B,256]
  %y = reduce_sum %h {axes = [1]} : f32[B]
  return %y
})";
  EXPECT_EQ(messagesOf(job, syncCluster(kThreeTrainers, kTwoServers)), pullAndPush());

  std::vector<const std::byte *> replies;
  const TempDir dir;
  const Outcome one =
      train(job.write(dir), syncCluster(kThreeTrainers, 1), 1, [&](runtime::Peer, ChannelTap &tap) {
        tap.onSend = [&](auto, std::string_view edge, auto &payload) {
          if (edge == "step.pull.reply")
            replies.push_back(payload.data());
          return true;
        };
      });
  ASSERT_EQ(replies.size(), 2 * kThreeTrainers * kStepsRun);
  EXPECT_EQ(replies[0], replies[2]);
  EXPECT_EQ(replies[0], replies[4]);
  EXPECT_EQ(one.weights, train(job.write(dir), syncCluster(kThreeTrainers, kTwoServers)).weights);
}

TEST(Messages, AClipAddsARoundTripToServerZero) {
  SmallJob job = fourParametersJob();
  job.optimizer += "\nclip_global_norm = 1";
  Counts expected = pullAndPush();
  expected["step.norm"] = expected["step.norm.reply"] = (kTwoServers - 1) * kStepsRun;
  EXPECT_EQ(messagesOf(job, syncCluster(kThreeTrainers, kTwoServers)), expected);
}

// With no staleness a push is acknowledged before the next pull is answered, so none is merged.
TEST(Messages, AsyncAlsoAcknowledgesEachPush) {
  Counts expected = pullAndPush();
  expected["step.push.reply"] = kLinks * kStepsRun;
  EXPECT_EQ(messagesOf(fourParametersJob(), asyncCluster(kThreeTrainers, kTwoServers, 0)),
            expected);
}

TEST(Messages, AServerWithNothingForATrainerDoesNotReplyUnlessItIsTheFirst) {
  // All ids are 2 or 5, whose rows are on the last of three servers.
  SmallJob job = fourParametersJob();
  job.rows = "id,label\n";
  for (int row = 0; row < 6 * kStepsRun; ++row)
    job.rows += row % 2 == 0 ? "2,1\n" : "5,0\n";
  const Counts counts = messagesOf(job, hybridCluster(kThreeTrainers, 3));
  EXPECT_EQ(counts.at("step.pull"), 3 * kThreeTrainers * kStepsRun);
  EXPECT_EQ(counts.at("step.pull.reply"), 2 * kThreeTrainers * kStepsRun);
  const TempDir dir;
  EXPECT_EQ(train(job.write(dir), hybridCluster(kThreeTrainers, 3)).weights,
            train(job.write(dir), hybridCluster(kThreeTrainers, 1)).weights);
}

TEST(Messages, GeoFetchesOnlyWhenItLacksRowsAndSendsFiveInAnExchange) {
  constexpr int kPeriod = 3, kExchanges = kStepsRun / kPeriod;
  Counts expected;
  for (const char *edge : {"push", "push.reply", "changes", "state", "state.reply"})
    expected[std::string("exchange.") + edge] = kLinks * kExchanges;
  for (const auto &[distinctIds, fetches] : {std::pair(36, kStepsRun), std::pair(6, kExchanges)}) {
    expected["step.fetch"] = expected["step.fetch.reply"] = kLinks * fetches;
    EXPECT_EQ(messagesOf(fourParametersJob(distinctIds),
                         geoCluster(kThreeTrainers, kTwoServers, kPeriod)),
              expected);
  }
}

TEST(Messages, HybridAddsOneBucket) {
  Counts expected = pullAndPush();
  expected["step.bucket0"] = kThreeTrainers * kStepsRun;
  EXPECT_EQ(messagesOf(fourParametersJob(), hybridCluster(kThreeTrainers, kTwoServers)), expected);
}

TEST(Messages, AllreduceGathersSharedIdsOnceAndEachTablesRows) {
  Counts expected;
  for (const char *edge : {"rows.shares", "rows", "wide@GRAD", "narrow@GRAD", "bucket0"})
    expected[std::string("step.") + edge] = kThreeTrainers * kStepsRun;
  EXPECT_EQ(messagesOf(fourParametersJob(), allreduceCluster(kThreeTrainers)), expected);
}

TEST(Messages, StagedSendsAValueOnceAndItsGradientOnce) {
  SmallJob job = fourParametersJob();
  job.train += R"(
[[stage]]
name = "first"
rank = 1
outputs = ["low"]
[[stage]]
name = "second"
rank = 0
outputs = ["y"])";
  EXPECT_THAT(messagesOf(job, {.mode = ir::Mode::Staged, .trainers = 2}),
              ElementsAre(testing::Pair(HasSubstr("low"), kStepsRun),
                          testing::Pair(HasSubstr("low"), kStepsRun)));
}

} // namespace
} // namespace shardc::test
