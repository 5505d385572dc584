#include "runtime/checkpoint/checkpoint.h"
#include "runtime/roles/topology.h"
#include "tests/harness/stateful_jobs.h"
#include "tests/simulation/simulation.h"

#include <cstdlib>
#include <deque>

namespace shardc::test {
namespace {

using runtime::Peer;
using testing::ContainsRegex;

uint64_t settingOr(const char *variable, uint64_t fallback) {
  const char *value = std::getenv(variable);
  return value == nullptr ? fallback : std::stoull(value);
}

struct Subject {
  Subject(const SmallJob &job, const ir::Cluster &cluster) : simulation(job, cluster) {
    const TempDir out;
    undisturbed = simulation.run({.checkpointEvery = 1000}, out.path());
    weights = weightsIn(out.path());
  }

  Simulation simulation;
  Ending undisturbed;
  Weights weights;
};

struct Tally {
  int finished = 0, failed = 0, mishaps = 0, inCheckpoints = 0, stops = 0;

  void add(const Ending &ending) {
    ++(ending.error ? failed : finished);
    stops += ending.stops;
    for (const Mishap &mishap : ending.struck) {
      ++mishaps;
      inCheckpoints += mishap.edge.empty() ? 0 : 1;
    }
  }
};

/// A job that ends in an error must name a role, and leave a folder from which it can go on.
void expectRecovery(const Subject &subject, uint64_t seed, const Weights &expected, Tally &tally) {
  SCOPED_TRACE(fmt::format("SHARDC_FIRST_SCHEDULE={}", seed));
  std::mt19937_64 random(seed);
  const TempDir out;
  const Schedule schedule = subject.simulation.draw(random, subject.undisturbed);
  Ending ending = subject.simulation.run(schedule, out.path());
  tally.add(ending);
  if (ending.error) {
    EXPECT_NE(ending.error->fault(), Fault::Internal) << ending.error->what();
    EXPECT_THAT(ending.error->what(), ContainsRegex("(trainer|server) [0-9]"));
    ending = subject.simulation.run({.checkpointEvery = 1000}, out.path());
  }
  ASSERT_FALSE(ending.error) << ending.error->what();
  EXPECT_EQ(weightsIn(out.path()), expected);
  EXPECT_EQ(ending.result.examples, subject.undisturbed.result.examples);
}

TEST(Simulation, EveryScheduleEndsInTheUndisturbedBitsOrANamedError) {
  const SmallJob job = statefulJob(/*steps=*/6, /*epochs=*/2);
  std::deque<Subject> subjects;
  subjects.emplace_back(job, syncCluster(3, 2));
  subjects.emplace_back(job, syncCluster(2, 3, ir::Layout::SplitDense));
  subjects.emplace_back(job, syncCluster(4, 1, ir::Layout::Sliced));

  Tally tally;
  const uint64_t first = settingOr("SHARDC_FIRST_SCHEDULE", 0),
                 count = settingOr("SHARDC_SCHEDULES", 45);
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    const Subject &subject = subjects[seed % subjects.size()];
    expectRecovery(subject, seed, subject.weights, tally);
  }
  fmt::print("{} schedules finished and {} ended in a named error, after {} stops and {} kills or "
             "stalls, {} of them aimed at checkpoints\n",
             tally.finished, tally.failed, tally.stops, tally.mishaps, tally.inCheckpoints);
  EXPECT_GE(2 * tally.mishaps + 5, count) << "the schedules hardly disturb the job";
}

// A checkpoint that held a step of one trainer but not of another would count rows twice, or never.
TEST(Simulation, TrainersThatGoTheirOwnPaceLoseAndRepeatNoRow) {
  constexpr int kRows = 45, kEpochs = 2;
  uint64_t seed = 0;
  for (const ir::Cluster &cluster :
       {asyncCluster(3, 2), asyncCluster(3, 1, /*maxStaleness=*/1), geoCluster(4, 2, 3)}) {
    SCOPED_TRACE(testNameOf(cluster));
    const Subject subject(countingJob(kRows, kEpochs), cluster);
    // In geo, the servers add each trainer's progress divided by their number.
    const float w = -kRows * kEpochs / (cluster.mode == ir::Mode::Geo ? 4.0F : 1.0F);
    Tally tally;
    for (uint64_t left = settingOr("SHARDC_SCHEDULES", 45) / 6; left > 0; --left)
      expectRecovery(subject, ++seed, {{"w", {w}}}, tally);
  }
}

TEST(Simulation, S4_AServerKilledAtStep25TakesEveryRoleBackToStep20) {
  const Subject subject(statefulJob(/*steps=*/15, /*epochs=*/2), syncCluster(3, 2));
  const TempDir out;
  // A server takes one push from each trainer in a step.
  const Ending ending = subject.simulation.run(
      {.mishaps = {{.role = Peer::server(0), .event = 24L * 3, .edge = ".push"}},
       .maxRestarts = 1,
       .checkpointEvery = 20},
      out.path());
  ASSERT_EQ(ending.restarts.size(), 1);
  EXPECT_THAT(ending.restarts.front().first.what(), HasSubstr("server 0"));
  EXPECT_EQ(ending.restarts.front().second, 20);
  EXPECT_LT(ending.events.at(Peer::trainer(1)),
            subject.undisturbed.events.at(Peer::trainer(1)) / 2);
  EXPECT_EQ(weightsIn(out.path()), subject.weights);
}

TEST(Simulation, AKillAtEachPointOfACheckpointLeavesTheOneBefore) {
  const Subject subject(statefulJob(/*steps=*/3, /*epochs=*/1), syncCluster(2, 1));
  for (const Peer role : runtime::rolesOf(syncCluster(2, 1))) {
    int64_t event = 0;
    for (;; ++event) {
      const TempDir out;
      const Ending ending = subject.simulation.run(
          {.mishaps = {{.role = role, .event = event, .edge = "control.save"}},
           .maxRestarts = 1,
           .checkpointEvery = 2},
          out.path());
      ASSERT_EQ(weightsIn(out.path()), subject.weights) << role.name() << ", event " << event;
      if (ending.struck.empty())
        break;
    }
    EXPECT_GE(event, 2) << role.name();
  }
}

TEST(Simulation, TwoHundredTrainersAndFiftyServersSurviveAKill) {
  // With more trainers than rows in a batch, most shares are empty, and the sums are those of 8.
  const SmallJob job = statefulJob(/*steps=*/3, /*epochs=*/1);
  const TempDir out;
  const Ending ending =
      Simulation(job, syncCluster(200, 50))
          .run({.mishaps = {{.role = Peer::server(31), .event = 2 * 200 + 7, .edge = ".push"}},
                .maxRestarts = 1,
                .checkpointEvery = 2},
               out.path());
  ASSERT_FALSE(ending.error) << ending.error->what();
  ASSERT_EQ(ending.restarts.size(), 1);
  EXPECT_EQ(ending.restarts.front().second, 2);
  EXPECT_EQ(weightsIn(out.path()), Subject(job, syncCluster(8, 1)).weights);
}

} // namespace
} // namespace shardc::test
