// Inspecting saved programs, predicting with their weights, and refusing what is wrong with them.
#include "tests/e2e/paddle/saved_models.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <array>
#include <cstring>
#include <numeric>
#include <sstream>

namespace shardc::test {
namespace {

constexpr int kHousingColumns = 13;

struct Counts {
  int64_t parameters = 0, elements = 0;
  bool operator==(const Counts &) const = default;
  friend std::ostream &operator<<(std::ostream &out, const Counts &counts) {
    return out << counts.parameters << " parameters of " << counts.elements << " elements";
  }
};

llvm::json::Object inspect(const std::string &model) {
  const llvm::json::Value json = parseJson(outputOf({"inspect", model, "--json"}));
  return json.getAsObject() != nullptr ? *json.getAsObject() : llvm::json::Object();
}

llvm::json::Array listIn(const llvm::json::Object &object, const char *key) {
  return object.getArray(key) != nullptr ? *object.getArray(key) : llvm::json::Array();
}

Counts countsOf(const std::string &model) {
  Counts counts;
  for (const llvm::json::Value &parameter : listIn(inspect(model), "parameters")) {
    int64_t elements = 1;
    for (const llvm::json::Value &size : listIn(*parameter.getAsObject(), "shape"))
      elements *= size.getAsInteger().value_or(0);
    ++counts.parameters;
    counts.elements += elements;
  }
  return counts;
}

TEST_F(PublicPaddle, InspectCountsEachProgramsParameters) {
  const std::map<std::string, Counts> programs = {
      {"resnet50_train/trainer_0_main_program.desc", {161, 25'557'032}},
      {"feed_join/main_program", {19, 2'584'591}},
      {"feed_join/main_program.pbtxt", {19, 2'584'591}},
      {"fit_a_line/main_program", {2, 14}},
      {"uci_housing/__model__", {2, 14}},
      {"hi_dnn/__model__", {11, 9'215'019}},
      {"slot_dnn/rec_inference.pdmodel", {13, 11'077'953}},
      {"goal_lstm/__model__", {27, 110'498}},
      {"custom_gap/custom_gap.pdmodel", {6, 430}}};
  for (const auto &[name, counts] : programs)
    EXPECT_EQ(countsOf(publicPath(name)), counts) << name;
  for (const char *startup : {"resnet50_train/trainer_0_startup_program.desc",
                              "feed_join/startup_program", "fit_a_line/startup_program"})
    EXPECT_THAT(outputOf({"inspect", publicPath(startup)}), HasSubstr("fill_constant"));
}

TEST(TwinPaddle, InspectCountsEachProgramsParameters) {
  EXPECT_EQ(countsOf(twinPath("housing/model.pdmodel")), (Counts{2, 13 + 1}));
  EXPECT_EQ(countsOf(twinPath("convolution/model.pdmodel")), (Counts{4, 108 + 4 + 4 + 1}));
  EXPECT_EQ(countsOf(twinPath("slots/model.pdmodel")), (Counts{5, 9000 + 576 + 16 + 16 + 1}));
  EXPECT_EQ(countsOf(twinPath("tower/main_program")), (Counts{7, 36 + 192 + 16 + 16 + 1}));
  // Adam's moments, its learning rate and the AUC counters are no parameters.
  EXPECT_EQ(countsOf(sourcePath("samples/ctr_dnn/main.pdmodel")),
            (Counts{7, 726 + 864 + 32 + 512 + 16 + 32 + 2}));
  EXPECT_THAT(outputOf({"inspect", twinPath("line/startup_program")}), HasSubstr("fill_constant"));
}

Words predictCommand(const TempDir &dir, const std::string &model, const std::string &weights) {
  const std::string job =
      fmt::format("[model]\nfile = '{}'\nweights = '{}'\n[data.inputs]\nx = {{ columns = [{}] }}\n",
                  model, weights, numberedColumns(kHousingColumns, "'"));
  return {"predict", dir.write("job.toml", job), "--input", twinPath("housing/rows.csv")};
}

std::vector<std::vector<double>> rowsOf(const std::string &csv) {
  std::vector<std::vector<double>> rows;
  std::istringstream lines(csv.substr(csv.find('\n') + 1));
  for (std::string line, cell; std::getline(lines, line);) {
    rows.emplace_back();
    for (std::istringstream cells(line); std::getline(cells, cell, ',');)
      rows.back().push_back(std::stod(cell));
  }
  return rows;
}

void expectPredictions(const std::string &model, const std::string &weights,
                       const std::function<double(const std::vector<double> &)> &expectedFor) {
  const TempDir dir;
  const auto rows = rowsOf(readText(twinPath("housing/rows.csv")));
  const auto predictions = rowsOf(outputOf(predictCommand(dir, model, weights)));
  ASSERT_EQ(predictions.size(), rows.size());
  for (size_t row = 0; row < rows.size(); ++row)
    EXPECT_THAT(predictions[row], ElementsAre(testing::DoubleNear(expectedFor(rows[row]), 1e-4)));
}

/// A saved variable ends in its values.
template <size_t Count> std::array<float, Count> lastFloatsOf(const std::string &file) {
  const std::string content = readText(file);
  std::array<float, Count> values{};
  std::memcpy(values.data(), content.data() + content.size() - sizeof(values), sizeof(values));
  return values;
}

TEST_F(PublicPaddle, UciHousingPredictsWithItsSavedLine) {
  const auto slopes = lastFloatsOf<kHousingColumns>(publicPath("uci_housing/fc_0.w_0"));
  const auto bias = lastFloatsOf<1>(publicPath("uci_housing/fc_0.b_0"));
  expectPredictions(publicPath("uci_housing/__model__"), publicPath("uci_housing"),
                    [&](const std::vector<double> &row) {
                      return std::inner_product(slopes.begin(), slopes.end(), row.begin(),
                                                double{bias[0]});
                    });
}

TEST(TwinPaddle, PredictsWhatPaddlePredictsFromSingleAndCombinedFiles) {
  for (const char *weights : {"housing", "housing/model.pdiparams"})
    expectPredictions(twinPath("housing/model.pdmodel"), twinPath(weights),
                      [](const std::vector<double> &row) { return row.back(); });
}

void expectBadWeightsToBeNamed(const std::string &model, const std::string &folder) {
  const std::string slopes = readText(folder + "/fc_0.w_0"), bias = readText(folder + "/fc_0.b_0");
  const TempDir dir;
  const auto refusalWith = [&](const std::string &weights) {
    return refusalOf(predictCommand(dir, model, weights));
  };
  const std::string shortSlopes = slopes.substr(0, slopes.size() - 3);
  for (const std::string &content : {shortSlopes, bias}) {
    dir.write("fc_0.b_0", bias);
    const std::string single = dir.write("fc_0.w_0", content);
    EXPECT_THAT(refusalWith(dir.path()), HasSubstr(single));
    const std::string combined = dir.write("combined", bias + content);
    EXPECT_THAT(refusalWith(combined), AllOf(HasSubstr(combined), HasSubstr("fc_0.w_0")));
  }
}

TEST_F(PublicPaddle, NamesTheVariableThatIsShortOrMisshapen) {
  expectBadWeightsToBeNamed(publicPath("uci_housing/__model__"), publicPath("uci_housing"));
}

TEST(TwinPaddle, NamesTheVariableThatIsShortOrMisshapen) {
  expectBadWeightsToBeNamed(twinPath("housing/model.pdmodel"), twinPath("housing"));
}

void expectUnknownOps(const std::string &prefix, const Words &ops) {
  const std::string model = prefix + ".pdmodel";
  const TempDir dir;
  const std::string refusal = refusalOf(predictCommand(dir, model, prefix + ".pdiparams"));
  const llvm::json::Array unsupported = listIn(inspect(model), "unsupported");
  EXPECT_EQ(unsupported, llvm::json::Array(ops));
  for (const std::string &op : ops)
    EXPECT_THAT(refusal, HasSubstr(op));
  EXPECT_THAT(outputOf({"contexts", model, "--mode", "sync", "--trainers", "2", "--endpoints",
                        "127.0.0.1:7000", "--builder", "the-one-send", "--json"}),
              HasSubstr("conv2d_0.w_0@GRAD"));
}

TEST_F(PublicPaddle, ListsAllUnknownOpsAndStillGivesContexts) {
  expectUnknownOps(publicPath("custom_gap") + "/custom_gap", {"gap"});
}

TEST(TwinPaddle, ListsAllUnknownOpsAndStillGivesContexts) {
  expectUnknownOps(twinPath("convolution/model"), {"cumsum", "flip"});
}

} // namespace
} // namespace shardc::test
