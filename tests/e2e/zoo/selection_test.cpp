// Masks, selections and assignments to slices, beyond what the model `cloze` has of them.
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/harness/threaded_cluster.h"

#include <cmath>

namespace shardc::test {
namespace {

/// `body` may read `kept`, which is x[x > 0], and the positions `at` of its elements.
std::string selectingGraph(std::string_view body) {
  return fmt::format(R"((float[N,2] x) => (float y) <float w = {{2.0}}, int64 first = {{0}}> {{
      zero = Constant<value_float = 0.0>() mask = Greater(x, zero) found = NonZero(mask)
      at = Transpose<perm = [1, 0]>(found) kept = GatherND(x, at) {} }})",
                     body);
}

float resultOfSelecting(std::string_view body, const std::vector<float> &x) {
  ProgramRunner runner(importGraph(selectingGraph(body)));
  runner.run({x.data()}, std::ssize(x) / 2);
  return runner.output("y").at(0);
}

TEST(OnnxSelection, LeavesOutWhateverTheMaskDoes) {
  const std::vector<float> x{1, -INFINITY, NAN, 4, 0, 1};
  EXPECT_EQ(resultOfSelecting("y = ReduceSum(kept)", x), 6);
  EXPECT_EQ(resultOfSelecting("y = ReduceMean(kept)", x), 2);
  EXPECT_EQ(resultOfSelecting("r = Reciprocal(kept) y = ReduceMean(r)", x), 0.75);
  EXPECT_EQ(resultOfSelecting("s = Shape(kept) n = Gather(s, first) y = Cast<to = 1>(n)", x), 3);
  EXPECT_EQ(resultOfSelecting("n = Size(kept) y = Cast<to = 1>(n)", x), 3);
  EXPECT_EQ(resultOfSelecting(R"(r = Div(w, kept) i = Cast<to = 7>(r) k = Cast<to = 7>(kept)
      q = Div(i, k) f = Cast<to = 1>(q) y = ReduceSum(f))",
                              x),
            4);
  EXPECT_EQ(resultOfSelecting("y = ReduceMean(kept)", {-1, -2}), 0);
}

TEST(OnnxSelection, AMeanIsOverTheGlobalBatchAndAnEmptyOneMovesNothing) {
  const TempDir dir;
  dir.write("model.onnx", onnxBytes(selectingGraph("r = Div(w, kept) y = ReduceMean(r)")));
  dir.write("rows.csv", "a,b\n1,0.5\n0,-1\n-3,0.25\n0,0\n-1,-2\n");
  const std::string job = dir.write("job.toml", R"(
      model.file = "model.onnx"
      loss.kind = "model"
      optimizer = { rule = "sgd", lr = 0.3 }
      data.train = ["rows.csv"]
      data.inputs.x.columns = ["a", "b"]
      train = { batch = 3, shuffle = false })");
  // The first batch's gradient is (1 + 2 + 4) / 3, and the second selects nothing.
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(3, 1), allreduceCluster(2)})
    EXPECT_NEAR(train(job, cluster).weights.at("w").at(0), 1.3, 1e-6) << testNameOf(cluster);
}

TEST(OnnxSelection, IsRefusedUnlessASumOrAMeanEndsIt) {
  const std::vector<std::pair<const char *, const char *>> cases{
      {"y = Relu(kept)", "the output 'y' comes from rows that a mask selected"},
      {"y = ReduceMax(kept)", "is no sum or mean"},
      {"y = Softmax(kept)", "needs the places of the rows"},
      {"y = Gather(kept, first)", "needs the places of the rows"},
      {"y = Add(kept, x)", "needs the places of the rows"},
      {"y = Cast<to = 1>(at)", "needs the places of the rows"},
      {"i = Cast<to = 7>(kept) y = Gather(x, i)", "looks up ids that a mask selected"},
      {"m = Less(x, zero) f = NonZero(m) a = Transpose(f) k = GatherND(x, a) y = Add(k, kept)",
       "two different masks"}};
  for (const auto &[body, cause] : cases)
    EXPECT_THAT(importError(selectingGraph(body)), HasSubstr(cause)) << body;
}

TEST(OnnxSelection, ByAConstantMaskHasAFixedSize) {
  ProgramRunner runner(importGraph(R"((float[N,3] x) => (float y)
      <int64[3] mask = {1, 0, 1}, int64 first = {0}>
      { found = NonZero(mask) at = Gather(found, first) y = Gather<axis = 1>(x, at) })"));
  const std::vector<float> x{1, 2, 3};
  runner.run({x.data()}, 1);
  EXPECT_THAT(runner.output("y"), ElementsAre(1, 3));
}

TEST(OnnxAssignment, KeepsAllBitsOfIntegers) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  const auto scatteredWith = [&](std::string_view reduction) {
    ProgramRunner runner(importGraph(fmt::format(R"((int64[N,3] x, int64[N,3] at) => (int64 y)
        {{ y = ScatterElements<axis = 1, reduction = "{}">(x, at, x) }})",
                                                 reduction)));
    const std::vector<int64_t> x{kLarge, 5, 7}, at{-1, 0, 0};
    runner.run({x.data(), at.data()}, 1);
    return runner.output<int64_t>("y");
  };
  EXPECT_THAT(scatteredWith("none"), ElementsAre(7, 5, kLarge));
  EXPECT_THAT(scatteredWith("add"), ElementsAre(kLarge + 12, 5, kLarge + 7));
}

TEST(OnnxMask, MayBeAConstantOfANarrowType) {
  ProgramRunner runner(importGraph(R"((float[N,2] x) => (float y)
      <uint8[2] mask = {0, 200}, int8[2] signs = {-1, 1}, int16[2] steps = {-300, 2}>
      { a = Cast<to = 1>(mask) b = Cast<to = 1>(signs) c = Cast<to = 1>(steps) y = Sum(x, a, b, c) })"));
  const std::vector<float> x{0, 0};
  runner.run({x.data()}, 1);
  EXPECT_THAT(runner.output("y"), ElementsAre(-301, 203));
}

TEST(OnnxSqueeze, LeavesALongerAxisAloneAsPyTorchDoes) {
  const char *graph = R"((float[N,4,1] x) => (float y) <int64[3] axes = {0, 1, 2}>
      { y = Squeeze(x, axes) })";
  EXPECT_EQ(outputType(importGraph(graph, "producer_name: 'pytorch'")), "f32[B,4]");
}

} // namespace
} // namespace shardc::test
