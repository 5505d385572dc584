#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/stateful_jobs.h"

namespace shardc::test {
namespace {

TEST(Stopping, TheTestScoresTheBestWeights) {
  const TempDir dir;
  // Training pulls all predictions up, away from these labels.
  dir.write("valid.csv", "item,user,x,label\n0,0,3,-5\n1,1000003,9,-5\n3,2000006,0,-5\n");
  std::string text = readText(statefulJob(/*steps=*/6, /*epochs=*/1).write(dir));
  text.insert(text.find("train = ["), "valid = 'valid.csv'\ntest = 'valid.csv'\n");
  text.insert(text.find("batch = 8"),
              "eval_every = 2\nearly_stop = { metric = 'loss', patience = 2 }\n");
  for (const ir::Cluster &cluster : {ir::Cluster{}, hybridOnGpus()}) {
    const runtime::RunResult result = trainOnBackEnd(dir.write("job.toml", text), cluster).result;
    EXPECT_LT(result.best.value().value, result.valid.value().loss);
    EXPECT_EQ(result.test.value().loss, result.best.value().value);
  }
}

TEST(Stopping, ARowThatCannotBeReadSavesTheStepBeforeIt) {
  const TempDir dir;
  const SmallJob job{.rows = "x,label\n1,1\n1,2\n1,3\n1,4\n1,5\n1,6\n1,7\n1,8\n1,x\n",
                     .train = "batch = 3"};
  for (const ir::Cluster &cluster : {ir::Cluster{}, allreduceOnGpus()})
    EXPECT_THAT(errorOf([&] { trainOnBackEnd(job.write(dir), cluster); }),
                AllOf(HasSubstr("rows.csv:10"), HasSubstr("this checkpoint has step 2")));
}

} // namespace
} // namespace shardc::test
