#include "ir/forms/text_form.h"
#include "ir/job/job_file.h"
#include "tests/ir/forms/samples.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;

Module parseModule(std::string_view text) { return parseText(text, "m.ir"); }

TEST(TextForm, ReadsDeclarations) {
  const Module module = parseModule(kSampleText);
  EXPECT_EQ(module.file, "m.ir");
  EXPECT_TRUE(module.cluster == (Cluster{Mode::Sync, Layout::SplitDense, 3, 2}));
  const Job job = module.job.value_or(Job{});
  EXPECT_EQ(job.path, "/jobs/click.toml");
  EXPECT_EQ(job.model.file, "/jobs/a \"click\" model // with slashes");
  EXPECT_EQ(job.model.place, "/jobs/click.toml:3");
  EXPECT_EQ(job.train.batch, 8);
  EXPECT_TRUE(module.symbols[1] == (Symbol{"U0", Dim(26, "B")}));
  const Bytes items = Bytes::own(std::vector<float>{0, 0.1F, -2.5, 3, 4, 5, 6, 7, 8, 1e20F});
  EXPECT_TRUE(module.parameters[0] == (Parameter{.name = "items",
                                                 .shape = {5, 2},
                                                 .isTable = true,
                                                 .state = {"sum_squares"},
                                                 .initial = items}));
  EXPECT_TRUE(module.parameters[2] == (Parameter{.name = "old bias", .frozen = true}));
  EXPECT_TRUE(module.groups[1] == (Group{"fixed", true, false, {"fixed"}}));
  EXPECT_TRUE(module.contexts[0].sections[1] == (Section{"fc.w@GRAD.block1", 1, 1}));
  EXPECT_EQ(module.contexts[1].tableId, 1);
}

TEST(TextForm, ReadsProgramsAndPlacesEachOp) {
  const Program step = parseModule(kSampleText).programs.at(1);
  EXPECT_EQ(step.name(), "trainer.step");
  EXPECT_THAT(step.buffers, ElementsAre(24, 624, 624, 624, 624));
  EXPECT_EQ(step.values[0].sharding, Sharding::PerExample);
  EXPECT_EQ(step.values[1].buffer, 1);
  const Op &matmul = step.ops.at(5);
  EXPECT_EQ(matmul.position, "m.ir:36:3");
  EXPECT_EQ(matmul.origin, "/fc/Gemm");
  EXPECT_EQ(matmul.get<int64_t>("transpose_b"), 1);
  EXPECT_EQ(step.nameOf(matmul.operands[1]), "onnx::MatMul_3");
  EXPECT_EQ(step.outputs.at(1).name, "y");
}

TEST(TextForm, PrintsTheSampleAsItWasWritten) {
  EXPECT_EQ(printText(parseModule(kSampleText)), kSampleText);
}

TEST(TextForm, LeavesDefaultsOut) { EXPECT_EQ(printText(Module{}), "shardc 2\n"); }

TEST(TextForm, GivesAGroupOfVersion1ThePlacementOfItsMode) {
  const auto groupsIn = [](const std::string &cluster) {
    return parseModule("shardc 1\ncluster " + cluster +
                       "\nparameter t : f32[4,2] table\ngroup t [t] sparse")
        .groups;
  };
  for (const std::string mode : {"sync", "hybrid", "async", "geo geo_steps 2"})
    EXPECT_EQ(groupsIn(mode + " servers 2").at(0).placement, Placement::Servers) << mode;
  for (const std::string mode : {"local", "allreduce trainers 2"})
    EXPECT_EQ(groupsIn(mode).at(0).placement, Placement::Replicated) << mode;
  EXPECT_TRUE(groupsIn("staged trainers 2").empty());
}

TEST(TextForm, AcceptsValuesInADeclaration) {
  EXPECT_EQ(printText(parseModule("shardc 1\nparameter w : f32[2] frozen = [1.5, -2]")),
            "shardc 2\n\nparameter w : f32[2] frozen = below\n\nvalues w [1.5, -2]\n");
}

TEST(TextForm, AcceptsCommentsCrlfAndAByteOrderMark) {
  std::string text = "\xef\xbb\xbf// passes: none\r\n\r\n";
  bool inJobLine = false;
  for (const char c : kSampleText) {
    inJobLine = inJobLine || c == '|';
    if (c == '\n')
      text += std::exchange(inJobLine, false) ? "\r" : "// note\r\n\t\r";
    text += c;
  }
  EXPECT_TRUE(looksLikeText(text));
  expectSame(parseModule(text), parseModule(kSampleText));
}

TEST(TextForm, IsToldFromOtherFiles) {
  for (const char *other : {"", "// shardc 1", "[model]\n", "shardcs 1", "\x89SHARDC\n"})
    EXPECT_FALSE(looksLikeText(other)) << other;
}

TEST(TextForm, KeepsAnyName) {
  for (const std::string &name : oddNames())
    expectSame(parseModule(printText(moduleNamed(name))), moduleNamed(name));
}

TEST(TextForm, KeepsEveryBitOfAFloat) {
  expectSame(parseModule(printText(moduleOfOddFloats())), moduleOfOddFloats());
}

