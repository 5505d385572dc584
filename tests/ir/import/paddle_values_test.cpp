// Where a Paddle model's first values come from: its startup program, and its saved variables.
#include "ir/core/keyed_rows.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/saved_variables.h"
#include "ir/import/paddle/startup.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;
using namespace std::string_literals;
using Floats = std::vector<float>;

paddle::Program readProgramAt(const std::string &path) {
  return paddle::readProgram(readText(path), path);
}

Module moduleWith(const paddle::Program &program, const Strings &names) {
  Module module;
  for (const std::string &name : names) {
    const Ints &dims = program.find(name)->dims;
    module.parameters.push_back({.name = name, .shape = {dims.begin(), dims.end()}});
  }
  return module;
}

Floats valuesOf(const Parameter &parameter) { return parameter.initial.as<float>().vec(); }

Parameter initialized(const std::string &name) {
  const paddle::Program startup =
      readProgramAt(sourcePath("tests/fixtures/paddle/initializers.pdmodel"));
  Module module = moduleWith(startup, {name});
  paddle::applyStartup(module, startup);
  return module.parameters.front();
}

TEST(PaddleStartup, KeepsRandomInitializersAsRecipes) {
  const std::map<std::string, Recipe> recipes{
      {"constant", {"constant", {{"value", 0.1}}}},
      {"uniform", {"uniform", {{"low", -0.5}, {"high", 0.25}}}},
      {"normal", {"normal", {{"mean", 1}, {"std", 0.5}}}},
      {"truncated", {"truncated_normal", {{"mean", -1}, {"std", 0.25}}}},
      {"xavier", {"uniform", {{"low", -0.5}, {"high", 0.5}}}}, // sqrt(6 / (10 + 14))
      {"kaiming", {"normal", {{"mean", 0}, {"std", 0.5}}}}};   // sqrt(2 / 8)
  for (const auto &[name, recipe] : recipes) {
    EXPECT_TRUE(initialized(name).initializer == recipe) << name;
    EXPECT_TRUE(initialized(name).initial.empty());
  }
}

TEST(PaddleStartup, ComputesAssignedAndDiracValues) {
  EXPECT_THAT(valuesOf(initialized("assigned")), ElementsAre(1, 2, 3, 4.5));
  EXPECT_EQ(valuesOf(initialized("dirac")), (Floats{0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0}));
}

TEST(PaddleStartup, OrthogonalGivesOrthogonalVectorsOfTheGainsLength) {
  const Floats tall = valuesOf(initialized("tall")), wide = valuesOf(initialized("wide"));
  for (size_t a = 0; a < 3; ++a)
    for (size_t b = 0; b < 3; ++b) {
      float columns = 0, rows = 0;
      for (size_t i = 0; i < 5; ++i) {
        columns += tall.at(i * 3 + a) * tall.at(i * 3 + b);
        rows += wide.at(a * 5 + i) * wide.at(b * 5 + i);
      }
      EXPECT_NEAR(columns, a == b ? 1 : 0, 1e-5);
      EXPECT_NEAR(rows, a == b ? 4 : 0, 1e-5);
    }
}

TEST(PaddleStartup, RefusesWhatItCannotFollowOnlyForAParameter) {
  const paddle::Program startup = paddle::readProgram(R"(blocks {
  vars { name: "b" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 2 } } } }
  ops { type: "fill_constant" outputs { parameter: "Out" arguments: "b" } }
  ops { type: "randperm" outputs { parameter: "Out" arguments: "t" } }
  ops { type: "assign" inputs { parameter: "X" arguments: "t" }
        outputs { parameter: "Out" arguments: "w" } }
})",
                                                      "startup");
  const auto apply = [&](const char *name, int64_t size) {
    Module module{.parameters = {{.name = name, .shape = {size}}}};
    paddle::applyStartup(module, startup);
    return module.parameters.front().initializer.kind;
  };
  EXPECT_EQ(apply("b", 2), "constant");
  EXPECT_THAT(errorOf([&] { apply("w", 2); }),
              AllOf(HasSubstr("op 1 (randperm"), HasSubstr("'w'")));
  EXPECT_THAT(errorOf([&] { apply("b", 3); }), HasSubstr("'b' has the shape [2] here, but [3]"));
  EXPECT_THAT(errorOf([&] { apply("other", 2); }), HasSubstr("initializes none"));
}

class SavedVariables : public testing::Test {
protected:
  static std::string housing(const std::string &file = "") {
    return sourcePath("tests/fixtures/paddle/twins/housing/" + file);
  }

  static Module load(const paddle::Program &program, const std::string &path) {
    Module module = moduleWith(program, paddle::parameterNames(program));
    paddle::loadSavedVariables(module, program, path);
    return module;
  }

  std::string errorFor(const std::string &path) const {
    return errorOf([&] { load(program, path); });
  }

  template <typename T> static std::string bytesOf(std::vector<T> values) {
    return std::string(Bytes::own(std::move(values)).view());
  }

  /// A combined file whose weight is row-sparse, with the rows 1.5 and -2.
  std::string withRows(int64_t first, int64_t second) const {
    const std::string header = "\x08\x05\x10\x02\x10\x01"s; // float32, [2,1]
    return dir.write("all", bias + bytesOf<int32_t>({0}) +
                                bytesOf<int64_t>({2, first, second, 13}) +
                                bytesOf<int32_t>({0, 6}) + header + bytesOf<float>({1.5, -2}));
  }

