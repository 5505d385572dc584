// What small graphs compute, where neither ONNX's cases nor the exported models would show a fault.
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// The output y of a graph whose one input has a number for each example.
template <typename Out = float, typename In>
std::vector<Out> resultOf(std::string_view graph, const std::vector<In> &input) {
  ProgramRunner runner(importGraph(graph));
  runner.run({input.data()}, std::ssize(input));
  return runner.output<Out>("y");
}

TEST(OnnxFusion, ALossThatIsSpeltAsSigmoidAndLogStaysFinite) {
  const auto logsOf = [](std::string_view body) {
    return resultOf(fmt::format(R"((float[N] x) => (float y)
        {{ one = Constant<value_float = 1.0>() p = Sigmoid(x) {} y = Log(q) }})",
                                body),
                    std::vector<float>{-200, 0, 18, 200});
  };
  const float half = std::log(0.5F);
  EXPECT_THAT(logsOf("q = Identity(p)"), Pointwise(FloatNear(1e-5), {-200.0F, half, 0.0F, 0.0F}));
  for (const char *complement : {"q = Sub(one, p)", "m = Neg(p) q = Add(m, one)"})
    EXPECT_THAT(logsOf(complement), Pointwise(FloatNear(1e-5), {0.0F, half, -18.0F, -200.0F}));
}

TEST(OnnxIntegers, AreSummedAndComparedWithAllTheirBits) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  const char *graph = R"((int64[N] x) => (int64 y) <int64[1] last = {1}, int64[3] steps = {0, 1, 2}>
      { column = Unsqueeze(x, last) row = Add(column, steps) sum = ReduceSum<keepdims = 0>(row, last)
        most = ReduceMax<axes = [1], keepdims = 0>(row) y = Sub(sum, most) })";
  EXPECT_THAT(resultOf<int64_t>(graph, std::vector<int64_t>{kLarge, -5}),
              ElementsAre(2 * kLarge + 1, -9));
}

/// How many elements both have kept, as far as the shorter goes.
int64_t keptInBoth(llvm::ArrayRef<float> a, llvm::ArrayRef<float> b) {
  return llvm::count_if(llvm::zip(a, b),
                        [](auto both) { return std::get<0>(both) * std::get<1>(both) != 0; });
}

TEST(OnnxDropout, DrawsAtItsRateAndAfreshForEachExampleAndNode) {
  constexpr int64_t kWidth = 10000;
  ir::Module module = importGraph(R"((float[N,10000] x) => (float y, float z)
      { rate = Constant<value_float = 0.2>() y = Dropout(x, rate) z = Dropout(x, rate) })");
  module.programs.back().phase = ir::phase::kStep;
  ProgramRunner runner(std::move(module));
  const std::vector<float> ones(2 * kWidth, 1);
  runner.run({ones.data()}, 2);
  const std::vector<float> y = runner.output("y"), z = runner.output("z");
  const auto first = llvm::ArrayRef(y).take_front(kWidth),
             second = llvm::ArrayRef(y).take_back(kWidth);
  EXPECT_THAT(y, testing::Each(testing::AnyOf(0, FloatNear(1.25, 1e-6))));
  // Each bound is over four standard deviations.
  EXPECT_NEAR(keptInBoth(first, first), 0.8 * kWidth, 200);
  EXPECT_NEAR(keptInBoth(first, second), 0.64 * kWidth, 200);
  EXPECT_NEAR(keptInBoth(first, z), 0.64 * kWidth, 200);

  runner.state().batch.firstExample = 1;
  runner.run({ones.data()}, 1);
  EXPECT_EQ(runner.output("y"), second.vec());
}

/// The loop that the TorchScript exporter writes for a bag, with `end` as given.
std::string bagGraph(std::string_view end) {
  return fmt::format(R"((int64[T] ids, int64[N] offsets) => (float y)
      <float[3,1] table = {{1.0, 10.0, 100.0}}, int64[1] zero = {{0}}, int64[1] one = {{1}},
       int64[1] all = {{9223372036854775807}}, bool go = {{1}}> {{
        total = Shape(ids) bounds = Concat<axis = 0>(offsets, total) ends = Slice(bounds, one, all)
        count = Size(offsets)
        y = Loop(count, go) <body = each (int64 i, bool on) => (bool more, float pooled) {{
          start = Gather(bounds, i) next = Gather(ends, i) {}
          from = Unsqueeze(start, zero) to = Unsqueeze(end, zero) own = Slice(ids, from, to, zero)
          rows = Gather(table, own) pooled = ReduceSum<keepdims = 0>(rows, zero) more = Identity(go)
        }}> }})",
                     end);
}

TEST(OnnxBag, TakesItsIdsAsListsAndNeedsNoOffsets) {
  ProgramRunner runner(importGraph(bagGraph("end = Identity(next)")));
  const std::vector<int64_t> ids{0, 2, 2, 1}, lengths{3, 0, 1};
  runner.run({ids.data(), lengths.data()}, 3);
  EXPECT_THAT(runner.output("y"), ElementsAre(201, 0, 10));
}

TEST(OnnxBag, IsNotTakenForALoopThatOnlyResemblesOne) {
  EXPECT_THAT(importError(bagGraph("end = Sub(next, one)")), HasSubstr("unsupported op: Loop"));
}

TEST(OnnxLookup, ByIdsThatAParameterChoosesTrainsAlikeOnServers) {
  const TempDir dir;
  dir.write("model.onnx", onnxBytes(R"((float[N,2] x) => (float y)
      <float[2,2] router = {1.0, -1.0, -1.0, 1.0}, float[2,1] codes = {0.5, -0.5}>
      { scores = MatMul(x, router) best = ArgMax<axis = 1, keepdims = 0>(scores)
        y = Gather(codes, best) })"));
  dir.write("rows.csv", "a,b,label\n1,0,1\n0,1,2\n3,1,3\n");
  const std::string job = dir.write("job.toml", R"(
      model.file = "model.onnx"
      loss = { kind = "mse", reduction = "sum" }
      optimizer = { rule = "sgd", lr = 0.1 }
      data.train = ["rows.csv"]
      data.inputs = { x.columns = ["a", "b"], label.columns = ["label"] }
      train.batch = 3)");
  // The first code moves by 0.2 * (0.5 + 2.5), and the second by 0.2 * 2.5.
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(2, 2)})
    EXPECT_THAT(train(job, cluster).weights.at("codes"), Pointwise(FloatNear(1e-6), {1.1F, 0.0F}));
}

} // namespace
} // namespace shardc::test
