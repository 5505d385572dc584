#include "ir/forms/binary_form.h"
#include "ir/forms/checksum.h"
#include "ir/forms/text_form.h"
#include "tests/ir/forms/samples.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;

Module sample() { return parseText(kSampleText, "m.ir"); }

std::string encode(const Module &module) {
  const TempDir dir;
  writeBinary(module, dir.path("m.plan"), IfExists::Refuse);
  return readText(dir.path("m.plan"));
}

Module decode(const std::string &bytes) { return parseBinary(Bytes::own(bytes), "m.plan"); }

// The header as docs/reference/formats.md gives it.
constexpr size_t kVersionAt = 8, kFileSizeAt = 16, kMessageSizeAt = 24, kMessageChecksumAt = 32,
                 kHeaderChecksumAt = 40, kMessageAt = 48;

uint64_t fieldAt(const std::string &bytes, size_t offset) {
  uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof(value));
  return value;
}

void setField(std::string &bytes, size_t offset, uint64_t value) {
  std::memcpy(&bytes[offset], &value, sizeof(value));
}

/// Makes the checksums fit, so that a change reaches the checks behind them.
std::string resealed(std::string bytes) {
  setField(bytes, kMessageChecksumAt,
           checksumOf(bytes.substr(kMessageAt, fieldAt(bytes, kMessageSizeAt))));
  setField(bytes, kHeaderChecksumAt, checksumOf(bytes.substr(0, kHeaderChecksumAt)));
  return bytes;
}

TEST(Checksum, IsXxh3) { EXPECT_EQ(checksumOf(""), 0x2d06800538d394c2U); }

TEST(BinaryForm, KeepsEverything) {
  for (const Module &module : {Module{}, sample(), moduleOfOddFloats()})
    expectSame(decode(encode(module)), module);
}

TEST(BinaryForm, KeepsDevices) {
  const Module module = parseText(R"(shardc 2
device cuda
program @trainer.eval(%x: f32[B]) {
  %up = upload %x : f32[B] on cuda
})",
                                  "m.ir");
  EXPECT_EQ(printText(decode(encode(module))), printText(module));
}

TEST(BinaryForm, KeepsAnyName) {
  std::string all;
  for (const std::string &name : oddNames())
    all += name;
  for (const std::string &name : {std::string(), all})
    expectSame(decode(encode(moduleNamed(name))), moduleNamed(name));
}

TEST(BinaryForm, DoesNotDependOnWhereTheModuleCameFrom) {
  EXPECT_EQ(encode(sample()), encode(decode(encode(parseText(kSampleText, "other.ir")))));
}

TEST(BinaryForm, HasTheDocumentedHeader) {
  const std::string bytes = encode(sample());
  EXPECT_EQ(bytes.substr(0, 8), "\x89SHARDC\n");
  EXPECT_EQ(fieldAt(bytes, kVersionAt), 2U);
  EXPECT_EQ(fieldAt(bytes, kFileSizeAt), bytes.size());
  EXPECT_EQ(resealed(bytes), bytes);
  EXPECT_TRUE(looksLikeBinary(bytes));
  EXPECT_FALSE(looksLikeBinary(kSampleText));
  EXPECT_THAT(errorOf([] { decode(std::string(kSampleText)); }), HasSubstr("not shardc's binary"));
}

TEST(BinaryForm, SlicesAlignedValuesWithoutACopy) {
  const Bytes content = Bytes::own(encode(sample()));
  const Module module = parseBinary(content, "m.plan");
  const auto offsetOf = [&](const char *name) {
    return module.parameter(name).initial.view().data() - content.view().data();
  };
  EXPECT_EQ(offsetOf("items") % 64, 0);
  EXPECT_EQ(offsetOf("fc.w"), offsetOf("items") + 64);
  EXPECT_EQ(offsetOf("fc.w") + 16, std::ssize(content.view()));
}

