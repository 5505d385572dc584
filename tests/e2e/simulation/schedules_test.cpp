#include "runtime/checkpoint/checkpoint.h"
#include "runtime/roles/topology.h"
#include "tests/e2e/simulation/simulation.h"
#include "tests/support/harness/stateful_jobs.h"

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

using Kind = Mishap::Kind;

struct Subject {
  Subject(const SmallJob &job, const ir::Cluster &cluster) : simulation(job, cluster) {
    const TempDir out;
    undisturbed = simulation.run({.checkpointEvery = 1000}, out.path());
    weights = weightsIn(out.path());
  }

  Simulation simulation;
  Ending undisturbed;
  /// Empty where they depend on timing.
  Weights weights;
};

ir::Cluster stagedCluster() { return {.mode = ir::Mode::Staged, .trainers = 2}; }

/// A checkpoint that held a step of one trainer but not of another would count rows twice, or
/// never.
void addCountingSubject(std::deque<Subject> &subjects, const ir::Cluster &cluster) {
  constexpr int kRows = 45, kEpochs = 2;
  // In geo, the servers add each trainer's progress divided by their number.
  const int divisor = cluster.mode == ir::Mode::Geo ? cluster.trainers : 1;
  subjects.emplace_back(countingJob(kRows, kEpochs), cluster).weights = {
      {"w", {-kRows * kEpochs / static_cast<float>(divisor)}}};
}

std::deque<Subject> subjectsOfEveryMode() {
  const SmallJob job = statefulJob(/*steps=*/4, /*epochs=*/3);
  std::deque<Subject> subjects;
  for (const ir::Cluster &cluster :
       {ir::Cluster{}, syncCluster(3, 2), syncCluster(2, 3, ir::Layout::SplitDense),
        syncCluster(4, 1, ir::Layout::Sliced), allreduceCluster(3), hybridCluster(3, 2),
        shardedCluster(3), stagedCluster()})
    subjects.emplace_back(job, cluster);
  SmallJob mixed = job;
  mixed.train += "\n[tables.items]\nplacement = 'replicated'";
  subjects.emplace_back(mixed, syncCluster(3, 2));
  for (const ir::Cluster &cluster :
       {asyncCluster(3, 2), asyncCluster(3, 1, /*maxStaleness=*/1), geoCluster(4, 2, 3)})
    addCountingSubject(subjects, cluster);
  subjects.emplace_back(job, geoCluster(2, 1, 5)).weights.clear();
  return subjects;
}

/// A job that ends in an error must name a role, and leave a folder from which it can go on.
Ending expectRecovery(const Subject &subject, Schedule schedule) {
  std::optional<TempDir> out;
  Ending ending;
  // A busy machine can run a short timeout out by itself, but a fault recurs with any.
  do {
    ending = subject.simulation.run(schedule, out.emplace().path());
    schedule.timeout *= 4;
  } while (ending.isUnprovoked && schedule.timeout < runtime::Seconds(10));
  EXPECT_FALSE(ending.isUnprovoked) << "nothing was done to cause " << ending.error->what();
  for (const auto &[stop, step] : ending.stops)
    EXPECT_THAT(stop.what(), testing::AnyOf(HasSubstr("SIGTERM"), HasSubstr("rows.csv")));

  Ending last = ending;
  if (ending.error) {
    EXPECT_NE(ending.error->fault(), Fault::Internal) << ending.error->what();
    EXPECT_THAT(ending.error->what(), ContainsRegex("(trainer|server) [0-9]"));
    last = subject.simulation.run({.checkpointEvery = 1000}, out->path());
  }
  EXPECT_FALSE(last.error) << last.error->what();
  if (!last.error && !subject.weights.empty()) {
    EXPECT_EQ(weightsIn(out->path()), subject.weights);
  }
  EXPECT_EQ(last.result.examples, subject.undisturbed.result.examples);
  return ending;
}

