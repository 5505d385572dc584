#include "ir/core/keyed_rows.h"
#include "ir/forms/safetensors.h"
#include "tests/support/testing.h"

#include <filesystem>

namespace shardc::test {
namespace {

using namespace ir;

template <typename T> std::string bytesOf(std::vector<T> values) {
  return std::string(Bytes::own(std::move(values)).view());
}

std::string fileOf(const std::string &header, const std::string &data) {
  return bytesOf<uint64_t>({header.size()}) + header + data;
}

std::string entry(const char *name, const char *dtype, const char *shape, const char *offsets) {
  return fmt::format(R"("{}":{{"data_offsets":{},"dtype":"{}","shape":{}}})", name, offsets, dtype,
                     shape);
}

std::string single(const char *dtype, const char *shape, const char *offsets,
                   const std::string &data) {
  return fileOf("{" + entry("w", dtype, shape, offsets) + "}", data);
}

std::vector<StoredTensor> parse(const std::string &bytes) {
  return parseSafetensors(Bytes::own(bytes), "w.safetensors");
}

// The values are as the safetensors library reads them.
TEST(Safetensors, ReadsAFileFromPyTorch) {
  const auto tensors =
      readSafetensors(sourcePath("tests/fixtures/reference/deepfm/expected.safetensors"));
  ASSERT_EQ(tensors.size(), 6U);
  EXPECT_EQ(tensors[3].name, "mlp.0.weight");
  EXPECT_EQ(tensors[3].dtype, "F32");
  EXPECT_THAT(tensors[3].shape, ElementsAre(16, 43));
  EXPECT_EQ(tensors[3].data.as<float>().front(), -0.07174987F);
  EXPECT_EQ(tensors[3].data.as<float>().back(), -0.026393533F);
}

TEST(Safetensors, ReadsMetadataScalarsAndEmptyTensorsAtAnyAlignment) {
  const std::string header = R"({"__metadata__":{"format":"pt"},)" +
                             entry("a", "F64", "[]", "[0,8]") + "," +
                             entry("b", "BF16", "[0,3]", "[8,8]") + "}";
  for (size_t spaces = 0; spaces < 8; ++spaces) {
    const auto tensors = parse(fileOf(header + std::string(spaces, ' '), bytesOf<double>({2.5})));
    ASSERT_EQ(tensors.size(), 2U);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensors[0].data.view().data()) % 8, 0U);
    EXPECT_THAT(tensors[0].data.as<double>().vec(), ElementsAre(2.5));
    EXPECT_TRUE(tensors[1].data.empty());
  }
}

TEST(Safetensors, RefusesWhatTheFormatForbids) {
  const std::string four(4, '\0'), eight(8, '\0');
  const std::vector<std::pair<std::string, const char *>> cases{
      {"PK\3\4 a zip file, as torch.save writes", "not a safetensors file"},
      {bytesOf<uint64_t>({~uint64_t{0}}) + "{}", "its header claims"},
      {fileOf("{\"\xff\":1}", ""), "JSON is not valid"},
      {fileOf("{\"w\":" + std::string(1'000'000, '['), ""), "nested too deeply"},
      {fileOf(R"({"w":3})", ""), "'w' must be an object with the key 'dtype'"},
      {fileOf(R"({"__metadata__":{"step":3}})", ""), "'__metadata__.step' must be a string"},
      {single("F33", "[1]", "[0,4]", four), "not 'F33'"},
      {single("F32", "[-1]", "[0,4]", four), "'w.shape[0]' must be a whole number"},
      {single("F32", "[1.5]", "[0,4]", four), "'w.shape[0]' must be a whole number"},
      {single("F32", "[2]", "[0,4]", four), "'w.data_offsets' must be"},
      {single("F32", "[1]", "[4,0]", four), "'w.data_offsets' must be"},
      {single("F32", "[1]", "[4]", four), "'w.data_offsets' must be"},
      {single("F32", "[4294967296,4294967296]", "[0,0]", ""), "'w.data_offsets' must be"},
      {single("F32", "[1]", "[4,8]", eight), "leave a gap"},
      {single("F32", "[1]", "[0,4]", eight), "too long"},
      {fileOf("{" + entry("a", "F32", "[2]", "[0,8]") + "," + entry("b", "F32", "[1]", "[4,8]") +
                  "}",
              eight),
       "overlap"},
  };
  for (const auto &bad : cases)
    EXPECT_THAT(errorOf([&] { parse(bad.first); }),
                AllOf(HasSubstr("w.safetensors: "), HasSubstr(bad.second)));
}

