#include "tests/cli/command.h"
#include "tests/harness/reference.h"

namespace shardc::test {
namespace {

TEST(Devices, FlagsThatDisagreeAreRefused) {
  const Words run{"run", referenceFile("deepfm")};
  EXPECT_THAT(refusalOf(run + Words{"--device", "cude"}), HasSubstr("did you mean 'cuda'"));
  EXPECT_THAT(refusalOf(run + Words{"--tf32"}), HasSubstr("this is for GPUs"));
  EXPECT_THAT(refusalOf(run + Words{"--device", "cpu", "--devices", "0"}),
              HasSubstr("this is for GPUs"));
  EXPECT_THAT(refusalOf(run + Words{"--devices", "0,1", "--trainers", "3"}),
              HasSubstr("2 GPUs for 3 trainers"));
}

TEST(Devices, WithoutAGpuNothingFallsBackToTheCpu) {
  const std::string job = referenceFile("deepfm");
  for (const Words &command :
       {Words{"run", job, "--device", "cuda"}, Words{"run", job, "--devices", "0,1"},
        Words{"run", job, "--devices", "0", "--servers", "1"},
        Words{"predict", job, "--input", referenceFile("deepfm", "test.csv"), "--device",
              "cuda"}}) {
    const Finished finished = Command(command, {"CUDA_VISIBLE_DEVICES="}).wait();
    EXPECT_EQ(finished.status, 2) << finished.err;
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, AllOf(HasSubstr("--device cuda"), HasSubstr("use --device cpu")));
  }
}

} // namespace
} // namespace shardc::test