TEST(Simulation, EveryScheduleEndsInTheUndisturbedResultOrANamedError) {
  const std::deque<Subject> subjects = subjectsOfEveryMode();
  const uint64_t first = settingOr("SHARDC_FIRST_SCHEDULE", 0),
                 count = settingOr("SHARDC_SCHEDULES", 48);
  size_t failed = 0, stops = 0, mishaps = 0;
  std::map<Kind, int> struck;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("SHARDC_FIRST_SCHEDULE={}", seed));
    const Subject &subject = subjects[seed % subjects.size()];
    std::mt19937_64 random(seed);
    const Ending ending =
        expectRecovery(subject, subject.simulation.draw(random, subject.undisturbed));
    failed += ending.error ? 1 : 0;
    stops += ending.stops.size();
    mishaps += ending.struck.size();
    for (const Mishap &mishap : ending.struck)
      ++struck[mishap.kind];
  }
  fmt::print("{} schedules finished and {} ended in a named error; {} times the job saved and "
             "stopped. They had {} kills, {} stalls, {} signals, {} drifts, {} slow disks, {} "
             "changed files and {} bad rows\n",
             count - failed, failed, stops, struck[Kind::Kill],
             struck[Kind::Stall] + struck[Kind::Oversleep], struck[Kind::Stop], struck[Kind::Drift],
             struck[Kind::SlowDisk],
             struck[Kind::GrowData] + struck[Kind::CutData] + struck[Kind::ReplaceData],
             struck[Kind::BadLabel] + struck[Kind::BadId]);
  EXPECT_GE(2 * mishaps + 5, count) << "the schedules hardly disturb the job";
}

TEST(Simulation, ATrainerThatFallsBehindByMoreThanTheTimeoutIsWaitedFor) {
  for (const ir::Cluster &cluster :
       {geoCluster(2, 1, 100), geoCluster(3, 2, 4), asyncCluster(2, 1)})
    for (const int slow : {0, 1}) {
      Subject subject(statefulJob(/*steps=*/12, /*epochs=*/1), cluster);
      subject.weights.clear();
      const Ending ending =
          expectRecovery(subject, {.mishaps = {{.kind = Kind::Drift, .role = Peer::trainer(slow)}},
                                   .checkpointEvery = 1000});
      EXPECT_FALSE(ending.error) << testNameOf(cluster);
    }
}

TEST(Simulation, NoFsyncOfACheckpointIsTooSlow) {
  const Subject subject(statefulJob(/*steps=*/3, /*epochs=*/1), hybridCluster(2, 1));
  // Trainer 0 syncs its shards, the plan, the manifest and their folders, and at last it prunes.
  for (const auto &[role, event] :
       {std::pair(Peer::server(0), 0), std::pair(Peer::trainer(0), 0),
        std::pair(Peer::trainer(0), 4), std::pair(Peer::trainer(0), 21)}) {
    const Ending ending = expectRecovery(
        subject,
        {.mishaps = {{.kind = Kind::SlowDisk, .role = role, .event = event, .edge = kSyncEdge}}});
    EXPECT_EQ(ending.struck.size(), 1) << role.name() << ", fsync " << event;
  }
}

TEST(Simulation, ABadRowOfAnyTrainerCostsNoStepBeforeIt) {
  SmallJob job = statefulJob(/*steps=*/4, /*epochs=*/1);
  job.shuffles = false;
  job.train.insert(job.train.find("shuffle_window"), "# ");
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(3, 2), allreduceCluster(3),
                                     hybridCluster(3, 1), shardedCluster(3), stagedCluster()}) {
    const Subject subject(job, cluster);
    // In the third batch, these are in the shares of trainers 0 and 2.
    for (const int row : {16, 23})
      for (const Kind kind : {Kind::BadLabel, Kind::BadId}) {
        SCOPED_TRACE(fmt::format("{}, row {}", testNameOf(cluster), row));
        const Ending ending = expectRecovery(
            subject, {.mishaps = {{.kind = kind, .event = row}}, .checkpointEvery = 1000});
        EXPECT_THAT(ending.stops, ElementsAre(testing::Pair(testing::_, 2)));
      }
  }
}

TEST(Simulation, AServerKilledAtStep25TakesEveryRoleBackToStep20) {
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
