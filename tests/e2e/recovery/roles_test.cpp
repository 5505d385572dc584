// Clusters whose roles are each started by something else.
#include "tests/e2e/recovery/runs.h"
#include "tests/support/deadlines.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <memory>
#include <thread>

namespace shardc::test {
namespace {

/// Two servers and three trainers, numbered in that order, on a loopback address of this test's
/// own.
class ByHand : public Runs {
protected:
  static constexpr int kRoles = 5;

  static std::string host() {
    return fmt::format("127.{}.{}.{}", 128 + (::getpid() >> 16), (::getpid() >> 8) % 256,
                       ::getpid() % 256);
  }
  static std::string endpoint(int rank) { return fmt::format("{}:{}", host(), 24000 + rank); }
  static std::string servers() { return endpoint(0) + "," + endpoint(1); }
  static std::string trainers() { return endpoint(2) + "," + endpoint(3) + "," + endpoint(4); }
  static Words lists() {
    return {"--server-endpoints", servers(), "--trainer-endpoints", trainers()};
  }
  static Words role(int rank) {
    return lists() + Words{"--role", rank < 2 ? "server" : "trainer", "--index",
                           std::to_string(rank < 2 ? rank : rank - 2)};
  }

  void start(int rank, const Words &arguments, const Words &environment = {}) {
    commands[rank] = std::make_unique<Command>(arguments, environment);
  }

  /// Gives how trainer 0 ended. No other role prints a result.
  Finished waitForAll(int status = 0) {
    Finished chief;
    for (const auto &[rank, command] : std::exchange(commands, {})) {
      const Finished finished = command->wait();
      EXPECT_EQ(finished.status, status) << rank << ": " << finished.err;
      if (rank == 2)
        chief = finished;
      else
        EXPECT_EQ(finished.out, "");
    }
    return chief;
  }

  std::map<int, std::unique_ptr<Command>> commands;
};

TEST_F(ByHand, RolesMayStartInAnyOrderAndFarApart) {
  Finished chief;
  holdsWithSomeDeadline(3, [&](std::chrono::duration<double> deadline) {
    commands.clear();
    std::filesystem::remove_all(dir.path("out"));
    const Words patient{"--timeout", std::to_string(deadline.count()), "--startup-timeout", "200"};
    for (const int rank : {2, 3, 1, 0, 4}) {
      // Longer than --timeout, which must not count before all have joined.
      if (rank == 1 || rank == 4)
        std::this_thread::sleep_for(deadline * (rank == 1 ? 0.3 : 2.7));
      start(rank, run("out") + patient + role(rank));
    }
    chief = commands.extract(2).mapped()->wait();
    return chief.status == 0;
  });
  waitForAll();
  expectUndisturbed("out", chief, "sync");
}

TEST_F(ByHand, ARoleThatNeverStartsIsNamedWithItsAddress) {
  for (const int rank : {0, 2, 3, 4})
    start(rank, run("out") + role(rank) + Words{"--startup-timeout", "3"});
  EXPECT_THAT(waitForAll(1).err, HasSubstr("server 1 at " + endpoint(1)));
}

// Each would score its share of other rows, and the early stop would act on the mixture.
TEST_F(ByHand, TrainersWithOtherValidationFilesAreRefused) {
  const std::string rows = readText(dir.path("rows.csv"));
  dir.write("valid-0.csv", rows);
  // A file that has only grown would be read up to trainer 0's length, so the first row goes last.
  const size_t first = rows.find('\n') + 1, second = rows.find('\n', first) + 1;
  dir.write("valid-1.csv",
            rows.substr(0, first) + rows.substr(second) + rows.substr(first, second - first));
  for (const int index : {0, 1}) {
    std::string text = readText(job);
    text.insert(text.find("[data]") + std::string_view("[data]").size(),
                fmt::format("\nvalid = 'valid-{}.csv'", index));
    start(2 + index, {"run", dir.write(fmt::format("job-{}.toml", index), text), "--role",
                      "trainer", "--index", std::to_string(index), "--startup-timeout", "200",
                      "--trainer-endpoints", endpoint(2) + "," + endpoint(3)});
  }
  const Finished other = commands.at(3)->wait();
  EXPECT_NE(other.status, 0);
  EXPECT_THAT(other.err, AllOf(HasSubstr("valid-1.csv"), HasSubstr("trainer 0 has another")));
}

// The new server is not told to resume, and knows nothing of the restart.
TEST_F(ByHand, AServerThatIsStartedAgainServesTheCheckpoint) {
  prepareGate("out", inMode("sync"));
  const Words flags = run("out") + Words{"--checkpoint-every", "20", "--max-restarts", "2"};
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, flags + role(rank) + Words{"--resume"});
  ASSERT_TRUE(reachesCheckpoint("out", 20));
  EXPECT_EQ(pidOf("out", "server", 0), commands[0]->pid());
  commands.erase(0);
  openGate("out");
  start(0, flags + role(0));
  const Finished finished = waitForAll();
  expectUndisturbed("out", finished, "sync");
  EXPECT_THAT(finished.out, HasSubstr(R"("restarts":1)"));
}

TEST_F(ByHand, TrainerZeroMayBeStartedAgainToo) {
  prepareGate("out", inMode("sync"));
  const Words flags =
      run("out") + Words{"--checkpoint-every", "20", "--max-restarts", "2", "--resume"};
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, flags + role(rank));
  ASSERT_TRUE(reachesCheckpoint("out", 20));
  commands.erase(2);
  openGate("out");
  start(2, flags + role(2));
  expectUndisturbed("out", waitForAll(), "sync");
}

