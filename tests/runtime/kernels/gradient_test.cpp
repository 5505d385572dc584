#include "ir/core/op_def.h"
#include "passes/passes.h"
#include "tests/runtime/kernels/sequence_model.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::test {
namespace {

using namespace ir;
using Build = std::function<ValueId(ModelBuilder &)>;

/// Every case may read this input, which repeats an id and counts one from the end.
constexpr int64_t kRows = 3;
constexpr std::array<int64_t, kRows * 2> kIds{1, 4, 1, 0, -1, 1};
/// The same ids as ragged lists.
constexpr std::array<int64_t, kRows> kLengths{4, 0, 2};

ValueId idsInput(ModelBuilder &m) { return m->addInput("ids", Type::i64({Dim::batch(), 2})); }

/// One op on new parameters of these shapes.
Build on(ir::OpName op, const std::vector<Shape> &shapes, const Attributes &attributes = {},
         float low = -1) {
  return [=](ModelBuilder &m) {
    Values operands;
    for (const Shape &shape : shapes)
      operands.push_back(m.parameter(shape, low, low + 2));
    return m->add(op, operands, attributes);
  };
}

Attributes flips(int64_t a, int64_t b) { return {{"transpose_a", a}, {"transpose_b", b}}; }

Attributes range(int64_t axis, int64_t start, int64_t size, int64_t step) {
  return {{"axis", axis}, {"start", start}, {"size", size}, {"step", step}};
}

ValueId lookup(ModelBuilder &m, ValueId table, ValueId ids) {
  return m->add("lookup", {table, ids}, {{"ids", "from_end"}});
}

Build pooled(const char *kind) {
  return [=](ModelBuilder &m) {
    const auto [ids, lengths] = m.raggedInput("lists", Type::i64({}));
    return m->add("pool_segments", {lookup(m, m.parameter({6, 2}), ids), lengths},
                  {{"kind", kind}, {"empty", 0.5}});
  };
}

const std::map<std::string, Build> &cases() {
  constexpr float kPositive = 0.5;
  static const std::map<std::string, Build> all{
      {"add", on("add", {{2, 1, 3}, {4, 1}})},
      {"cross", on("cross", {{2, 3}},
                   {{"edge", "e"},
                    {"from", int64_t{0}},
                    {"to", int64_t{0}},
                    {"from_stage", "a"},
                    {"to_stage", "b"}})},
      {"sub", on("sub", {{3}, {2, 3}})},
      {"sub_broadcast", on("sub", {{2, 3}, {}})},
      {"mul", on("mul", {{2, 3, 1}, {2, 1, 4}})},
      {"div", on("div", {{2, 1}, {1, 3}}, {}, kPositive)},
      {"square",
       [](ModelBuilder &m) {
         const ValueId x = m.parameter({5});
         return m->add("mul", {x, x});
       }},
      {"neg", on("neg", {{5}})},
      {"exp", on("exp", {{5}})},
      {"log", on("log", {{5}}, {}, kPositive)},
      {"sqrt", on("sqrt", {{5}}, {}, kPositive)},
      {"min", on("min", {{2, 3}, {3}})},
      {"max", on("max", {{2, 1}, {2, 3}})},
      {"pow", on("pow", {{2, 3}, {3}}, {}, kPositive)},
      {"fmod", on("fmod", {{2, 3}, {3}}, {}, kPositive)},
      {"abs", on("abs", {{5}})},
      {"sin", on("sin", {{5}})},
      {"cos", on("cos", {{5}})},
      {"clip", on("clip", {{9}}, {{"low", -0.5}, {"high", 0.5}})},
      {"softmax", on("softmax", {{2, 2, 3}})},
      {"log_softmax", on("log_softmax", {{2, 2, 3}})},
      {"layer_norm", on("layer_norm", {{2, 5}}, {{"epsilon", 0.1}})},
      {"gelu", on("gelu", {{9}})},
      {"erf", on("erf", {{5}})},
      {"limit_batch", on("limit_batch", {{5}}, {{"most", kRows}})},
      {"row_max", on("row_max", {{2, 3}})},
      {"row_max_with_shared_ties",
       [](ModelBuilder &m) {
         const ValueId x = m.parameter({2, 3});
         return m->add("row_max", {m->add("concat", {x, x}, {{"axis", int64_t{1}}})},
                       {{"share_ties", int64_t{1}}});
       }},
      {"equal",
       [](ModelBuilder &m) {
         const ValueId x = m.parameter({5});
         return m->add("mul", {x, m->add("equal", {x, x})});
       }},
      {"pick",
       [](ModelBuilder &m) {
         return m->add("pick", {m.parameter({2, 4}), m.integers({2, 3}, {3, -1, 0, 1, 2, 1})});
       }},
      {"pick_grad",
       [](ModelBuilder &m) {
         return m->add("pick_grad", {m.parameter({2, 3}), m.integers({2, 3}, {3, -1, 0, 1, 2, 1})},
                       {{"shape", Shape{2, 4}}});
       }},
      {"dropout",
       [](ModelBuilder &m) {
         const ValueId x = m->broadcast(m.parameter({11}), {Dim::batch(), 11});
         return m->add("dropout", {x, m->add("example_keys", {})}, {{"rate", 0.4}, {"name", "d"}});
       }},
      {"scores_between_examples",
       [](ModelBuilder &m) {
         const ValueId rows =
             m->reshape(lookup(m, m.parameter({6, 2}), idsInput(m)), {Dim::batch(), 4});
         const ValueId scores = m->add("softmax", {m->add("matmul", {rows, rows}, flips(0, 1))});
         return m->add("softmax_cross_entropy",
                       {scores, m->add("iota", {}, {{"shape", Shape{Dim::batch()}}})});
       }},
      {"keep",
       [](ModelBuilder &m) { return m->add("keep", {m.parameter({2, 1}), m.constant({2, 4})}); }},
      {"observe",
       [](ModelBuilder &m) {
         const ValueId statistic = m.constant({3}, 1, 2);
         return m->add("observe", {m.parameter({2, 3}), statistic, statistic, statistic},
                       {{"epsilon", 1e-4}});
       }},
      {"align_segments",
       [](ModelBuilder &m) {
         const auto [ids, lengths] = m.raggedInput("lists", Type::i64({}));
         const auto [others, otherLengths] = m.raggedInput("others", Type::i64({}));
         const ValueId rows =
             m->add("align_segments", {lookup(m, m.parameter({6, 2}), ids), lengths, otherLengths},
                    {{"count", m->shapeOf(others).front().symbol}});
         return m->add("pool_segments", {rows, otherLengths}, {{"kind", "mean"}});
       }},
      {"steps",
       [](ModelBuilder &m) {
         const ValueId x = m.parameter({5}, -2, 2);
         const ValueId step = m->add("less", {m->add("floor", {x}), m->scalar(0)});
         return m->add("mul", {x, m->add("stop_gradient", {step})});
       }},
      {"sigmoid", on("sigmoid", {{5}})},
      {"tanh", on("tanh", {{5}})},
      {"relu_above_zero", on("relu", {{5}}, {}, kPositive)},
      {"relu_below_zero", on("relu", {{5}}, {}, -2.5)},
      {"matmul", on("matmul", {{2, 3}, {3, 4}})},
      {"matmul_flip_a", on("matmul", {{3, 2}, {3, 4}}, flips(1, 0))},
      {"matmul_flip_b", on("matmul", {{2, 3}, {4, 3}}, flips(0, 1))},
      {"matmul_flip_both", on("matmul", {{3, 2}, {4, 3}}, flips(1, 1))},
      {"matmul_one_column", on("matmul", {{2, 3}, {1, 3}}, flips(0, 1))},
      {"matmul_one_row", on("matmul", {{3, 1}, {3, 4}}, flips(1, 0))},
      {"matmul_batched", on("matmul", {{2, 3, 2}, {2, 4, 3}}, flips(1, 1))},
      {"matmul_shared", on("matmul", {{2, 5, 3}, {3, 4}})},
      {"matmul_shared_flipped", on("matmul", {{2, 5, 3}, {4, 3}}, flips(0, 1))},
      {"reshape", on("reshape", {{2, 3}}, {{"shape", Shape{3, 1, 2}}})},
      {"broadcast", on("broadcast", {{3, 1}}, {{"shape", Shape{2, 3, 4}}})},
      {"transpose", on("transpose", {{2, 3, 4}}, {{"order", Ints{1, 2, 0}}})},
      {"concat", on("concat", {{2, 1, 2}, {2, 3, 2}, {2, 2, 2}}, {{"axis", int64_t{1}}})},
      {"slice", on("slice", {{2, 7, 2}}, range(1, 1, 3, 2))},
      {"slice_backwards", on("slice", {{2, 5}}, range(1, 3, 2, -3))},
      {"reduce_sum", on("reduce_sum", {{2, 3, 4}}, {{"axes", Ints{0, 2}}})},
      {"table", [](ModelBuilder &m) { return lookup(m, m.parameter({6, 2}), idsInput(m)); }},
      {"padded_table",
       [](ModelBuilder &m) {
         return m->add("lookup", {m.parameter({6, 2}), idsInput(m)}, {{"padding", Ints{-1}}});
       }},
      {"table_padded_in_one_of_two_lookups",
       [](ModelBuilder &m) {
         const ValueId table = m.parameter({6, 2}), ids = idsInput(m);
         const Attributes padded{{"ids", "from_end"}, {"padding", Ints{1}}};
         return m->add("add", {m->add("lookup", {table, ids}, padded), lookup(m, table, ids)});
       }},
      {"tied_table",
       [](ModelBuilder &m) {
         const ValueId table = m.parameter({6, 2}), ids = idsInput(m);
         const ValueId first = lookup(m, table, m->add("slice", {ids}, range(1, 0, 1, 1)));
         return m->add("mul", {first, lookup(m, table, ids)});
       }},
      {"lookup_in_dense_value",
       [](ModelBuilder &m) { return lookup(m, on("tanh", {{6, 2}})(m), idsInput(m)); }},
      {"pool_sum", pooled("sum")},
      {"repeat_for_lists",
       [](ModelBuilder &m) {
         const auto [ids, lengths] = m.raggedInput("lists", Type::i64({}));
         const ValueId rows = lookup(m, m.parameter({6, 2}), ids);
         const ValueId means = m->add("pool_segments", {rows, lengths}, {{"kind", "mean"}});
         const ValueId repeated = m->add("pool_segments_grad", {means, lengths},
                                         {{"kind", "sum"}, {"shape", m->shapeOf(rows)}});
         return m->add("pool_segments", {m->add("mul", {rows, repeated}), lengths},
                       {{"kind", "sum"}});
       }},
      {"pool_mean", pooled("mean")},
      {"pool_sqrt", pooled("sqrt")},
      {"pool_max", pooled("max")},
      {"pool_first", pooled("first")},
      {"pool_last", pooled("last")},
      {"bce_with_logits",
       [](ModelBuilder &m) {
         return m->add("bce_with_logits", {m.parameter({5}, -3, 3), m.constant({5}, 0, 1)});
       }},
      {"bce",
       [](ModelBuilder &m) {
         return m->add("bce", {m.parameter({5}, 0.3, 0.7), m.constant({5}, 0, 1)});
       }},
      {"softmax_cross_entropy",
       [](ModelBuilder &m) {
         return m->add("softmax_cross_entropy", {m.parameter({2, 4}), m.integers({2}, {3, 0})});
       }},
  };
  return all;
}

Module stepOf(const Build &build) {
  ModelBuilder m;
  return stepFor(m, build(m));
}

/// Makes the step return each gradient, and for a table its rows too.
void exposeGradients(Program &step) {
  for (const Op &op : step.ops) {
    if (!op.is("gradient") && !op.is("row_sparse"))
      continue;
    const auto &name = op.get<std::string>("parameter");
    if (op.is("row_sparse"))
      step.outputs.push_back({.name = name + ".rows", .value = op.operands.front()});
    if (step.typeOf(op.operands.back()).isDense())
      step.outputs.push_back({.name = name, .value = op.operands.back()});
  }
}

std::vector<float> denseGradient(ProgramRunner &runner, const Parameter &parameter) {
  std::vector<float> values = runner.output(parameter.name);
  if (!parameter.isTable)
    return values;
  std::vector<float> dense(parameter.elements());
  const std::vector<int64_t> rows = runner.output<int64_t>(parameter.name + ".rows");
  const int64_t width = parameter.width();
  for (int64_t index = 0; index < std::ssize(rows); ++index)
    std::copy_n(&values[index * width], width, &dense[rows[index] * width]);
  return dense;
}

class Gradient : public testing::TestWithParam<std::string> {};

TEST_P(Gradient, MatchesFiniteDifferences) {
  Module module = stepOf(cases().at(GetParam()));
  passes::dedupIds(module);
  passes::deriveBackward(module);
  exposeGradients(module.programs[0]);
  ProgramRunner runner(module);
  std::vector<const void *> inputs;
  for (const ValueId input : runner.program().inputs)
    inputs.push_back(runner.program().nameOf(input).ends_with(".lengths") ? kLengths.data()
                                                                          : kIds.data());
  const auto objective = [&] {
    runner.run(inputs, kRows);
    return double{runner.output("total").at(0)};
  };

  for (const Parameter &parameter : runner.plan().parameters) {
    objective();
    const std::vector<float> derived = denseGradient(runner, parameter);
    ASSERT_EQ(std::ssize(derived), parameter.elements());
    float *weights = runner.state().parameters.at(parameter.name).row(0);
    for (size_t index = 0; index < derived.size(); ++index) {
      constexpr float kNudge = 0.01;
      const float original = std::exchange(weights[index], weights[index] + kNudge);
      const double above = objective();
      weights[index] = original - kNudge;
      const double slope = (above - objective()) / (2 * kNudge);
      weights[index] = original;
      EXPECT_NEAR(derived[index], slope, 1e-3 * (1 + std::abs(slope)))
          << parameter.name << "[" << index << "]";
    }
  }
}

std::vector<std::string> caseNames() {
  const auto names = llvm::make_first_range(cases());
  return {names.begin(), names.end()};
}

INSTANTIATE_TEST_SUITE_P(Ops, Gradient, testing::ValuesIn(caseNames()),
                         [](const auto &info) { return info.param; });

TEST(GradientCases, CoverEveryOpWithAGradient) {
  std::set<const OpDef *> covered;
  for (const auto &[name, build] : cases()) {
    Module module = stepOf(build);
    passes::dedupIds(module);
    for (const Op &op : module.programs[0].ops)
      covered.insert(op.def);
  }
  for (const OpDef &def : allOps())
    EXPECT_TRUE(def.gradient == nullptr || covered.contains(&def)) << def.name.text();
}

} // namespace
} // namespace shardc::test
