#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

namespace shardc::test {
namespace {

class PaddleInput : public testing::Test {
protected:
  /// Prints the model as the job's [model] section gives it.
  Words open(const std::string &model, const std::string &key, const std::string &path) const {
    return {"opt", dir.write("job.toml",
                             fmt::format("[model]\nfile = '{}'\n{} = '{}'\n", model, key, path))};
  }

  TempDir dir;
  const std::string housing = sourcePath("tests/fixtures/paddle/twins/housing"),
                    program = housing + "/model.pdmodel",
                    onnx = referenceFile("deepfm", "model.onnx");
};

TEST_F(PaddleInput, ForeignJsonIsNamedAsAModelAndAsAJob) {
  const std::string json = dir.write("m.json", R"({"architectures":["Bert"]})");
  for (const Words &words : {Words{"inspect", json}, Words{"run", json},
                             open(json, "weights", housing), open(program, "startup", json)})
    EXPECT_THAT(refusalOf(words), AllOf(HasSubstr(json), HasSubstr("not a Paddle 3 program")));
}

TEST_F(PaddleInput, InspectListsWhatWouldStopARunThoughAllOpsAreKnown) {
  const std::string ragged = sourcePath("tests/fixtures/paddle/ops/ragged_recurrent.pdmodel");
  EXPECT_THAT(outputOf({"inspect", ragged}),
              AllOf(HasSubstr("unsupported\n  none\nproblems\n"), HasSubstr("a `max_length`")));
  EXPECT_THAT(outputOf({"inspect", program, "--json"}), HasSubstr(R"("problems":[])"));
}

TEST_F(PaddleInput, PaddlesFilesNeedAPaddleModel) {
  for (const auto &[key, path] : {std::pair("startup", program), std::pair("weights", housing),
                                  std::pair("weights", housing + "/model.pdiparams")})
    EXPECT_THAT(refusalOf(open(onnx, key, path)),
                AllOf(HasSubstr("job.toml:1"), HasSubstr(key), HasSubstr("Paddle program")));
}

TEST_F(PaddleInput, AStartupProgramMustBePaddles) {
  EXPECT_THAT(refusalOf(open(program, "startup", onnx)),
              HasSubstr(onnx + ": error: this is not a Paddle program"));
}

TEST_F(PaddleInput, PicklesGetAdvice) {
  const std::string pickle = dir.write("m.pdparams", "\x80\x04\x95");
  for (const std::string &model : {program, onnx})
    EXPECT_THAT(refusalOf(open(model, "weights", pickle)), HasSubstr("pickled"));
}

TEST_F(PaddleInput, WeightsComeFromAFolderOrACombinedFile) {
  const std::string fromFolder = outputOf(open(program, "weights", housing));
  EXPECT_THAT(fromFolder, HasSubstr("[22.5]"));
  const std::string fromFile = outputOf(open(program, "weights", housing + "/model.pdiparams"));
  const auto parametersIn = [](const std::string &text) {
    return text.substr(text.find("\nparameter "));
  };
  EXPECT_EQ(parametersIn(fromFile), parametersIn(fromFolder));
}

} // namespace
} // namespace shardc::test
