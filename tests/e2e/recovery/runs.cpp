#include "tests/e2e/recovery/runs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

namespace shardc::test {

Runs::~Runs() {
  if (gate_ >= 0)
    ::close(gate_);
}

Words Runs::inMode(const std::string &mode) {
  if (mode == "local")
    return {};
  if (mode == "allreduce" || mode == "sharded" || mode == "staged")
    return {"--mode", mode, "--trainers", mode == "staged" ? "2" : "3"};
  return Words{"--mode", mode} + onCluster(3, 2) +
         (mode == "geo" ? Words{"--geo-steps", "3"} : Words{});
}

void Runs::expectUndisturbed(const std::string &out, const Finished &finished,
                             const std::string &mode) const {
  ASSERT_EQ(finished.status, 0) << finished.err;
  const llvm::json::Value result = parseJson(finished.out);
  EXPECT_EQ(numberAt(result, "steps"), kSteps);
  EXPECT_EQ(numberAt(result, "examples"), kExamples);
  if (mode == "async" || mode == "geo")
    return;
  if (!std::filesystem::exists(dir.path("undisturbed")))
    dir.write("undisturbed.json", outputOf(run("undisturbed") + inMode(mode)));
  EXPECT_EQ(weightsOf(out), weightsOf("undisturbed"));
  EXPECT_NEAR(numberAt(result, "train_loss"),
              numberAt(parseJson(readText(dir.path("undisturbed.json"))), "train_loss"), 1e-12);
}

void Runs::prepareGate(const std::string &out, const Words &cluster) const {
  outputOf(run(out) + cluster + Words{"--steps", "10"});
  const std::string metrics = dir.path(out + "/metrics.jsonl");
  std::filesystem::remove(metrics);
  ASSERT_EQ(::mkfifo(metrics.c_str(), 0600), 0);
}

void Runs::openGate(const std::string &out) {
  gate_ = ::open(dir.path(out + "/metrics.jsonl").c_str(), O_RDWR | O_CLOEXEC);
}

bool Runs::reachesCheckpoint(const std::string &out, int step) const {
  const std::string manifest = dir.path(fmt::format("{}/checkpoint-{}/manifest.json", out, step));
  return eventually([&] { return std::filesystem::exists(manifest); });
}

pid_t Runs::pidOf(const std::string &out, const char *role, int index) const {
  const llvm::json::Value roles = parseJson(readText(dir.path(out + "/roles.json")));
  for (const llvm::json::Value &entry : *roles.getAsArray())
    if (entry.getAsObject()->getString("role") == role && numberAt(entry, "index") == index)
      return static_cast<pid_t>(numberAt(entry, "pid"));
  throw failure("roles.json", "it lists no {} {}", role, index);
}

} // namespace shardc::test
