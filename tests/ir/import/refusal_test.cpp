#include "tests/ir/import/onnx_text.h"

#include <fstream>

namespace shardc::test {
namespace {

using namespace ir;

constexpr const char *kScales = "(float[N,2] x) => (float y) { y = Mul(x, w) }";

TEST(OnnxRefusal, ListsAllUnsupportedOpsAtOnce) {
  EXPECT_THAT(importError(R"((float[N,2] x) => (float y) {
                  a = Det(x) b = com.acme.Relu(a) c = Det(b) d = Unique(c) y = Cosh(c) })"),
              HasSubstr("4 unsupported ops: Cosh, Det, Unique, com.acme.Relu"));
}

TEST(OnnxRefusal, NamesTheNodeAndTheCause) {
  const std::vector<std::pair<const char *, const char *>> cases{
      {"y = Add(x)", "Add 'y' lacks its input number 2"},
      {"y = Relu(x, x)", "Relu 'y' has 2 inputs"},
      {"y, z = Relu(x)", "Relu 'y' gives 1 output, but lists 2"},
      {"y = Relu(ghost)", "Relu 'y' reads 'ghost', which nothing defines"},
      {"y = Relu(later) later = Relu(x)", "reads 'later' before the node that makes it"},
      {"y = Relu(x) y = Neg(x)", "'y' is defined twice"},
      {"z = Relu(x)", "nothing defines the output 'y'"},
      {"y = Relu<leak = 1>(x)", "has the attribute 'leak'"},
      {"y = Flatten<axis = 1.5>(x)", "'axis' of the wrong kind"},
      {"y = Flatten<axis = 3>(x)", "has axis 3, which a tensor of rank 2 lacks"},
      {"y = Concat(x, x)", "lacks its 'axis'"},
      {"y = Concat<axis = 0>(ids, one)", "axis 0 of [B], which is the batch"},
      {"y = Transpose<perm = [1, 1]>(x)", "lists axis 1 twice"},
      {"y = MatMul(x, x)", "cannot multiply [B,4] by [B,4]"},
      {"y = Gemm(x, ids)", "needs two matrices"},
      {"y = Add(x, ids)", "cannot broadcast [B,4] with [B]"},
      {"y = Add(x, one)", "is i64[1]"},
      {"y = Squeeze(x, one)", "drops axis 1 of [B,4]"},
      {"y = Reshape(x, huge)", "more than 1099511627776 elements"},
      {"y = Reshape(x, one)", "cannot turn [B,4] into [1]"},
      {"y = Reshape(x, ids)", "needs 'ids' to be integers that follow from constants"},
      {"y = Expand(one, huge)", "more than 1099511627776 elements"},
      {"y = Slice(x, one, one, one)", "takes nothing from axis 1"},
      {"y = Slice(x, zero, one)", "which is the batch"},
      {"y = Slice(x, zero, one, one, zero)", "has a step of 0"},
      {"y = Split<axis = 1>(x, huge)", "do not add up to 4"},
      {"y, b, c = Split<axis = 1>(x)", "cannot split 4 positions into 3 equal parts"},
      {"y = Gather<axis = 1>(x, huge)", "for an axis of size 4"},
      {"y = Pow(ids, ids)", "raises integers to a power"},
      {"y = Cast<to = 10>(x)", "turns floats into float16"},
      {"y = Cast<to = 11>(ids)", "turns integers into float64"},
      {"y = CumSum(x, zero)", "which is the batch"},
      {"y, at = TopK(x, huge)", "can take only from 1 to 4"},
      {"y = Dropout(x, x)", "needs 'x' to be one constant number"},
      {"y = Range(zero, huge, one)", "more than 1099511627776 elements"},
      {"y = Tile(ids, huge)", "more than 1099511627776 elements"},
      {R"(y = Einsum<equation = "ab,a->c">(x, x))", "does not fit its inputs"},
      {R"(y = Gelu<approximate = "fast">(x))", "where shardc takes 'none' or 'tanh'"},
      {"y = SequenceAt(x, zero)", "needs a sequence"},
      {"y = Div(one, zero)", "no 64-bit result for 1 and 0"},
      {"n = Size(x) y = Mul(n, n)", "not linear in the batch size"},
      {"n = Shape(ids) m = Add(n, one) y = Reshape(x, m)", "1*B+1"},
      {"y = Shape(x)", "the output 'y' is a size that depends on the batch"},
  };
  for (const auto &[body, cause] : cases)
    EXPECT_THAT(importError(fmt::format(R"((float[N,4] x, int64[N] ids) => (float y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] huge = {{4611686018427387904}}>
        {{ {} }})",
                                        body)),
                HasSubstr(cause));
}

