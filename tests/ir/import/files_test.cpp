// Telling files apart, following external data, and summaries.
#include "ir/forms/binary_form.h"
#include "ir/forms/text_form.h"
#include "tests/ir/import/onnx_text.h"

#include <filesystem>

namespace shardc::test {
namespace {

using namespace ir;
using namespace std::string_view_literals;
using testing::Pair;
using Extent = std::variant<int64_t, std::string>;

TEST(ModelFiles, AreToldApartByContent) {
  const TempDir dir;
  const std::string onnx = dir.write("a.toml", readText(casePath("gemm")));
  const Module module = loadModel(onnx);
  const std::string text = dir.write("b.onnx", printText(module)), binary = dir.path("c.onnx");
  writeBinary(module, binary, IfExists::Refuse);

  EXPECT_EQ(sniffFile(onnx), FileKind::Onnx);
  EXPECT_EQ(sniffFile(text), FileKind::ShardcText);
  EXPECT_EQ(sniffFile(binary), FileKind::ShardcBinary);
  EXPECT_EQ(sniffFile(sourcePath("tests/fixtures/reference/deepfm/job.toml")), FileKind::Other);
  for (const std::string &path : {text, binary}) {
    EXPECT_EQ(loadModel(path).parameters, module.parameters);
    const ModelSummary summary = summarizeModel(path);
    EXPECT_EQ(summary.inputs.at(0).dtype, "float32");
    EXPECT_THAT(summary.inputs.at(0).shape, ElementsAre(Extent("B"), Extent(4)));
  }
}

TEST(ModelFiles, SayWhatAForeignFileIs) {
  const TempDir dir;
  const std::vector<std::pair<std::string_view, const char *>> cases{
      {"", "empty"},
      {"PK\x03\x04", "torch.save"},
      {"\x80\x02\x8a", "torch.save"},
      {"\x08\x01\x12\0\0\0\0\0{}"sv, "safetensors"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"\x1f\x8b\x08", "gzip"},
      {R"({"architectures":["Bert"]})", "JSON, but not a Paddle 3 program"},
      {"{ // block 0\n", "serialize_to_string"},
      {"\n[model]\n", "neither"},
  };
  for (const auto &[content, cause] : cases) {
    const std::string path = dir.write("model.onnx", content);
    EXPECT_EQ(sniffFile(path), FileKind::Other);
    EXPECT_THAT(errorOf([&] { loadModel(path); }), AllOf(HasSubstr(path), HasSubstr(cause)));
  }
  EXPECT_THAT(errorOf([&] { loadModel(dir.path("absent")); }), HasSubstr("cannot read"));
}

class ExternalData : public testing::Test {
protected:
  ExternalData() { std::filesystem::create_directory(dir.path("model")); }

  Module load(std::string_view location, std::string_view offset = "0") const {
    const std::string extra = fmt::format(
        R"(graph {{ initializer {{ name: "w" data_type: 1 dims: 2 data_location: EXTERNAL
           external_data {{ key: "location" value: "{}" }}
           external_data {{ key: "offset" value: "{}" }} }} }})",
        location, offset);
    const char *graph = "(float[N,2] x) => (float y) { y = Mul(x, w) }";
    return loadModel(dir.write("model/model.onnx", onnxBytes(graph, extra)));
  }

  static constexpr std::string_view kOneAndTwo = "\0\0\x80\x3f\0\0\0\x40"sv;
  TempDir dir;
};

TEST_F(ExternalData, IsAlignedWhateverItsOffset) {
  for (const size_t offset : {0, 1, 65536}) {
    dir.write("model/w.data", std::string(offset, '.').append(kOneAndTwo));
    const Bytes values = load("w.data", std::to_string(offset)).parameters.at(0).initial;
    ASSERT_EQ(reinterpret_cast<uintptr_t>(values.view().data()) % alignof(float), 0U);
    EXPECT_THAT(values.as<float>(), ElementsAre(1, 2));
  }
}

TEST_F(ExternalData, MustExistAndBeWhole) {
  EXPECT_THAT(errorOf([&] { load("w.data"); }), HasSubstr("'w.data', which is missing"));
  dir.write("model/w.data", kOneAndTwo);
  EXPECT_THAT(errorOf([&] { load("w.data", "4"); }), HasSubstr("which has only 8"));
  EXPECT_THAT(errorOf([&] { load("w.data", "18446744073709551615"); }), HasSubstr("has only 8"));
  EXPECT_THAT(errorOf([&] { load("w.data", "-1"); }), HasSubstr("no size"));
}

TEST_F(ExternalData, StaysInTheModelsFolder) {
  const std::string outside = dir.write("model.data", kOneAndTwo);
  std::filesystem::create_symlink(outside, dir.path("model/link"));
  for (const char *location : {"../model.data", outside.c_str(), "link"})
    EXPECT_THAT(errorOf([&] { load(location); }), HasSubstr("within the model's folder"));
}

TEST(ModelSummary, DescribesAModelThatCannotBeLoaded) {
  const TempDir dir;
  const ModelSummary summary = summarizeModel(dir.write("model.onnx", onnxBytes(R"(
      (int32[batch,3] ids, bool c) => (double[?] y) <double[2] w = {1.0, 2.0}, int64 i = {1}> {
        a = Neg(w)
        y = If(c) <then_branch = yes () => (double b) { b = Neg(a) },
                   else_branch = no () => (double d) { d = Det(a) }> })")));
  EXPECT_THAT(summary.ops, ElementsAre(Pair("Det", 1), Pair("If", 1), Pair("Neg", 2)));
  EXPECT_THAT(summary.unsupported, ElementsAre("Det", "If"));
  EXPECT_EQ(summary.inputs.at(0).dtype, "int32");
  EXPECT_THAT(summary.inputs.at(0).shape, ElementsAre(Extent("batch"), Extent(3)));
  EXPECT_THAT(summary.outputs.at(0).shape, ElementsAre(Extent("?")));
  ASSERT_EQ(summary.parameters.size(), 1U);
  EXPECT_EQ(summary.parameters[0].dtype, "float64");
}

TEST(ModelSummary, NeedsNoExternalData) {
  const TempDir dir;
  const ModelSummary summary =
      summarizeModel(dir.write("alone.onnx", readText(casePath("dynamo_recipe"))));
  // Seven parameters and a buffer.
  EXPECT_EQ(summary.parameters.size(), 8U);
  EXPECT_THAT(summary.unsupported, ElementsAre());
}

} // namespace
} // namespace shardc::test
