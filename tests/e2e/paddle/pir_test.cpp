// Programs of Paddle 3, against what Paddle 3 computes for them. op_oracle_test.cpp has their ops.
#include "ir/import/model.h"
#include "tests/e2e/paddle/training_cases.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/pir_files.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"

#include <cstring>
#include <numeric>
#include <sstream>

namespace shardc::test {
namespace {

std::string withEvery(std::string text, const std::string &from, const std::string &to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

class Pir : public testing::Test {
protected:
  static std::string programText(const std::string &stem) {
    return inflated(pirFile(stem + ".json.gz"));
  }

  /// Writes the two programs, and gives the start of a job that names them.
  std::string unpack(const std::string &stem) const {
    return fmt::format("[model]\nfile = '{}'\nstartup = '{}'\n",
                       dir.write("main.json", programText(stem)),
                       dir.write("startup.json", programText(stem + ".startup")));
  }

  std::string optimizerJob(const std::string &name, const std::string &rest = "") const {
    return dir.write("job.toml",
                     fmt::format("{}weights = '{}'\n[data]\ntrain = ['{}']\n[data.inputs]\n"
                                 "x = {{ columns = ['x0', 'x1', 'x2'] }}\nid = {{ columns = ['id'] "
                                 "}}\nlabel = {{ columns = ['label'] }}\n"
                                 "[train]\nbatch = 5\nshuffle = false\n{}",
                                 unpack("optimizers/" + name), caseFile("weights.safetensors"),
                                 caseFile("rows.csv"), rest));
  }

  std::string refusalOfText(const std::string &text) const {
    const std::string path = dir.write("changed.json", text);
    std::string error = errorOf([&] { ir::loadModel(path); });
    EXPECT_THAT(error, HasSubstr(path));
    return error;
  }

  TempDir dir;
};

class PirSample : public Pir, public testing::WithParamInterface<std::string> {
protected:
  static std::string sampleFile(const std::string &suffix) {
    return pirFile("samples/" + GetParam() + suffix);
  }

  /// A job for the first five batches of the sample's test rows.
  std::string job(const std::string &modelKeys, const std::string &rest) const {
    const std::string folder = sourcePath("samples/" + GetParam() + "/");
    const std::string own = readText(folder + "job.toml");
    const bool hasHeader = own.find("test.csv") != std::string::npos;
    const std::string file = hasHeader ? "test.csv" : "test.txt", rows = readText(folder + file);
    size_t end = 0;
    for (int line = hasHeader ? -1 : 0; line < 5 * 32; ++line)
      end = rows.find('\n', end) + 1;
    dir.write(file, rows.substr(0, end));
    const std::string data =
        own.substr(own.find("[data]"), own.find("[train]") - own.find("[data]"));
    return dir.write("job.toml", unpack("samples/" + GetParam()) + modelKeys +
                                     withEvery(data, "\"train.", "\"test.") +
                                     "[train]\nbatch = 32\n" + rest);
  }

  std::string fiveSteps(const std::string &rest = "") const {
    return job(fmt::format("weights = '{}'\n", sampleFile(".pdiparams")),
               "shuffle = false\n" + rest);
  }

  static void expectPaddles(const std::string &job, const std::string &suffix) {
    for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(3, 2)}) {
      Weights weights = train(job, cluster).weights;
      // The saved variables give a hashed table every row, so the rows line up.
      if (auto rows = weights.extract("embedding.rows")) {
        weights["embedding"] = rows.mapped();
        weights.erase("embedding.ids");
      }
      EXPECT_LE(largestDifference(weights, readWeights(sampleFile(suffix))), 1e-5);
    }
  }
};

TEST_P(PirSample, LandsOnPaddlesWeightsWithSgd) {
  expectPaddles(fiveSteps("[optimizer]\nrule = 'sgd'\nlr = 0.1\n"), ".sgd.safetensors");
}

TEST_P(PirSample, LandsOnPaddlesWeightsWithItsOwnOptimizer) {
  const std::string job = fiveSteps();
  // Paddle 3 ignores `sparse` and `lazy_mode`, so its Adam moves the rows that a batch lacks.
  if (GetParam() == "ctr_dnn" || GetParam() == "deepfm") {
    EXPECT_THAT(warningsOf([&] { train(job); }), HasSubstr("adam changes only the rows"));
    dir.write("main.json", withEvery(readText(dir.path("main.json")), R"(true},"N":"sparse")",
                                     R"(false},"N":"sparse")"));
  }
  expectPaddles(job, ".own.safetensors");
}

TEST_P(PirSample, LearnsFromItsStartupProgramInAsyncAndGeo) {
  expectLearnsInAsyncAndGeo(job("", "epochs = 6\n"));
}

TEST_P(PirSample, HasTheContextsOfItsTwin) {
  unpack("samples/" + GetParam());
  for (const char *builder : {"trainer-send", "the-one-send", "the-one-trainer-send"})
    for (const char *mode : {"sync", "async", "geo"}) {
      const auto contextsOf = [&](const std::string &model) {
        const Finished done = shardc({"contexts", model, "--builder", builder, "--mode", mode,
                                      "--trainers", "3", "--endpoints", "ps0:1,ps1:1", "--json"});
        EXPECT_TRUE(done.status == 0 || GetParam() == "mmoe") << done.err;
        return done.out;
      };
      EXPECT_EQ(contextsOf(dir.path("main.json")),
                contextsOf(sourcePath("samples/" + GetParam() + "/main.pdmodel")));
    }
}

INSTANTIATE_TEST_SUITE_P(Paddle3, PirSample,
                         testing::Values("ctr_dnn", "wide_deep", "deepfm", "mmoe", "word2vec"),
                         [](const auto &info) { return info.param; });

TEST_F(Pir, OptimizersClipsAndRegularisersLandOnPaddlesWeights) {
  for (const std::string name : {"summed", "frozen", "own_rates", "nesterov", "adamw",
                                 "regularisers", "clip_norm", "clip_global_norm", "clip_padding"})
    EXPECT_LE(largestDifference(train(optimizerJob(name)).weights,
                                readWeights(pirFile("optimizers/" + name + ".safetensors"))),
              1e-5)
        << name;
}

TEST_F(Pir, AJobsLearningRateKeepsEachParametersMultiplier) {
  EXPECT_LE(largestDifference(train(optimizerJob("own_rates", "[optimizer]\nlr = 0.3")).weights,
                              readWeights(pirFile("optimizers/own_rates.safetensors"))),
            1e-5);
}

TEST_F(Pir, ASchedulerIsRefusedUnlessTheJobGivesTheLearningRate) {
  EXPECT_THAT(refusalOf({"run", optimizerJob("scheduler")}), HasSubstr("follows an LRScheduler"));
  EXPECT_EQ(shardc({"run", optimizerJob("scheduler", "[optimizer]\nlr = 0.3")}).status, 0);
}

TEST_F(Pir, InitializersKeepTheirDistributions) {
  unpack("exports/initializers");
  const ir::Module module =
      ir::loadModel(dir.path("main.json"), {.startup = dir.path("startup.json")});
  const auto recipeOf = [&](const char *name) { return module.parameter(name).initializer; };
  const auto valuesOf = [&](const char *name) {
    const std::string_view bytes = module.parameter(name).initial.view();
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  };
  EXPECT_EQ(recipeOf("constant"), (ir::Recipe{"constant", {{"value", 2}}}));
  EXPECT_EQ(recipeOf("uniform"), (ir::Recipe{"uniform", {{"low", -1}, {"high", 3}}}));
  EXPECT_EQ(recipeOf("normal"), (ir::Recipe{"normal", {{"mean", 1}, {"std", 2}}}));
  EXPECT_EQ(recipeOf("cut_at_two").kind, "truncated_normal");
  EXPECT_EQ(recipeOf("cut_far_out").kind, "normal");
  EXPECT_THAT(valuesOf("cut_unevenly"),
              AllOf(testing::Each(AllOf(testing::Ge(0), testing::Le(1.5))),
                    testing::Contains(testing::Lt(0.5)), testing::Contains(testing::Gt(1))));
  EXPECT_EQ(valuesOf("assigned").at(7), 7);
  EXPECT_THAT(valuesOf("dirac"), ElementsAre(1, 0, 0, 1));
  const std::vector<float> matrix = valuesOf("orthogonal");
  EXPECT_NEAR(std::inner_product(matrix.begin(), matrix.end(), matrix.begin(), 0.0), 4, 1e-5);
}

TEST_F(Pir, ExportsPredictAsInPaddleAndCanBeTrained) {
  const llvm::json::Value expected = parseJson(readText(pirFile("exports/predictions.json")));
  for (const std::string name : {"jit", "static"}) {
    const std::string model =
        fmt::format("[model]\nfile = '{}'\nweights = '{}'\n[data]\ntrain = ['{}']\n[data.inputs]\n"
                    "x = {{ columns = ['x0', 'x1', 'x2'] }}\n",
                    dir.write("model.json", programText("exports/" + name)),
                    pirFile("exports/" + name + ".pdiparams"), caseFile("rows.csv"));
    std::istringstream lines(
        outputOf({"predict", dir.write("job.toml", model), "--input", caseFile("rows.csv")}));
    std::string line;
    std::getline(lines, line);
    for (const llvm::json::Value &value : *expected.getAsObject()->getArray(name)) {
      std::getline(lines, line);
      EXPECT_NEAR(std::stod(line), numberAt(value, ""), 1e-5) << name;
    }
    const Words run{
        "run",
        dir.write("job.toml",
                  model + "label = { columns = ['label'] }\n[loss]\nkind = 'mse'\n"
                          "[optimizer]\nrule = 'sgd'\nlr = 0.1\n[train]\nbatch = 37\nepochs = 9\n"),
        "--json", "--steps"};
    EXPECT_LT(numberAt(parseJson(outputOf(run + Words{"9"})), "train_loss"),
              numberAt(parseJson(outputOf(run + Words{"1"})), "train_loss"));
  }
}

TEST_F(Pir, InitWritesAJobThatRuns) {
  unpack("samples/deepfm");
  const std::string job = dir.write("job.toml", outputOf({"init", dir.path("main.json"), "--data",
                                                          sourcePath("samples/deepfm/train.csv")}));
  EXPECT_THAT(readText(job), HasSubstr("startup.json"));
  EXPECT_EQ(shardc({"run", job, "--steps", "2"}).status, 0);
}

TEST_F(Pir, UnknownOpsAreListedAndContextsStillWork) {
  const std::string model = dir.write("main.json", programText("exports/lacking"));
  EXPECT_THAT(ir::summarizeModel(model).unsupported, ElementsAre("pd_op.lgamma", "pd_op.rmsprop_"));
  EXPECT_THAT(outputOf({"contexts", model, "--builder", "the-one-send", "--mode", "sync",
                        "--endpoints", "ps0:1"}),
              HasSubstr("linear_0.w_0@GRAD"));
}

TEST_F(Pir, AnUnknownSettingIsRefusedByName) {
  const std::string text = programText("optimizers/adamw");
  EXPECT_THAT(refusalOfText(withEvery(text, "transpose_y", "conjugate")),
              HasSubstr("pd_op.matmul with `conjugate`"));
  EXPECT_THAT(refusalOfText(withEvery(text, R"(false},"N":"amsgrad")", R"(true},"N":"amsgrad")")),
              HasSubstr("pd_op.adamw_ with `amsgrad`"));
  EXPECT_THAT(refusalOfText(withEvery(text, R"({"%":0})", R"({"%":1})")),
              HasSubstr("pd_op.adamw_ with operand 6"));
}

TEST_F(Pir, ADamagedOrNewerFileIsRefusedByName) {
  const std::string text = programText("optimizers/summed");
  for (const size_t size : {size_t{20}, text.size() / 2, text.size() - 3})
    EXPECT_THAT(refusalOfText(text.substr(0, size)), HasSubstr("its JSON is not valid"));
  EXPECT_THAT(refusalOfText(withEvery(text, R"("version":4)", R"("version":5)")),
              HasSubstr("PIR version 5"));
  EXPECT_THAT(refusalOfText(withEvery(text, R"("pir")", R"("mlir")")), HasSubstr("magic"));
  EXPECT_THAT(refusalOfText(R"({"base_code":)" + std::string(100000, '[')),
              HasSubstr("nested too deeply"));
  EXPECT_THAT(refusalOfText(withEvery(text, R"([{"%":7},)", R"([{"%":700},)")),
              HasSubstr("the number of an earlier value"));
}

TEST_F(Pir, AnEditedBackwardPartIsRefused) {
  const std::string text = programText("optimizers/own_rates");
  const std::vector<std::array<std::string, 3>> edits{
      {"1.tanh_grad", "1.sigmoid_grad",
       "(sigmoid_grad) takes the gradient of op 14 (tanh), but differs in its kind"},
      {R"([{"%":15},{"%":2},{"%":25}])", R"([{"%":14},{"%":2},{"%":25}])", "its operands"},
      {R"("1.matmul_grad","A":[{"AT":{"#":"0.a_bool","D":false})",
       R"("1.matmul_grad","A":[{"AT":{"#":"0.a_bool","D":true})", "its `transpose_x`"},
      {R"("D":1.0},"N":"value")", R"("D":128.0},"N":"value")", "from other than 1"},
      // The bias's update takes another parameter's gradient.
      {R"({"%":40},{"%":32})", R"({"%":40},{"%":27})", "makes the gradient of 'b'"},
  };
  for (const auto &[from, to, cause] : edits)
    EXPECT_THAT(refusalOfText(withEvery(text, from, to)), HasSubstr(cause));
  // Two lookups each give a term of one table's gradient.
  EXPECT_THAT(refusalOfText(withEvery(programText("samples/word2vec"), R"([{"%":79},{"%":82}])",
                                      R"([{"%":79}])")),
              HasSubstr("takes only some of a gradient's terms"));
}

} // namespace
} // namespace shardc::test