TEST(Safetensors, CallsEveryPrefixCutShort) {
  const std::string bytes = single("F32", "[2]", "[0,8]", bytesOf<float>({1, 2}));
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THAT(errorOf([&] { parse(bytes.substr(0, size)); }), HasSubstr("cut short"));
}

TEST(SafetensorsWriter, WritesTheFormatFromPiecesOfAnySize) {
  const TempDir dir;
  const std::vector<float> many(1 << 19, 0.5F);
  SafetensorsWriter writer(dir.path("w"), IfExists::Refuse,
                           {{"t.ids", "U64", {1}}, {"t.rows", "F32", {1, 524290}}});
  writer.writeValues<uint64_t>({~uint64_t{0}});
  writer.writeValues<float>({1});
  writer.writeValues<float>(many);
  writer.writeValues<float>({2});
  EXPECT_FALSE(std::filesystem::exists(dir.path("w")));
  const FileDigest digest = writer.commit();

  std::string header = "{" + entry("t.ids", "U64", "[1]", "[0,8]") + "," +
                       entry("t.rows", "F32", "[1,524290]", "[8,2097168]") + "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const std::string expected = fileOf(header, std::string(8, '\xff') + bytesOf<float>({1}) +
                                                  bytesOf(many) + bytesOf<float>({2}));
  EXPECT_TRUE(readText(dir.path("w")) == expected);
  EXPECT_EQ(digest.size, std::ssize(expected));
  EXPECT_EQ(digest.checksum, checksumOf(expected));
}