  TempDir dir;
  const paddle::Program program = readProgramAt(housing("model.pdmodel"));
  const std::string bias = readText(housing("fc_0.b_0")), weight = readText(housing("fc_0.w_0"));
};

TEST_F(SavedVariables, AFolderAndACombinedFileHoldTheSame) {
  const Module single = load(program, housing());
  EXPECT_THAT(valuesOf(single.parameter("fc_0.b_0")), ElementsAre(22.5));
  EXPECT_EQ(single.parameter("fc_0.w_0").initial.view(),
            weight.substr(weight.size() - 13 * sizeof(float)));
  EXPECT_TRUE(load(program, housing("model.pdiparams")).parameters == single.parameters);
}

TEST_F(SavedVariables, PublicFilesLoad) {
  const std::string folder = externalPath("public/paddle");
  if (folder.empty())
    GTEST_SKIP() << "SHARDC_TEST_DATA has no public/paddle";
  for (const auto &[model, weights] :
       {std::pair("/uci_housing/__model__", "/uci_housing"),
        std::pair("/custom_gap/custom_gap.pdmodel", "/custom_gap/custom_gap.pdiparams")})
    for (const Parameter &parameter :
         load(readProgramAt(folder + model), folder + weights).parameters)
      EXPECT_EQ(std::ssize(valuesOf(parameter)), parameter.elements()) << parameter.name;
}

TEST_F(SavedVariables, WhatIsNoParameterIsReturned) {
  Module module = moduleWith(program, {"fc_0.w_0"});
  EXPECT_EQ(paddle::loadSavedVariables(module, program, housing()),
            (std::map<std::string, Floats>{{"fc_0.b_0", {22.5}}}));
}

TEST_F(SavedVariables, AnExportsFileFitsTheTrainingProgram) {
  const Module module = load(readProgramAt(sourcePath("samples/mmoe/main.pdmodel")),
                             sourcePath("tests/fixtures/paddle/training/mmoe/initial.pdiparams"));
  for (const Parameter &parameter : module.parameters)
    EXPECT_EQ(std::ssize(valuesOf(parameter)), parameter.elements()) << parameter.name;
}

TEST_F(SavedVariables, AShortFileIsNamedWithTheVariable) {
  for (size_t size = 0; size < weight.size(); ++size) {
    const std::string single = dir.write("fc_0.w_0", weight.substr(0, size)),
                      combined = dir.write("all", bias + weight.substr(0, size));
    const std::string cause = ": error: this file is too short for 'fc_0.w_0'";
    EXPECT_THAT(errorFor(dir.path()), HasSubstr(single + cause));
    EXPECT_THAT(errorFor(combined), HasSubstr(combined + cause));
  }
}

TEST_F(SavedVariables, OtherMistakesAreExplained) {
  EXPECT_THAT(errorFor(dir.write("a", weight + bias)),
              HasSubstr("'fc_0.b_0' has the shape [13,1] here, but [1]"));
  EXPECT_THAT(errorFor(dir.write("a", bias + weight + bias)), HasSubstr("the model's 2 variables"));
  EXPECT_THAT(errorFor(dir.write("a", "some text")), HasSubstr("no saved Paddle variable"));
  EXPECT_THAT(errorFor(dir.path()), HasSubstr("no file named 'fc_0.b_0' or 'fc_0.w_0'"));
  EXPECT_THAT(errorFor(dir.write("m.pdparams", "\x80\x04\x95")), HasSubstr("pickled"));
  EXPECT_THAT(errorFor(dir.path()), HasSubstr("m.pdparams: error: these weights are pickled"));
  dir.write("m.pdiparams", bias + weight);
  EXPECT_THAT(errorFor(dir.path()), HasSubstr("name the combined file"));
  dir.write("fc_0.b_0", bias + "x");
  EXPECT_THAT(errorFor(dir.path()), HasSubstr("1 byte after 'fc_0.b_0'"));
}

TEST_F(SavedVariables, ARowSparseRecordFillsItsRows) {
  Floats expected(13);
  expected[12] = 1.5;
  expected[3] = -2;
  EXPECT_EQ(valuesOf(load(program, withRows(12, 3)).parameter("fc_0.w_0")), expected);
  EXPECT_THAT(errorFor(withRows(13, 3)), HasSubstr("'fc_0.w_0' holds row 13, but has only 13"));
  EXPECT_THAT(errorFor(withRows(3, 3)), HasSubstr("'fc_0.w_0' holds row 3 twice"));
}

TEST_F(SavedVariables, AHashedTableTakesAnyIds) {
  Module module = moduleWith(program, {"fc_0.w_0"});
  Parameter &table = module.parameters.front();
  table.isHashed = true;
  paddle::loadSavedVariables(module, program, withRows(-1, 1000));
  EXPECT_THAT(KeyedRows::of(table).ids.vec(), ElementsAre(1000U, UINT64_MAX));
  EXPECT_THAT(KeyedRows::of(table).values.vec(), ElementsAre(-2, 1.5));
  paddle::loadSavedVariables(module, program, housing());
  EXPECT_EQ(KeyedRows::of(table).ids.back(), 12U);
}

} // namespace
} // namespace shardc::test
