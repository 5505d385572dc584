// The modes whose trainers talk to each other, with real processes on loopback.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <csignal>
#include <filesystem>

namespace shardc::test {
namespace {

class Collectives : public testing::TestWithParam<std::string> {
protected:
  Words runOn(const std::string &job, int trainers) const {
    return {"run",    job,     "--mode",       GetParam(), "--trainers", std::to_string(trainers),
            "--json", "--out", dir.path("out")};
  }

  /// What a run reports once trainer 1 of 3 has got this signal in mid-training.
  std::string errorAfter(int signal) const {
    Command job(runOn(SmallJob{.train = "epochs = 100_000_000"}.write(dir), 3) +
                Words{"--timeout", "5", "--startup-timeout", "200", "--max-restarts", "0"});
    EXPECT_TRUE(eventually([&] { return std::filesystem::exists(dir.path("out/metrics.jsonl")); }));
    const llvm::json::Value roles = parseJson(readText(dir.path("out/roles.json")));
    for (const llvm::json::Value &role : *roles.getAsArray())
      if (role.getAsObject()->getString("role") == "trainer" && numberAt(role, "index") == 1)
        ::kill(static_cast<pid_t>(numberAt(role, "pid")), signal);
    const Finished finished = job.wait();
    EXPECT_EQ(finished.status, 1);
    return finished.err;
  }

  TempDir dir;
};

TEST_P(Collectives, TheCheckpointHoldsPyTorchsWeightsAndEvaluatesAlike) {
  for (const char *name : {"deepfm", "two_tower", "batch_norm"}) {
    SCOPED_TRACE(name);
    std::filesystem::remove_all(dir.path("out"));
    const std::string result = outputOf(runOn(referenceFile(name), 3));
    expectReference(name, weightsIn(dir.path("out")), result);
    const std::string evaluated =
        outputOf({"eval", referenceFile(name), "--from", dir.path("out"), "--json"});
    EXPECT_NEAR(numberAt(parseJson(evaluated), "loss"), numberAt(parseJson(result), "test.loss"),
                1e-6);
  }
}

TEST_P(Collectives, APlanOfBatchNormVerifiesAndRuns) {
  const std::string plan = dir.path("plan");
  outputOf({"transpile", referenceFile("batch_norm"), "--mode", GetParam(), "--trainers", "2", "-o",
            plan});
  EXPECT_THAT(outputOf({"verify", plan}), HasSubstr("ok"));
  const std::string result = outputOf(runOn(plan, 2));
  expectReference("batch_norm", weightsIn(dir.path("out")), result);
}

TEST_P(Collectives, AKilledTrainerIsNamed) {
  EXPECT_THAT(errorAfter(SIGKILL), AllOf(HasSubstr("trainer 1"), HasSubstr("SIGKILL")));
}

TEST_P(Collectives, AStalledTrainerIsNamed) {
  EXPECT_THAT(errorAfter(SIGSTOP), HasSubstr("trainer 1"));
}

INSTANTIATE_TEST_SUITE_P(Modes, Collectives, testing::Values("allreduce", "hybrid"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