TEST(BinaryForm, ReplacesAFileOnlyWhenAsked) {
  const TempDir dir;
  const std::string path = dir.write("m.plan", "mine");
  EXPECT_THAT(errorOf([&] { writeBinary({}, path, IfExists::Refuse); }), HasSubstr("exists"));
  EXPECT_EQ(readText(path), "mine");
  writeBinary({}, path, IfExists::Replace);
  EXPECT_TRUE(looksLikeBinary(readText(path)));
}

TEST(BinaryForm, CallsEveryPrefixCutShort) {
  const std::string bytes = encode(sample());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THAT(errorOf([&] { decode(bytes.substr(0, size)); }),
                AllOf(HasSubstr("m.plan: "), HasSubstr("cut short")));
  EXPECT_THAT(errorOf([&] { decode(bytes + '\0'); }), HasSubstr("too long"));
}

TEST(BinaryForm, CallsEveryFlippedByteDamage) {
  std::string bytes = encode(sample());
  for (size_t index = kVersionAt; index < bytes.size(); ++index) {
    bytes[index] ^= 4;
    EXPECT_THAT(errorOf([&] { decode(bytes); }), HasSubstr("damaged")) << index;
    bytes[index] ^= 4;
  }
  bytes.back() ^= 1;
  EXPECT_THAT(errorOf([&] { decode(bytes); }), HasSubstr("the values of 'fc.w'"));
}

TEST(BinaryForm, SurvivesAnyChangeThatTheChecksumsMiss) {
  const std::string whole = encode(sample());
  for (size_t index = kFileSizeAt; index < whole.size(); ++index)
    for (const int mask : {0x01, 0x10, 0xff}) {
      std::string bytes = whole;
      bytes[index] = static_cast<char>(bytes[index] ^ mask);
      Module module;
      try {
        module = decode(resealed(bytes));
      } catch (const Error &error) {
        EXPECT_EQ(error.fault(), Fault::BadInput) << error.what();
        continue;
      }
      EXPECT_EQ(printText(parseText(printText(module), "m.ir")), printText(module));
    }
}

TEST(BinaryForm, RefusesANewerVersion) {
  std::string bytes = encode(sample());
  setField(bytes, kVersionAt, 3);
  EXPECT_THAT(errorOf([&] { decode(resealed(bytes)); }),
              AllOf(HasSubstr("version 3"), HasSubstr("newer shardc")));
}

TEST(BinaryForm, NamesAnOpThatItDoesNotKnow) {
  std::string bytes = encode(sample());
  bytes.replace(bytes.find("matmul"), 6, "conv2d");
  EXPECT_THAT(errorOf([&] { decode(resealed(bytes)); }), HasSubstr("unknown op 'conv2d'"));
}

// The text form cannot say these things at all.
TEST(BinaryForm, VerifiesIndicesAndKinds) {
  using Change = void (*)(Module &);
  const std::vector<std::pair<Change, const char *>> cases{
      {[](Module &m) { m.programs[1].inputs[0] = 99; }, "defines value number 99"},
      {[](Module &m) { m.programs[1].ops[0].results[0] = 0; }, "defines 'x' twice"},
      {[](Module &m) { m.programs[1].values[1].name = "x"; }, "defines 'x' twice"},
      {[](Module &m) { m.programs[1].ops[0].operands[0] = -1; }, "before it is defined"},
      {[](Module &m) { m.programs[1].ops[0].operands[0] = 5; }, "before it is defined"},
      {[](Module &m) { m.programs[1].outputs[0].value = 99; }, "returns 'loss'"},
      {[](Module &m) { m.programs[0].values.emplace_back(); }, "a value that nothing defines"},
      {[](Module &m) { m.programs[0].ops[0].attributes["x"] = 1.0; }, "unknown attribute 'x'"},
      {[](Module &m) { m.programs[0].ops[1].attributes["parameters"] = 1.0; }, "of kind strings"},
      {[](Module &m) { m.parameters[1].shape = {4, 2}; }, "has 16 bytes of values"},
  };
  for (const auto &[change, says] : cases) {
    Module module = sample();
    change(module);
    EXPECT_THAT(errorOf([&] { decode(encode(module)); }),
                AllOf(HasSubstr("m.plan: "), HasSubstr(says)));
  }
}

} // namespace
} // namespace shardc::test