TEST_F(ByHand, SigtermToOneServerSavesAndEndsEveryRole) {
  job = statefulJob(/*steps=*/25, /*epochs=*/100'000'000).write(dir);
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, run("out") + role(rank) + Words{"--max-restarts", "1"});
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(dir.path("out/metrics.jsonl")); }));
  ::kill(commands[1]->pid(), SIGTERM);
  EXPECT_THAT(waitForAll(1).err, AllOf(HasSubstr("SIGTERM"), HasSubstr("out/checkpoint-")));
}

TEST_F(ByHand, OnlyTrainerZeroNeedsTheFolderButNoRoleMayHaveAnother) {
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, (rank == 2 ? run("out") : Words{"run", job, "--threads", "1"}) + role(rank));
  expectUndisturbed("out", waitForAll(), "sync");

  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, run(rank == 1 ? "elsewhere" : "shared") + role(rank));
  EXPECT_THAT(commands[1]->wait().err, HasSubstr("not the folder to which trainer 0 writes"));
  commands.erase(1);
  waitForAll(1);
}

TEST_F(ByHand, PaddlesVariablesGiveTheRolesAndTheirEndpoints) {
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, run("out"),
          Words{rank < 2 ? "TRAINING_ROLE=PSERVER" : "TRAINING_ROLE=TRAINER",
                "PADDLE_PSERVERS_IP_PORT_LIST=" + servers(),
                "PADDLE_TRAINER_ENDPOINTS=" + trainers(), "PADDLE_TRAINERS_NUM=3",
                "POD_IP=" + host(), fmt::format("PADDLE_PORT={}", 24000 + rank)} +
              (rank < 2 ? Words{} : Words{fmt::format("PADDLE_TRAINER_ID={}", rank - 2)}));
  expectUndisturbed("out", waitForAll(), "sync");
}

TEST_F(ByHand, AnIndexedJobsPodsAreTheServersAndThenTheTrainers) {
  for (int rank = 0; rank < kRoles; ++rank)
    start(rank, run("out") + lists() + Words{"--resume", "--max-restarts", "1"},
          {fmt::format("JOB_COMPLETION_INDEX={}", rank)});
  expectUndisturbed("out", waitForAll(), "sync");
}

TEST(KubernetesSample, ReplacesAPodOnlyOnceItHasEnded) {
  const std::string manifest = readText(sourcePath("samples/cluster/kubernetes.yaml"));
  const size_t job = manifest.find("kind: Job");
  EXPECT_THAT(manifest.substr(job, manifest.find("\n  template:") - job),
              HasSubstr("\n  podReplacementPolicy: Failed"));
}

/// What torchrun sets for one of five processes, where the first `onFirstNode` share a node.
Words torchrunVariables(int rank, int onFirstNode, const std::string &master) {
  const bool isOnFirst = rank < onFirstNode;
  return {fmt::format("RANK={}", rank),
          "WORLD_SIZE=5",
          fmt::format("LOCAL_RANK={}", isOnFirst ? rank : rank - onFirstNode),
          fmt::format("LOCAL_WORLD_SIZE={}", isOnFirst ? onFirstNode : 5 - onFirstNode),
          "MASTER_ADDR=" + master,
          fmt::format("MASTER_PORT={}", ::getpid()),
          "TORCHELASTIC_RUN_ID=none"};
}

