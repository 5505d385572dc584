// A staged model as real processes, and what `explain` says of it.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <filesystem>

namespace shardc::test {
namespace {

using testing::ContainsRegex;

/// The two towers share a table, and the right one is frozen.
class StagedTowers : public testing::Test {
protected:
  StagedTowers() {
    std::filesystem::copy(referenceFile("two_tower", ""), dir_.path());
    dir_.write("job.toml", readText(job_) + R"(
[[stage]]
name = "left"
rank = 1
outputs = ["/left/Gemm_output_0"]
[[stage]]
name = "right"
rank = 2
outputs = ["/right/Gemm_output_0"]
[[stage]]
name = "head"
rank = 0
)");
  }

  TempDir dir_;
  std::string job_ = dir_.path("job.toml"), out_ = dir_.path("out");
};

TEST_F(StagedTowers, LandOnPyTorchsWeightsFromAPlanAndEvaluateInOneProcess) {
  const std::string plan = dir_.path("plan");
  outputOf({"transpile", job_, "--trainers", "3", "-o", plan});
  const std::string result = outputOf({"run", plan, "--json", "--out", out_});
  expectReference("two_tower", weightsIn(out_), result);
  EXPECT_NEAR(numberAt(parseJson(outputOf({"eval", plan, "--from", out_, "--json"})), "loss"),
              numberAt(parseJson(result), "test.loss"), 1e-6);
}

TEST_F(StagedTowers, ResumeTheirOwnCheckpointAndAnotherModes) {
  const Words run{"run", job_, "--json", "--out", out_, "--checkpoint-every", "2"};
  const Words staged = run + Words{"--trainers", "3"};
  outputOf(staged + Words{"--steps", "3"});
  outputOf(run + Words{"--resume", "--steps", "6"});
  outputOf(staged + Words{"--resume", "--steps", "9"});
  outputOf(staged + Words{"--resume"});
  EXPECT_LE(largestDifference(weightsIn(out_), readWeights(dir_.path("expected.safetensors"))),
            1e-4);
}

TEST_F(StagedTowers, ExplainShowsEachRanksShareTheCutPointsAndTheModes) {
  EXPECT_THAT(outputOf({"explain", job_, "--trainers", "3", "--distinct-ids", "5"}),
              AllOf(testing::StartsWith("staged, 3 trainers;"),
                    ContainsRegex("items.weight .* trainer 1\n"),
                    ContainsRegex("right.weight .* trainer 2\n"),
                    ContainsRegex("items.weight +5\n"), ContainsRegex("from rank 1 to 0"),
                    ContainsRegex(R"(  /Tanh_output_0 +f32\[B,)"), Not(HasSubstr("_0:")),
                    HasSubstr("recommended for 3 trainers: allreduce")));
  EXPECT_THAT(refusalOf({"run", job_, "--trainers", "2"}),
              HasSubstr("the stage 'right' is on rank 2, but the run has 2 trainers"));
}

} // namespace
} // namespace shardc::test
