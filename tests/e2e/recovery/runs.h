#pragma once

#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/stateful_jobs.h"

namespace shardc::test {

/// Runs of a stateful job with two epochs of 25 steps, each into a folder of its own.
class Runs : public testing::Test {
protected:
  static constexpr int kSteps = 50, kExamples = 2 * (8 * 25 - 3);

  ~Runs() override;

  /// A cluster that suits the mode, with 3 trainers and 2 servers where it can have them.
  static Words inMode(const std::string &mode);
  Words run(const std::string &out) const {
    return {"run", job, "--threads", "1", "--json", "--out", dir.path(out)};
  }
  Weights weightsOf(const std::string &out) const { return weightsIn(dir.path(out)); }
  /// Expects what a run in this mode gives when nothing disturbs it: the same bits and metrics or,
  /// where those depend on timing, every row once in each epoch.
  void expectUndisturbed(const std::string &out, const Finished &finished,
                         const std::string &mode) const;

  /// Trains 10 steps, and makes the next run into `out` halt after step 25 until `openGate`. There
  /// trainer 0 opens metrics.jsonl, which is now a pipe with no reader.
  void prepareGate(const std::string &out, const Words &cluster) const;
  void openGate(const std::string &out);
  bool reachesCheckpoint(const std::string &out, int step) const;
  /// From roles.json.
  pid_t pidOf(const std::string &out, const char *role, int index) const;

  TempDir dir;
  std::string job = statefulJob(/*steps=*/25, /*epochs=*/2).write(dir);

private:
  int gate_ = -1;
};

} // namespace shardc::test
