// tests/ir/export/check_serving.py holds the exports against ONNX Runtime.
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"

#include <filesystem>

namespace shardc::test {
namespace {

class OnnxExport : public testing::Test {
protected:
  void trainAndExport(const SmallJob &job) {
    outputOf({"run", job.write(dir), "--out", dir.path("run")});
    outputOf({"export", dir.path("run"), "-o", dir.path("served.onnx")});
  }

  TempDir dir;
};

TEST_F(OnnxExport, ReadsBackAsAModelWithTheTrainedWeights) {
  // One step from 0 at a rate of 0.25 leaves w = 0.5.
  trainAndExport({.optimizer = "rule = 'sgd'\nlr = 0.25"});
  const std::string job =
      dir.write("served.toml", "model.file = 'served.onnx'\ndata.inputs.x.columns = 'x'");
  EXPECT_EQ(outputOf({"predict", job, "--input", dir.write("new.csv", "x\n4\n-2\n")}),
            "y\n2\n-1\n");
  EXPECT_FALSE(std::filesystem::exists(dir.path("served.onnx.data")));
}

TEST_F(OnnxExport, FeaturesHoldTheFittedStatistics) {
  trainAndExport({.rows = "x,label\n1,0\nNA,1\n",
                  .inputs = "x = { columns = 'x', missing = 5, transform = 'standardize' }"});
  EXPECT_THAT(readText(dir.path("served.features.json")),
              HasSubstr(R"("inputs":[{"name":"x","dtype":"float32","shape":[-1],"columns":["x"],)"
                        R"("missing":5,"transform":"standardize",)"
                        R"("statistics":[{"column":"x","mean":3,"deviation":2}]}])"));
}

TEST_F(OnnxExport, FeaturesHoldVectorsOfTheHash) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\nbook,1\n";
  job.inputs = "id = { columns = 'id', hash = true, namespace = 'item' }";
  trainAndExport(job);
  // From Python's xxhash.
  EXPECT_THAT(readText(dir.path("served.features.json")),
              HasSubstr(R"({"namespace":"item","text":"260","id":"2729647563966337785"})"));
}

TEST_F(OnnxExport, OverwritesNoneOfItsFilesUnasked) {
  trainAndExport({});
  for (const char *name : {"m.onnx", "m.onnx.data", "m.features.json"}) {
    const TempDir out;
    const std::string mine = out.write(name, "mine");
    EXPECT_THAT(refusalOf({"export", dir.path("run"), "-o", out.path("m.onnx")}), HasSubstr(mine));
    EXPECT_EQ(readText(mine), "mine");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(out.path()), {}), 1);
  }
}

TEST_F(OnnxExport, APathThatCannotBeWrittenIsBadInput) {
  trainAndExport({});
  const Words command{"export", dir.path("run"), "-o"};
  EXPECT_THAT(refusalOf(command + Words{dir.path(std::string(300, 'm') + ".onnx")}),
              HasSubstr("cannot create this file"));
  dir.write("m.onnx.data/mine", "");
  EXPECT_THAT(refusalOf(command + Words{dir.path("m.onnx"), "--force"}),
              HasSubstr("m.onnx.data: error: this is a folder"));
}

TEST_F(OnnxExport, ACheckpointWithNoModelIsRefused) {
  const Words command{"export", sourcePath("tests/fixtures/formats/run-v1"), "-o"};
  EXPECT_THAT(refusalOf(command + Words{dir.path("x.onnx")}),
              AllOf(HasSubstr("no model"), HasSubstr(".safetensors")));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

} // namespace
} // namespace shardc::test