TEST_F(ByHand, TorchrunsProcessesAreOneJobOnOneNodeOrSeveral) {
  for (const auto &[out, onFirstNode, flags] :
       {std::tuple("one", 5, Words{}), std::tuple("met", 3, Words{}),
        std::tuple("listed", 3, lists())}) {
    // Slurm has started a torchrun on each node.
    for (int rank = 0; rank < kRoles; ++rank)
      start(rank, run(out) + Words{"--servers", "2"} + flags,
            torchrunVariables(rank, onFirstNode, host()) +
                Words{"SLURM_STEP_NUM_TASKS=2", rank < 3 ? "SLURM_PROCID=0" : "SLURM_PROCID=1"});
    expectUndisturbed(out, waitForAll(), "sync");
  }
}

TEST_F(ByHand, AProcessThatNeverComesToTheMeetingIsNamed) {
  const Finished finished =
      Command(run("out") + Words{"--servers", "2", "--startup-timeout", "0.1"},
              torchrunVariables(0, 3, host()))
          .wait();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("trainer 4 did not join"), HasSubstr("MASTER_ADDR")));
}

TEST_F(ByHand, OtherLaunchersProcessesAreOneJobToo) {
  struct Launcher {
    const char *rank;
    Words variables, flags;
  };
  const std::map<std::string, Launcher> launchers{
      {"hydra", {.rank = "PMI_RANK", .variables = {"PMI_SIZE=5", "MPI_LOCALNRANKS=5"}}},
      {"kubeflow", {.rank = "RANK", .variables = {"WORLD_SIZE=5", "MASTER_ADDR=" + host()}}},
      {"mvapich",
       {.rank = "MV2_COMM_WORLD_RANK",
        .variables = {"MV2_COMM_WORLD_SIZE=5", "MV2_COMM_WORLD_LOCAL_SIZE=5"}}},
      {"pmix", {.rank = "PMIX_RANK", .flags = lists()}}};
  for (const auto &[out, launcher] : launchers) {
    for (int rank = 0; rank < kRoles; ++rank)
      start(rank, run(out) + Words{"--servers", "2"} + launcher.flags,
            launcher.variables + Words{fmt::format("{}={}", launcher.rank, rank)});
    expectUndisturbed(out, waitForAll(), "sync");
  }
}

TEST_F(ByHand, ABatchScriptIsNotOneOfItsTasks) {
  const Words script{"SLURM_PROCID=0", "SLURM_NTASKS=5"};
  expectUndisturbed("out", Command(run("out") + inMode("sync"), script).wait(), "sync");
}

TEST_F(ByHand, AProcessWithNoPlaceInTheClusterIsRefused) {
  const auto refusal = [&](const Words &flags, const Words &environment = {}) {
    const Finished finished = Command(Words{"run", job} + flags, environment).wait();
    EXPECT_EQ(finished.status, 2);
    return finished.err;
  };
  EXPECT_THAT(refusal({"--role", "trainer"}), HasSubstr("--index"));
  EXPECT_THAT(refusal({"--role", "worker", "--index", "0"}), HasSubstr("'worker'"));
  EXPECT_THAT(refusal({"--role", "server", "--index", "0", "--servers", "2"}),
              HasSubstr("--server-endpoints"));
  EXPECT_THAT(refusal(lists() + Words{"--role", "server", "--index", "2"}),
              HasSubstr("no server 2"));
  EXPECT_THAT(refusal({"--role", "trainer", "--index", "0", "--trainer-endpoints",
                       "127.0.0.1:0,127.0.0.1:0"}),
              HasSubstr("fixed port"));
  for (const char *rank : {"PMIX_RANK=1", "PALS_RANKID=1"})
    EXPECT_THAT(refusal({}, {rank}), HasSubstr("--trainer-endpoints"));
  EXPECT_THAT(refusal({}, {"PMI_RANK=0", "PMI_SIZE=2"}), HasSubstr("--trainer-endpoints"));
  EXPECT_THAT(refusal(lists(), {"JOB_COMPLETION_INDEX=5"}), HasSubstr("no process 5"));
  EXPECT_THAT(refusal(lists(), {"JOB_COMPLETION_INDEX=x"}), HasSubstr("whole number"));
  EXPECT_THAT(refusal(lists(), {"SLURM_PROCID=0", "SLURM_NTASKS=4"}),
              HasSubstr("started 4 processes"));
  EXPECT_THAT(refusal(lists(), {"TRAINING_ROLE=PSERVER", "POD_IP=127.0.0.9", "PADDLE_PORT=1"}),
              HasSubstr("127.0.0.9:1 is not among"));
}

} // namespace
} // namespace shardc::test