TEST(TextForm, KeepsTheJobAndItsPlaces) {
  for (const char *text : {"\n\n", "[train]", "[train]\r\nbatch = 2\r\n",
                           "\t# é } \n \nmodel.file = \"é } \\t\\n\""}) {
    const Module module{.job = parseJob(text, "/a b/job.toml")};
    expectSame(parseModule(printText(module)), module);
  }
}

TEST(TextForm, NoPrefixPassesForAPlan) {
  // Only the last newline can go unnoticed.
  for (size_t size = 0; size + 1 < kSampleText.size(); ++size)
    try {
      EXPECT_TRUE(parseModule(kSampleText.substr(0, size)).programs.empty()) << size;
    } catch (const Error &error) {
      EXPECT_EQ(error.fault(), Fault::BadInput) << error.what();
    }
}

TEST(TextForm, AChangedByteGivesAnErrorOrAModuleThatPrintsBack) {
  for (size_t index = 0; index < kSampleText.size(); ++index)
    for (const char byte : {'\0', '\n', '"', '9', '-', '\xff'}) {
      std::string text(kSampleText);
      text[index] = byte;
      Module module;
      try {
        module = parseModule(text);
      } catch (const Error &error) {
        EXPECT_EQ(error.fault(), Fault::BadInput) << error.what();
        EXPECT_FALSE(error.advice().empty()) << error.what();
        continue;
      }
      expectSame(parseModule(printText(module)), module);
    }
}

TEST(TextForm, RefusesOtherVersions) {
  EXPECT_THAT(errorOf([] { parseModule("shardc 3\nnew syntax"); }),
              AllOf(HasSubstr("m.ir:1:1"), HasSubstr("version 3"), HasSubstr("newer shardc")));
  EXPECT_THAT(errorOf([] { parseModule("shardc 0"); }), HasSubstr("no format version 0"));
  EXPECT_THAT(errorOf([] { parseModule("[model]"); }), HasSubstr("not shardc's text form"));
}

TEST(TextForm, PlacesEachSyntaxError) {
  struct Case {
    std::string text;
    const char *place, *says;
  };
  const std::string program = "program @model.forward(%x: f32[B]) {\n";
  const std::vector<Case> cases{
      {"paramter w : f32[1]", "2:1", "did you mean 'parameter'?"},
      {"cluster snyc", "2:9", "unknown mode 'snyc'"},
      {"cluster local\ncluster local", "3:1", "declared twice"},
      {"cluster sync trainers 4294967297", "2:23", "a 32-bit integer"},
      {"symbol B <= 2 3", "2:15", "expected the end of the line, but found \"3\""},
      {"parameter \"w : f32[1]\n", "2:22", "a closing quote"},
      {R"(parameter "\q" : f32[1])", "2:13", "escapes"},
      {"parameter w : i64[1]", "2:15", "expected 'f32'"},
      {"parameter w : f32[1] frozn", "2:22", "did you mean 'frozen'?"},
      {"parameter w : f32[1] = [1e39]", "2:25", "a 32-bit float"},
      {"parameter w : f32[1] = [nan:0]", "2:25", "a 32-bit float"},
      {"parameter w : f32[2] = [1 2]", "2:27", "expected ',' or ']'"},
      {"parameter w : f32[2] = []", "2:1", "has 0 values, but its shape [2] needs 2"},
      {"parameter w : f32[2] = below\n", "3:1", "the values of 'w', but the file ends"},
      {"values w [1]", "2:1", "no parameter 'w' is waiting"},
      {"job j.toml {\n[train]\n}", "3:1", "a line of the job"},
      {"job j.toml {\n| [trian]\n}", "2:1", "the job is stored here"},
      {"program @trainer() {\n}", "2:10", "has no phase"},
      {"program @worker.step() {\n}", "2:10", "unknown role 'worker'"},
      {program, "3:1", "an op or '}', but the file ends"},
      {program + "%y = rleu %x : f32[B]", "3:6", "did you mean 'relu'?"},
      {program + "%y = relu %y : f32[B]", "3:11", "'y' is used before it is defined"},
      {program + "%x = relu %x : f32[B]", "3:1", "'x' is defined twice"},
      {program + "%y = relu %x\n", "3:13", "the type of 'y'"},
      {program + "%y = relu %x : f16[B]", "3:16", "unknown type 'f16'"},
      {program + "%y = relu %x : f32[B] partial", "3:23", "unknown sharding 'partial'"},
      {program + "%y = concat %x {axes = 0}", "3:17", "did you mean 'axis'?"},
      {program + "%y = concat %x {axis = 0.5}", "3:24", "a 64-bit integer"},
      {program + "%y = concat %x {axis = 0, axis = 0}", "3:27", "given twice"},
      {program + "return %x\nwait_peers\n}", "4:1", "expected '}'"},
  };
  for (const Case &bad : cases)
    EXPECT_THAT(errorOf([&] { parseModule("shardc 1\n" + bad.text); }),
                AllOf(HasSubstr(fmt::format("m.ir:{}:", bad.place)), HasSubstr(bad.says)));
}

} // namespace
} // namespace shardc::test
