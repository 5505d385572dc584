#include "ir/core/output_kinds.h"
#include "tests/ir/import/onnx_text.h"

namespace shardc::test {
namespace {

using ir::OutputKind;

/// The nodes may use the logits a, b, c and wide, the sigmoids p, q, g and many, and the softmax s.
ir::Module modelEndingIn(const std::string &nodes) {
  return importGraph(R"((float[N,1] x) => (float[N,?] y)
    <float[1,1] u = {1}, float[1,1] v = {2}, float[1,1] w = {3}, float[1,2] m = {4, 5},
     float[2,1] n = {6, 7}> {
    a = MatMul(x, u) b = MatMul(x, v) c = MatMul(x, w) wide = MatMul(x, m)
    p = Sigmoid(a) q = Sigmoid(b) g = Sigmoid(c) many = Sigmoid(wide) s = Softmax(wide)
    zero = Constant<value = float {0}>() half = Constant<value = float {0.5}>()
    one = Constant<value = float {1}>() five = Constant<value = float {5}>()
    i0 = Constant<value = int64[1] {0}>() i1 = Constant<value = int64[1] {1}>()
    i2 = Constant<value = int64[1] {2}>()
    )" + nodes + "}");
}

void expectKind(OutputKind kind, const std::vector<std::string> &endings) {
  for (const std::string &nodes : endings) {
    const ir::Program forward = modelEndingIn(nodes).programs.front();
    EXPECT_EQ(outputKindOf(forward, forward.outputs.front().value), kind) << nodes;
  }
}

TEST(OutputKinds, SigmoidsStayProbabilitiesThroughProductsMixturesAndShapes) {
  expectKind(OutputKind::Probability,
             {"y = Mul(p, q)",
              "y = Sub(one, p)",
              "y = Mean(p, q, g)",
              "y = Max(p, q)",
              "y = Clip(a, zero, one)",
              "y = HardSigmoid(a)",
              "y = ReduceMean<axes = [1]>(many)",
              "t = Mul(p, q) y = Concat<axis = 1>(p, t)",
              "t = Squeeze(p, i1) y = Unsqueeze(t, i1)",
              "h = Sub(one, g) l = Mul(g, p) r = Mul(h, q) y = Add(l, r)",
              "d = Sub(p, q) t = Mul(g, d) y = Add(q, t)",
              "l = Add(p, q) r = Mul(p, q) y = Sub(l, r)",
              "t = Mul(s, many) y = ReduceSum(t, i1)",
              "l = Unsqueeze(s, i1) r = Unsqueeze(many, i2) t = MatMul(l, r) y = Squeeze(t, i2)",
              R"(e = Slice(s, i0, i1, i1) f = Slice(s, i1, i2, i1)
          l = Mul(e, p) r = Mul(f, q) y = Add(l, r))",
              "t = Greater(x, zero) y = Where(t, p, q)",
              "y = Slice(s, i1, i2, i1)",
              "t = Concat<axis = 1>(a, p) y = Slice(t, i1, i2, i1)",
              "t = Neg(a) e = Exp(t) d = Add(one, e) y = Div(one, d)",
              "l = Log(p) r = Log(q) t = Add(l, r) y = Exp(t)",
              "t = Add(p, q) y = Div(p, t)",
              "y = Mul(s, many)"});
}

TEST(OutputKinds, ALayerOrAProductOfVectorsIsALogit) {
  expectKind(OutputKind::Logit,
             {"y = Add(a, b)", "y = MatMul(many, n)", "y = Mul(a, g)", "y = Add(a, p)",
              "y = Div(a, five)", "t = Neg(five) y = Clip(a, t, five)",
              "t = Relu(wide) y = MatMul(t, n)", "y = Concat<axis = 1>(a, b)",
              "t = Concat<axis = 1>(a, p) y = MatMul(t, n)",
              "t = Concat<axis = 1>(a, p) y = Slice(t, i0, i1, i1)"});
}

TEST(OutputKinds, SoftmaxesAndTheirLogarithmsAreTold) {
  expectKind(OutputKind::Distribution,
             {"y = Identity(s)", "y = Clip(s, zero, one)", "t = Softmax(many) y = Mean(s, t)",
              "t = LogSoftmax(wide) y = Exp(t)", "t = Sub(one, p) y = Concat<axis = 1>(t, p)",
              "e = Exp(wide) t = ReduceSum(e, i1) y = Div(e, t)"});
  expectKind(OutputKind::LogDistribution, {"y = LogSoftmax(wide)", "y = Log(s)"});
  expectKind(OutputKind::LogProbability, {"y = Log(p)"});
  expectKind(OutputKind::Mixed, {"y = Concat<axis = 1>(a, p)"});
}

TEST(OutputKinds, ClaimsNothingThatTheGraphLeavesOpen) {
  expectKind(OutputKind::Unknown,
             {"y = Add(p, q)", "y = Sub(p, q)", "y = Mul(p, five)", "y = Relu(a)", "y = Tanh(a)",
              "y = Mul(p, x)", "y = Mul(p, u)", "t = Mul(p, q) y = Add(t, g)",
              "y = ReduceSum(many, i1)",
              "l = ReduceL2<axes = [1]>(wide) t = Div(a, l) h = Add(t, one) y = Mul(h, half)"});
}

TEST(OutputKinds, CountsTheFactorsOfEachColumn) {
  const ir::Program forward =
      modelEndingIn("t = Mul(p, q) y = Concat<axis = 1>(t, many)").programs.front();
  EXPECT_THAT(probabilityFactorsOf(forward, forward.outputs.front().value), ElementsAre(2, 1, 1));
}

} // namespace
} // namespace shardc::test