TEST(OnnxRefusal, ChecksInputs) {
  const auto errorFor = [](std::string_view input) {
    return importError(fmt::format("({}) => (float y) {{ y = Identity(x) }}", input));
  };
  EXPECT_THAT(errorFor("double[N] x"), HasSubstr("the input 'x' is float64"));
  EXPECT_THAT(errorFor("float x"), HasSubstr("no first dimension"));
  EXPECT_THAT(errorFor("float[N,0] x"), HasSubstr("a dimension of 0"));
  EXPECT_THAT(errorFor("float[N,N] x"), HasSubstr("batch size 'N' after its first"));
}

TEST(OnnxRefusal, ChecksTensorsBeforeAllocating) {
  const auto errorFor = [](std::string_view fields) {
    return importError(kScales, fmt::format("graph {{ initializer {{ name: 'w' {} }} }}", fields));
  };
  EXPECT_THAT(errorFor("data_type: 1 dims: 2 float_data: 1"),
              HasSubstr("the initializer 'w' has 4 bytes of values, but float32 [2] needs 8"));
  EXPECT_THAT(errorFor("data_type: 1 dims: 100000000000"), HasSubstr("needs 400000000000"));
  EXPECT_THAT(errorFor("data_type: 1 dims: [4294967296, 4294967296]"), HasSubstr("more than"));
  EXPECT_THAT(errorFor("data_type: 1 dims: -2"), HasSubstr("a dimension of -2"));
  EXPECT_THAT(errorFor("data_type: 1 dims: 0"), HasSubstr("a dimension of 0"));
  EXPECT_THAT(errorFor("data_type: 10 dims: 2 raw_data: 'abcd'"), HasSubstr("'w' is float16"));
}

TEST(OnnxRefusal, NamesAnOpsetThatIsTooOld) {
  const TempDir dir;
  const std::string path =
      dir.write("old.onnx", onnxBytes("(float[N] x) => (float y) { y = Relu(x) }", "", 6));
  EXPECT_THAT(errorOf([&] { loadModel(path); }), HasSubstr("opset 6"));
}

/// `TempDir::write` waits for the disk, which is too slow for thousands of files.
std::string scratchFile(const TempDir &dir, std::string_view name, std::string_view content) {
  std::ofstream(dir.path(name), std::ios::binary) << content;
  return dir.path(name);
}

TEST(OnnxRefusal, KnowsEveryTruncation) {
  const TempDir dir;
  const std::string whole = readText(casePath("gemm"));
  for (size_t size = 1; size < whole.size(); ++size) {
    const std::string path = scratchFile(dir, std::to_string(size), whole.substr(0, size));
    ASSERT_EQ(sniffFile(path), FileKind::Onnx) << size;
    ASSERT_THAT(errorOf([&] { loadModel(path); }), HasSubstr("truncated")) << size;
  }
}

TEST(OnnxRefusal, BlamesTheFileForAnyChangedByte) {
  const TempDir dir;
  for (const char *name : {"shape_arithmetic", "slice", "gather"}) {
    const std::string whole = readText(casePath(name));
    for (size_t index = 0; index < whole.size(); ++index) {
      std::string damaged = whole;
      damaged[index] = static_cast<char>(damaged[index] ^ (1 << index % 7));
      const std::string path = scratchFile(dir, fmt::format("{}{}", name, index), damaged);
      try {
        loadModel(path);
      } catch (const Error &error) {
        ASSERT_TRUE(error.fault() == Fault::BadInput && error.place() == path) << error.what();
      }
    }
  }
}

} // namespace
} // namespace shardc::test