TEST(SafetensorsWriter, LeavesNothingAfterAnError) {
  const TempDir dir;
  const auto writeNothingAs = [&](const char *name) {
    SafetensorsWriter(dir.path("w"), IfExists::Refuse, {{name, "F32", {1}}}).commit();
  };
  EXPECT_THAT(errorOf([&] { writeNothingAs("w"); }, Fault::Internal), HasSubstr("was given"));
  EXPECT_THAT(errorOf([&] { writeNothingAs("\xff"); }), HasSubstr(R"(named "\xff")"));
  EXPECT_THAT(errorOf([&] { writeNothingAs("__metadata__"); }), HasSubstr("cannot hold"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

struct LoadWeights : testing::Test {
  /// Gives the warnings.
  std::string load(const std::string &bytes) {
    const std::string path = dir.write("w.safetensors", bytes);
    testing::internal::CaptureStderr();
    loadWeights(module, path);
    return testing::internal::GetCapturedStderr();
  }

  std::string refusal(const std::string &bytes) {
    return errorOf([&] { loadWeights(module, dir.write("w.safetensors", bytes)); });
  }

  std::vector<float> valuesOf(const char *name) const {
    return module.parameter(name).initial.as<float>();
  }

  TempDir dir;
  Module module{.parameters = {{.name = "w", .shape = {1, 2}}}};
};

TEST_F(LoadWeights, ReplacesValuesByName) {
  EXPECT_EQ(load(single("F32", "[1,2]", "[0,8]", bytesOf<float>({3, 4}))), "");
  EXPECT_THAT(valuesOf("w"), ElementsAre(3, 4));
  EXPECT_EQ(load(single("F64", "[1,2]", "[0,16]", bytesOf<double>({0.1, -2}))), "");
  EXPECT_THAT(valuesOf("w"), ElementsAre(0.1F, -2));
}

TEST_F(LoadWeights, WarnsOnceAboutWhatTheFileLacks) {
  module.parameters.push_back({.name = "a", .initial = Bytes::own(std::vector{7.0F})});
  module.parameters.push_back({.name = "b"});
  const std::string warnings = load(single("F32", "[1,2]", "[0,8]", bytesOf<float>({3, 4})));
  EXPECT_THAT(warnings, HasSubstr("warning: this file lacks 'a' and 'b'"));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  EXPECT_THAT(valuesOf("a"), ElementsAre(7));
}

TEST_F(LoadWeights, RefusesHalfOfALayerAndAFileWithNothing) {
  const std::string weight =
      fileOf("{" + entry("bn.weight", "F32", "[1]", "[0,4]") + "}", bytesOf<float>({3}));
  module.parameters = {{.name = "bn.weight", .shape = {1}}, {.name = "head.bias", .shape = {1}}};
  EXPECT_THAT(load(weight), HasSubstr("warning: this file lacks 'head.bias'"));
  module.parameters.push_back({.name = "bn.running_mean", .shape = {1}, .frozen = true});
  EXPECT_THAT(refusal(weight), HasSubstr("lacks 'bn.running_mean', but has other parts"));
  EXPECT_THAT(refusal(fileOf("{}", "")), HasSubstr("none of the model's parameters"));
}

/// Two ids, with the rows (1, 2) and (3, 4).
std::string keyedFile(uint64_t first, uint64_t second) {
  return fileOf("{" + entry("w.ids", "U64", "[2]", "[0,16]") + "," +
                    entry("w.rows", "F32", "[2,2]", "[16,32]") + "}",
                bytesOf<uint64_t>({first, second}) + bytesOf<float>({1, 2, 3, 4}));
}

TEST_F(LoadWeights, FillsAHashedTableFromIdsAndRowsOrFromAPlainTensor) {
  Parameter &table = module.parameters.front();
  table.isHashed = true;
  EXPECT_EQ(load(keyedFile(~uint64_t{0}, 5)), "");
  EXPECT_THAT(KeyedRows::of(table).ids.vec(), ElementsAre(5, ~uint64_t{0}));
  EXPECT_THAT(KeyedRows::of(table).values.vec(), ElementsAre(3, 4, 1, 2));
  EXPECT_EQ(load(single("F32", "[2,2]", "[0,16]", bytesOf<float>({5, 6, 7, 8}))), "");
  EXPECT_THAT(KeyedRows::of(table).ids.vec(), ElementsAre(0, 1));
  EXPECT_THAT(KeyedRows::of(table).values.vec(), ElementsAre(5, 6, 7, 8));
}

TEST_F(LoadWeights, RefusesRowsThatDoNotFitAHashedTable) {
  const std::string eight(8, '\0');
  EXPECT_THAT(refusal(keyedFile(1, 2)), HasSubstr("set kind = \"hashed\""));
  module.parameters.front().isHashed = true;
  EXPECT_THAT(refusal(keyedFile(5, 5)), HasSubstr("holds the id 5 twice"));
  EXPECT_THAT(refusal(single("F32", "[2,1]", "[0,8]", eight)), HasSubstr("but [2,2] in the model"));
  EXPECT_THAT(refusal(fileOf("{" + entry("w.rows", "F32", "[1,2]", "[0,8]") + "}", eight)),
              HasSubstr("'w.ids' with a U64 for each row"));
}

TEST_F(LoadWeights, RefusesWhatDoesNotFit) {
  const std::string eight(8, '\0');
  EXPECT_THAT(refusal(fileOf("{" + entry("W", "F32", "[1,2]", "[0,8]") + "}", eight)),
              AllOf(HasSubstr("no parameter 'W'"), HasSubstr("did you mean 'w'?")));
  EXPECT_THAT(refusal(single("F32", "[2,1]", "[0,8]", eight)),
              HasSubstr("'w' has the shape [2,1] here, but [1,2] in the model"));
  EXPECT_THAT(refusal(single("I32", "[1,2]", "[0,8]", eight)), HasSubstr("'w' is I32"));
  EXPECT_THAT(refusal(single("F64", "[1,2]", "[0,16]", bytesOf<double>({0, 1e300}))),
              HasSubstr("too large for f32"));
}

} // namespace
} // namespace shardc::test
