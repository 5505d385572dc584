#include "tests/ir/import/onnx_text.h"

namespace shardc::test {
namespace {

std::string batchNormOf(const std::string &node) {
  return "(float[N,2] x, float[N] flat) => (float y) "
         "<float[2] ones = {1, 1}, float[2] mean = {0, 0}, float[3] three = {0, 0, 0}> {" +
         node + "}";
}

TEST(OnnxBatchNorm, RefusesWhatDoesNotFitItsChannels) {
  for (const auto &[node, cause] : std::vector<std::pair<std::string, std::string>>{
           {"(flat, ones, ones, mean, ones)", "needs a second axis of fixed size, but has [B]"},
           {"(x, ones, ones, three, ones)", "needs 2 values in each input but the first"},
           {"(x, ones, ones, mean)", "lacks its input number 5"},
           {"<momentum = 1.5>(x, ones, ones, mean, ones)", "a momentum from 0 to 1, but has 1.5"},
           {"<spatial = 0>(x, ones, ones, mean, ones)", "spatial = 0"}})
    EXPECT_THAT(importError(batchNormOf("y = BatchNormalization" + node)), HasSubstr(cause));
}

TEST(OnnxBatchNorm, TracksOnlyTheStatisticsThatAreParameters) {
  const ir::Module module =
      importGraph(batchNormOf("computed = Neg(ones) y = BatchNormalization<momentum = 0.25>(x, "
                              "ones, ones, mean, computed)"));
  EXPECT_EQ(std::ranges::count(opsOf(module), "track"), 1);
  EXPECT_EQ(firstOp(module, "track").get<std::string>("parameter"), "mean");
  EXPECT_EQ(firstOp(module, "track").get<double>("momentum"), 0.25);
}

} // namespace
} // namespace shardc::test
