// The random ops. Each bound on a statistic is over four of its standard deviations.
#include "ir/support/diagnostics.h"
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <set>

namespace shardc::test {
namespace {

constexpr int64_t kDrawnRows = 400, kDraws = kDrawnRows * 101;
constexpr const char *kFromPyTorch = "producer_name: 'pytorch'";

/// `body` makes y from x, which has kDraws zeros.
template <typename T = float>
std::vector<T> drawnBy(std::string_view body, std::string_view extra = "") {
  ProgramRunner runner(
      importGraph(fmt::format("(float[N,101] x) => (float y) {{ {} }}", body), extra));
  const std::vector<float> zeros(kDraws);
  runner.run({zeros.data()}, kDrawnRows);
  return runner.output<T>("y");
}

template <typename T, typename Function>
double averageOf(const std::vector<T> &values, const Function &function) {
  double sum = 0;
  for (const T value : values)
    sum += static_cast<double>(function(value));
  return sum / static_cast<double>(values.size());
}

/// The Kolmogorov-Smirnov statistic, which exceeds 0.011 for one in 8,000 samples of kDraws.
template <typename Share> double distanceFrom(const Share &shareBelow, std::vector<float> values) {
  std::ranges::sort(values);
  double largest = 0;
  for (const auto [rank, value] : llvm::enumerate(values))
    largest = std::max(largest, std::abs(shareBelow(value) - static_cast<double>(rank) / kDraws));
  return largest;
}

/// As the dynamo exporter writes randint(low, high).
std::string dynamoRandint(int64_t low, int64_t high) {
  return fmt::format(R"(l = Constant<value_int = {}>() h = Constant<value_int = {}>()
      u = RandomUniformLike(x) low = Cast<to = 1>(l) high = Cast<to = 1>(h) span = Sub(high, low)
      scaled = Mul(u, span) moved = Add(scaled, low) whole = Floor(moved) y = Cast<to = 7>(whole))",
                     low, high);
}

TEST(OnnxRandom, FloatsHaveTheirDistributions) {
  EXPECT_LT(distanceFrom([](double x) { return (x + 1) / 4; },
                         drawnBy("y = RandomUniformLike<low = -1.0, high = 3.0>(x)")),
            0.011);
  const std::vector<float> normal = drawnBy("y = RandomNormalLike<mean = 1.0, scale = 2.0>(x)");
  EXPECT_LT(distanceFrom([](double x) { return std::erfc((1 - x) / std::sqrt(8)) / 2; }, normal),
            0.011);
  EXPECT_NEAR(averageOf(normal, [](float x) { return std::abs(x - 1) > 6; }), 0.0027, 0.0011);
  const std::vector<float> flags =
      drawnBy("c = Constant<value_float = 0.3>() p = Add(x, c) y = Bernoulli(p)");
  EXPECT_THAT(std::set(flags.begin(), flags.end()), ElementsAre(0, 1));
  EXPECT_NEAR(averageOf(flags, std::identity()), 0.3, 0.01);
}

TEST(OnnxRandom, NodesExamplesAndElementsAreUncorrelated) {
  const std::vector<float> products =
      drawnBy("a = RandomNormalLike(x) b = RandomNormalLike(x) y = Mul(a, b)");
  EXPECT_NEAR(averageOf(products, std::identity()), 0, 0.021);
  const std::vector<float> draws = drawnBy("y = RandomNormalLike(x)");
  for (const int64_t lag : {1, 4, 101}) {
    double sum = 0;
    for (int64_t at = lag; at < kDraws; ++at)
      sum += draws[at] * draws[at - lag];
    EXPECT_NEAR(sum / kDraws, 0, 0.021) << lag;
  }
}

TEST(OnnxRandom, IntegersAreEquallyLikelyAndBelowTheirEnd) {
  const auto expectEven = [](const std::vector<int64_t> &drawn, int64_t low, int64_t high) {
    EXPECT_EQ(std::ranges::min(drawn), low);
    EXPECT_EQ(std::ranges::max(drawn), high - 1);
    for (int64_t value = low; value < high; ++value)
      EXPECT_NEAR(averageOf(drawn, [=](int64_t x) { return x == value; }),
                  1 / static_cast<double>(high - low), 0.01);
  };
  expectEven(drawnBy<int64_t>(dynamoRandint(-2, 3)), -2, 3);
  expectEven(drawnBy<int64_t>(dynamoRandint(50'000'001, 50'000'007)), 50'000'001, 50'000'007);
  const char *script = "u = RandomUniformLike<low = -2.0, high = 3.0>(x) y = Cast<to = 7>(u)";
  expectEven(drawnBy<int64_t>(script, kFromPyTorch), -2, 3);
  // From any other producer, that cast rounds towards zero.
  EXPECT_NEAR(averageOf(drawnBy<int64_t>(script), [](int64_t x) { return x == 0; }), 0.4, 0.01);
}

TEST(OnnxRandom, IntegersOfALargeRangeHaveAllTheirBits) {
  constexpr int64_t kHigh = int64_t{1} << 40;
  const std::vector<int64_t> drawn = drawnBy<int64_t>(dynamoRandint(0, kHigh));
  for (int bit = 0; bit < 40; ++bit)
    EXPECT_NEAR(averageOf(drawn, [=](int64_t x) { return x >> bit & 1; }), 0.5, 0.011) << bit;
}

TEST(OnnxRandom, BoundsThatAFloatMayHaveRoundedAreNeverReached) {
  std::string said;
  const DiagnosticScope scope([&](const Diagnostic &diagnostic) { said += diagnostic.text; });
  // The floats next to these bounds are 4 away.
  const std::vector<int64_t> drawn = drawnBy<int64_t>(
      "u = RandomUniformLike<low = 50000000.0, high = 50000012.0>(x) y = Cast<to = 7>(u)");
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()),
              ElementsAre(50'000'004, 50'000'005, 50'000'006, 50'000'007));
  EXPECT_THAT(said, HasSubstr("draws only from 50000004 to 50000007"));
}

