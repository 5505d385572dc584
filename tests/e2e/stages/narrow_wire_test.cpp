#include "runtime/simd/half.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <fmt/format.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

namespace shardc::test {
namespace {

using runtime::Peer;
using runtime::simd::Half;
using testing::FloatEq;

/// By IEEE 754's definition, for a number with no sign.
float valueOfBits(Half format, int bits) {
  const int width = format == Half::F16 ? 10 : 7, bias = format == Half::F16 ? 15 : 127;
  const int exponent = bits >> width, fraction = bits & ((1 << width) - 1);
  return static_cast<float>(std::ldexp(exponent == 0 ? fraction : fraction + (1 << width),
                                       std::max(exponent, 1) - bias - width));
}

TEST(HalfFloats, EveryNumberSurvivesAndAllBetweenGoToTheNearestOrEven) {
  for (const auto &[format, largest] : {std::pair(Half::F16, 0x7BFF), {Half::Bf16, 0x7F7F}}) {
    std::vector<float> values, rounded;
    std::vector<uint16_t> expected;
    const auto add = [&, format = format](float value, int bits) {
      const float exact = valueOfBits(format, bits);
      values.insert(values.end(), {value, -value});
      rounded.insert(rounded.end(), {exact, -exact});
      expected.push_back(static_cast<uint16_t>(bits));
      expected.push_back(static_cast<uint16_t>(bits | 0x8000));
    };
    for (int bits = 0; bits < largest; ++bits) {
      const float low = valueOfBits(format, bits), high = valueOfBits(format, bits + 1);
      const float tie = low + (high - low) / 2;
      add(low, bits);
      add(std::nextafter(tie, low), bits);
      add(tie, bits + bits % 2);
      add(std::nextafter(tie, high), bits + 1);
    }
    add(valueOfBits(format, largest), largest);
    std::vector<uint16_t> narrowed(values.size());
    ASSERT_TRUE(narrow(format, values.data(), narrowed.data(), std::ssize(values)));
    EXPECT_EQ(narrowed, expected);
    widen(format, expected.data(), values.data(), std::ssize(values));
    EXPECT_EQ(values, rounded);
  }
}

TEST(HalfFloats, WhatWouldNotBeFiniteIsRefusedAtAnyPlace) {
  using Limits = std::numeric_limits<float>;
  for (const auto &[format, tooLarge] : {std::pair(Half::F16, 65520.0F), {Half::Bf16, 0x1.FFp127F}})
    for (const float bad : {tooLarge, -tooLarge, Limits::max(), Limits::infinity(),
                            Limits::quiet_NaN(), std::bit_cast<float>(0xFFFFFFFFU)})
      for (const size_t place : {0, 17, 22}) {
        std::vector<float> values(23, std::nextafter(tooLarge, 0.0F));
        std::vector<uint16_t> narrowed(values.size());
        EXPECT_TRUE(narrow(format, values.data(), narrowed.data(), std::ssize(values)));
        values[place] = bad;
        EXPECT_FALSE(narrow(format, values.data(), narrowed.data(), std::ssize(values))) << bad;
      }
}

SmallJob onWire(SmallJob job, const char *push, const char *pull) {
  job.train += fmt::format("\n[comm]\npush_dtype = '{}'\npull_dtype = '{}'", push, pull);
  return job;
}

/// One step, in which each trainer has one of these gradients for a weight and for a row.
SmallJob pushesOf(const std::vector<int> &gradients) {
  SmallJob job{.model = R"(
parameter w : f32[] = [0]
parameter items : f32[2] = [0, 0]
program @model.forward(%id: i64[B]) {
  %w = read {parameter = w} : f32[]
  %items = read {parameter = items} : f32[2]
  %e = lookup %items, %id : f32[B]
  %y = add %e, %w : f32[B]
  return %y
})",
               .rows = "id,label\n",
               .loss = "kind = 'mse'\nreduction = 'sum'",
               .optimizer = "rule = 'sgd'\nlr = 1",
               .inputs = "id.columns = ['id']",
               .train = fmt::format("batch = {}", gradients.size())};
  for (const int gradient : gradients)
    job.rows += fmt::format("1,{}\n", -gradient / 2);
  return job;
}

void expectSum(const std::vector<int> &gradients, const char *wire, float sum) {
  const TempDir dir;
  const Weights weights =
      train(onWire(pushesOf(gradients), wire, wire).write(dir), syncCluster(3, 2)).weights;
  EXPECT_THAT(weights.at("w"), ElementsAre(-sum));
  EXPECT_THAT(weights.at("items"), ElementsAre(0, -sum));
}

TEST(NarrowWire, ServersSumInF32AndWhatOverflowsTravelsAsF32) {
  expectSum({30'000, 30'000, 30'000}, "f16", 90'000);
  expectSum({30'000, 100'002, 30'000}, "f16", 160'002);
  // With 8 bits of precision, 30,000 is 234 * 128 and 100,002 is 195 * 512.
  expectSum({30'000, 100'002, 30'000}, "bf16", 2 * 29'952 + 99'840);
}

TEST(NarrowWire, MastersKeepUpdatesThatSixteenBitsWouldLose) {
  // The trainer sees w as 1 throughout, so each of 4 steps takes off 2 * 2^-16.
  SmallJob job{.rows = "x,label\n1,0\n",
               .optimizer = "rule = 'sgd'\nlr = 0.0000152587890625",
               .train = "epochs = 4"};
  job.model.replace(job.model.find("[0]"), 3, "[1]");
  for (const char *wire : {"f16", "bf16"}) {
    const TempDir dir;
    EXPECT_THAT(train(onWire(job, wire, wire).write(dir), syncCluster(1, 1)).weights.at("w"),
                ElementsAre(1 - 0x1p-13F));
  }
}

TEST(NarrowWire, AWeightTooLargeForF16IsPulledWhole) {
  SmallJob job{.rows = "x,label\n1,100000\n", .optimizer = "rule = 'sgd'\nlr = 1"};
  job.model.replace(job.model.find("[0]"), 3, "[100001]");
  const TempDir dir;
  EXPECT_THAT(train(onWire(job, "f16", "f16").write(dir), syncCluster(1, 1)).weights.at("w"),
              ElementsAre(99'999));
}

TEST(NarrowWire, HalvesTheBytesOfValuesInEachDirectionAndEveryMode) {
  for (const ir::Cluster &cluster : {syncCluster(1, 2), asyncCluster(1, 2), geoCluster(1, 2, 1)}) {
    const auto bytesWith = [&](const char *push, const char *pull) {
      std::atomic<size_t> up = 0, down = 0;
      const auto count = [&](Peer self, ChannelTap &tap) {
        tap.onSend = [&, self](Peer, std::string_view edge, runtime::Payload &payload) {
          if (edge.starts_with("step.") || edge.starts_with("exchange."))
            (self.role == ir::Role::Trainer ? up : down) += payload.size();
          return true;
        };
      };
      const TempDir dir;
      const std::string job = onWire(pushesOf({2}), push, pull).write(dir);
      EXPECT_THAT(train(job, cluster, 1, count).weights.at("items"), ElementsAre(0, FloatEq(-2)));
      return std::pair(up.load(), down.load());
    };
    // One weight and one row go each way, in 8 bytes or 4.
    const auto [up, down] = bytesWith("f32", "f32");
    EXPECT_EQ(bytesWith("f16", "f32"), std::pair(up - 4, down));
    EXPECT_EQ(bytesWith("f32", "bf16"), std::pair(up, down - 4));
  }
}

TEST(NarrowWire, CensusKeepsItsAuc) {
  const std::string adult = externalPath("public/data/adult");
  if (adult.empty())
    GTEST_SKIP() << "UCI Adult is not under $SHARDC_TEST_DATA";
  for (const char *wire : {"f16", "bf16"}) {
    const TempDir dir;
    dir.write("model.onnx", readText(referenceFile("census", "model.onnx")));
    std::string job = readText(referenceFile("census"));
    job.insert(job.find("format = "),
               fmt::format("train = ['{0}/adult.data']\ntest = ['{0}/adult.test']\n", adult));
    job += fmt::format("[comm]\npush_dtype = '{0}'\npull_dtype = '{0}'\n", wire);
    EXPECT_GE(train(dir.write("job.toml", job), syncCluster(3, 2)).result.test->auc, 0.905) << wire;
  }
}

} // namespace
} // namespace shardc::test
