// What the Python package relies on, tested without Python.
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/weights.h"

#include <unistd.h>

namespace shardc::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(CapturedModel, TrainsAndPredictsAsItsModuleDidInPyTorch) {
  const TempDir dir;
  const std::string folder = sourcePath("tests/fixtures/formats/captured-v1/");
  const std::string job = folder + "job.toml", run = dir.path("run");
  outputOf(Words{"run", job, "--out", run} + onCluster(2, 2));
  EXPECT_LT(largestDifference(weightsIn(run), readWeights(folder + "expected.safetensors")), 1e-6);
  EXPECT_THAT(
      outputOf({"predict", job, "--from", run, "--input", dir.write("new.csv", "item\n0\n2\n")}),
      testing::MatchesRegex("output\n-0\\.125[67][0-9]*\n-1\\.53[78][0-9]*\n"));
}

TEST(CapturedModel, ANewerVersionIsRefused) {
  const TempDir dir;
  // A later `model_version`, protobuf's field 5, overrides the first.
  const std::string newer =
      readText(sourcePath("tests/fixtures/formats/captured-v1/model.onnx")) + "\x28\x02";
  EXPECT_THAT(refusalOf({"opt", dir.write("model.onnx", newer)}), HasSubstr("has version 2"));
}

TEST(Encode, PrintsTheFirstRowsAsTheModelGetsThem) {
  const TempDir dir;
  const SmallJob job{.rows = "x,label\n1,0\nNA,1\n9,1\n",
                     .inputs = "x = { columns = 'x', missing = 2.5, clip = [2, 3] }",
                     .shuffles = true};
  EXPECT_EQ(outputOf({"encode", job.write(dir), "--rows", "2"}),
            "{\"x\":[[2],[2.5]],\"label\":[[0],[1]]}\n");
}

TEST(Caller, GetsEventsAndErrorsAsLinesOfJson) {
  const TempDir dir;
  const Words caller{"--caller", std::to_string(::getpid())};
  EXPECT_THAT(shardc(caller + Words{"run", SmallJob().write(dir)}).err,
              HasSubstr("{\"event\":\"steps_ended\",\"step\":1}\n"));
  const Finished failed = shardc(caller + Words{"run", dir.path("a\"b")});
  EXPECT_EQ(failed.status, 2);
  EXPECT_THAT(failed.err,
              testing::StartsWith(R"({"event":"error","place":")" + dir.path("a\\\"b")));
  EXPECT_THAT(shardc({"--caller", "1", "verify", "plan"}).err, HasSubstr("is not the parent"));
}

TEST(Explain, GivesItsTablesAsJson) {
  const TempDir dir;
  EXPECT_THAT(
      outputOf(Words{"explain", lookupJob("strict").write(dir), "--json"} + onCluster(1, 2)),
      testing::AllOf(HasSubstr(R"({"name":"items","shape":"[10]","kind":"table",)"),
                     HasSubstr(R"({"process":"server 1","memory":)"),
                     HasSubstr(R"("recommended":")")));
}

class ExportedRows : public testing::TestWithParam<const char *> {
protected:
  /// One step from 0 at a rate of 1 leaves each of the two ids' rows at its label.
  ExportedRows() {
    SmallJob job = lookupJob("strict");
    job.rows = "id,label\n1,3\n8,5\n";
    job.optimizer = fmt::format("rule = 'sgd'\nlr = 1\n[tables.items]\nkind = '{}'", GetParam());
    if (isHashed())
      job.optimizer += "\ninit.kind = 'zeros'";
    outputOf(Words{"run", job.write(dir), "--out", dir.path("run")} + onCluster(1, 3));
  }

  static bool isHashed() { return GetParam() == std::string("hashed"); }
  Words exportOf(const std::string &ids, const std::string &table = "items") const {
    return {"export",      dir.path("run"), "-o",    dir.path("w.safetensors"), "--force",
            "--parameter", table,           "--ids", dir.write("ids", ids)};
  }

  TempDir dir;
};

TEST_P(ExportedRows, ComeInTheOrderOfTheIds) {
  outputOf(exportOf("8\r\n2\n1\n8"));
  EXPECT_THAT(readWeights(dir.path("w.safetensors")),
              ElementsAre(Pair("items.rows", ElementsAre(5, 0, 3, 5))));
  EXPECT_EQ(shardc(exportOf("-1")).status, isHashed() ? 0 : 2);
  EXPECT_THAT(refusalOf(exportOf("1.5")), HasSubstr("'1.5' is not an id"));
  EXPECT_THAT(refusalOf(exportOf("1", "item")), HasSubstr("no parameter 'item'"));
}

INSTANTIATE_TEST_SUITE_P(, ExportedRows, testing::Values("fixed", "hashed"),
                         [](const auto &info) { return std::string(info.param); });

} // namespace
} // namespace shardc::test