TEST(OnnxRandom, DrawsFollowTheExampleOrElseTheStep) {
  ir::Module model = importGraph(R"((float[N,3] x) => (float own, float shared)
      { t = Transpose(x) r = RandomUniformLike(t) own = Transpose(r)
        shared = RandomUniform<shape = [3]>() })");
  model.programs.back().phase = ir::phase::kStep;
  ProgramRunner runner(std::move(model));
  const std::vector<float> zeros(6);
  runner.run({zeros.data()}, 2);
  const std::vector<float> own = runner.output("own"), shared = runner.output("shared");
  runner.state().batch.firstExample = 1;
  runner.run({zeros.data()}, 1);
  EXPECT_EQ(runner.output("own"), llvm::ArrayRef(own).take_back(3).vec());
  EXPECT_EQ(runner.output("shared"), shared);
  runner.state().progress.stepsDone = 1;
  runner.run({zeros.data()}, 1);
  EXPECT_NE(runner.output("shared"), shared);
}

TEST(OnnxRandom, AFixedBatchInAShapeIsTheBatch) {
  const auto graph = [](int rows) {
    return fmt::format("(float[{0},2] x) => (float y) {{ y = RandomNormal<shape = [{0}, 3]>() }}",
                       rows);
  };
  EXPECT_EQ(outputType(importGraph(graph(4))), "f32[B,3]");
  EXPECT_THAT(importError(graph(1)), HasSubstr("may be for each example or for the whole batch"));
}

/// Noise, and negatives of three kinds: for each example, for the batch, and from the batch.
std::string writeSamplingJob(const TempDir &dir, std::string_view more = "") {
  dir.write("model.onnx", onnxBytes(R"((int64[N] id) => (float y)
      <float[5] items = {0.1, -0.2, 0.3, 0.4, -0.5}, float[5] pool = {0.5, 0.1, -0.3, 0.2, 0.4},
       int64 first = {0}> {
        e = Gather(items, id) noise = RandomNormalLike<scale = 0.3>(e) noisy = Add(e, noise)
        u = RandomUniformLike<high = 5.0>(e) i = Cast<to = 7>(u) own = Gather(items, i)
        v = RandomUniform<high = 5.0, shape = [2]>() j = Cast<to = 7>(v) rows = Gather(pool, j)
        shared = ReduceSum<keepdims = 0>(rows)
        sizes = Shape(id) size = Gather(sizes, first) count = Cast<to = 1>(size)
        w = RandomUniformLike(e) scaled = Mul(w, count) k = Cast<to = 7>(scaled)
        other = Gather(e, k) negatives = Sum(own, shared, other) y = Mul(noisy, negatives) })"));
  std::string rows = "id,label\n";
  // The last batch leaves one of three trainers without an example.
  for (int row = 0; row < 23; ++row)
    rows += fmt::format("{},{}\n", row % 5, row % 2);
  dir.write("rows.csv", rows);
  return dir.write("job.toml", fmt::format(R"(
      model.file = "model.onnx"
      loss.kind = "mse"
      optimizer = {{ rule = "sgd", lr = 0.1 }}
      data.train = ["rows.csv"]
      data.inputs.id.columns = ["id"]
      data.inputs.label.columns = ["label"]
      train.batch = 7
      train.epochs = 2
      train.shuffle = false
      {})",
                                           more));
}

TEST(OnnxRandom, TrainsAsInLocalOnAnyClusterAndOtherwiseWithAnotherSeed) {
  const TempDir dir;
  const std::string job = writeSamplingJob(dir);
  const Weights local = train(job).weights;
  for (const ir::Cluster &cluster : {syncCluster(3, 2), syncCluster(7, 1), hybridCluster(3, 2),
                                     shardedCluster(3), allreduceCluster(2)})
    EXPECT_LE(largestDifference(train(job, cluster).weights, local), 1e-6) << testNameOf(cluster);
  EXPECT_TRUE(compile(job, syncCluster(3, 2)).findParameter("items")->isTable);
  EXPECT_GT(largestDifference(train(writeSamplingJob(dir, "train.seed = 2")).weights, local), 1e-2);
}

TEST(OnnxRandom, DrawnIdsAreRefusedInATableOfHashes) {
  const TempDir dir;
  const std::string job =
      writeSamplingJob(dir, "data.inputs.id.hash = true\ntables.items.kind = 'hashed'");
  EXPECT_THAT(errorOf([&] { compile(job, {}); }), HasSubstr("random integers in 'items'"));
}

} // namespace
} // namespace shardc::test
