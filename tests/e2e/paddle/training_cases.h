#pragma once

#include "tests/support/command/command.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

namespace shardc::test {

/// A file of tests/fixtures/paddle_training.
inline std::string caseFile(const std::string &name) {
  return sourcePath("tests/fixtures/paddle_training/" + name);
}

inline std::string warningsOf(const std::function<void()> &action) {
  testing::internal::CaptureStderr();
  EXPECT_NO_THROW(action());
  return testing::internal::GetCapturedStderr();
}

inline void expectLearnsInAsyncAndGeo(const std::string &job) {
  const Words run = {"run", job, "--json"};
  const double untrained = numberAt(parseJson(outputOf(run + Words{"--steps", "1"})), "test.loss");
  for (const Words &mode : {Words{"--mode", "async", "--max-staleness", "2"},
                            Words{"--mode", "geo", "--geo-steps", "4"}})
    EXPECT_LT(numberAt(parseJson(outputOf(run + mode + onCluster(2, 2))), "test.loss"), untrained)
        << mode[1];
}

} // namespace shardc::test
