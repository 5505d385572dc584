// Real processes that are killed or suspended.
#include "tests/e2e/recovery/runs.h"

#include <csignal>
#include <filesystem>
#include <map>

namespace shardc::test {
namespace {

class Faults : public Runs {
protected:
  /// Sends the signal to a role between the checkpoint of step 20 and step 26.
  Finished runAndSignal(const std::string &mode, const char *role, int index, int signal,
                        const Words &flags) {
    prepareGate("out", inMode(mode));
    Command command(run("out") + inMode(mode) + flags +
                    Words{"--resume", "--checkpoint-every", "20"});
    EXPECT_TRUE(reachesCheckpoint("out", 20));
    ::kill(pidOf("out", role, index), signal);
    openGate("out");
    return command.wait();
  }

  void expectOneRestart(const Finished &finished, const std::string &mode,
                        const std::string &role) {
    expectUndisturbed("out", finished, mode);
    EXPECT_THAT(finished.err, AllOf(HasSubstr(role), HasSubstr("restart 1 of"),
                                    HasSubstr(dir.path("out/checkpoint-20"))));
    EXPECT_THAT(finished.out, HasSubstr(R"("restarts":1)"));
  }

  /// For each track of trace.json, its role and whether it has a span.
  std::multimap<std::string, bool> tracedRoles() const {
    const llvm::json::Value trace = parseJson(readText(dir.path("trace.json")));
    std::multimap<std::string, bool> roles;
    auto track = roles.end();
    for (const llvm::json::Value &event : *trace.getAsObject()->getArray("traceEvents")) {
      if (const llvm::json::Object &fields = *event.getAsObject(); fields.getString("ph") == "M")
        track = roles.emplace(fields.getObject("args")->getString("name")->str(), false);
      else
        track->second = true;
    }
    return roles;
  }
};

class FaultsInMode : public Faults, public testing::WithParamInterface<std::string> {};

TEST_P(FaultsInMode, AKilledTrainerCostsNoBit) {
  const int index = GetParam() == "local" ? 0 : 1;
  expectOneRestart(runAndSignal(GetParam(), "trainer", index, SIGKILL, {"--max-restarts", "1"}),
                   GetParam(), fmt::format("trainer {}", index));
}

INSTANTIATE_TEST_SUITE_P(Modes, FaultsInMode,
                         testing::Values("local", "sync", "async", "geo", "allreduce", "hybrid",
                                         "sharded", "auto", "staged"),
                         [](const auto &info) { return info.param; });

TEST_F(Faults, AKilledTrainerZeroCostsNoBit) {
  expectOneRestart(runAndSignal("sync", "trainer", 0, SIGKILL, {"--max-restarts", "1"}), "sync",
                   "trainer 0");
}

TEST_F(Faults, ASuspendedTrainerIsReplacedOnceTheTimeoutRunsOut) {
  expectOneRestart(
      runAndSignal("sync", "trainer", 1, SIGSTOP,
                   {"--max-restarts", "1", "--timeout", "5", "--startup-timeout", "200"}),
      "sync", "trainer 1 has stopped answering");
}

TEST_F(Faults, AKilledServerCostsNoBit) {
  expectOneRestart(runAndSignal("sync", "server", 0, SIGKILL, {"--max-restarts", "3"}), "sync",
                   "server 0");
}

TEST_F(Faults, WithNoRestartTheErrorNamesTheServerAndTheCheckpoint) {
  const Finished finished = runAndSignal("sync", "server", 0, SIGKILL, {});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("server 0: error"),
                                  HasSubstr("out/checkpoint-20: note: this checkpoint")));
  expectUndisturbed("out", shardc(run("out") + inMode("sync") + Words{"--resume"}), "sync");
}

TEST_F(Faults, RolesJsonListsTheNewProcessesUntilTheRestartsAreUsedUp) {
  job = statefulJob(/*steps=*/25, /*epochs=*/100'000'000).write(dir);
  Command command(run("out") + onCluster(1, 1) + Words{"--max-restarts", "2"});
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(dir.path("out/roles.json")); }));
  pid_t last = 0;
  for (int kills = 0; kills < 3; ++kills) {
    ASSERT_TRUE(eventually([&] { return pidOf("out", "server", 0) != last; }));
    last = pidOf("out", "server", 0);
    ::kill(last, SIGKILL);
  }
  const Finished finished = command.wait();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("back to the beginning"), HasSubstr("its 2 restarts")));
}

TEST_F(Faults, ARunThatFailsInOneProcessLeavesItsTrace) {
  job = SmallJob{.rows = "x,label\n1e30,1e30\n"}.write(dir);
  refusalOf(run("out") + Words{"--trace", dir.path("trace.json")}, 1);
  EXPECT_THAT(tracedRoles(), ElementsAre(testing::Pair("trainer 0", true)));
}

TEST_F(Faults, TheTraceOfAFailedClusterHasEachRoleOfItsLastGeneration) {
  job = SmallJob{.rows = "x,label\n1,1\n1e30,1e30\n"}.write(dir);
  EXPECT_THAT(refusalOf(run("out") + onCluster(2, 1) +
                            Words{"--max-restarts", "1", "--trace", dir.path("trace.json")},
                        1),
              HasSubstr("trainer 1, step 1: error: the loss is not finite"));
  using testing::Pair;
  EXPECT_THAT(tracedRoles(), ElementsAre(Pair("server 0", true), Pair("trainer 0", true),
                                         Pair("trainer 1", true)));
}

TEST_F(Faults, TheSurvivorsOfAKilledTrainerZeroLeaveTheirTrace) {
  const Words traced{"--trace", dir.path("trace.json")};
  EXPECT_EQ(runAndSignal("sync", "trainer", 0, SIGKILL, traced).status, 1);
  using testing::Key;
  EXPECT_THAT(tracedRoles(),
              ElementsAre(Key("server 0"), Key("server 1"), Key("trainer 1"), Key("trainer 2")));
}

TEST_F(Faults, AFailureThatComesAgainIsNotTriedAThirdTime) {
  job = SmallJob{.rows = "x,label\n1e30,1e30\n"}.write(dir);
  EXPECT_THAT(
      refusalOf(run("out") + onCluster(1, 1) + Words{"--max-restarts", "9"}, 1),
      AllOf(HasSubstr("not finite"), HasSubstr("restart 1 of"), Not(HasSubstr("restart 2"))));
}

} // namespace
} // namespace shardc::test
