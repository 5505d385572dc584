#include "ir/core/verifier.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;

Module poolingModel(const char *kind) {
  ModelBuilder m;
  const auto [values, lengths] = m.raggedInput("x", Type::f32({2}));
  return m.finish(m->add("pool_segments", {values, lengths}, {{"kind", kind}, {"empty", 7.0}}));
}

std::vector<float> pool(const char *kind) {
  const std::vector<float> values{1, -8, 5, -2, 2, -4, 0, -6, 3, 9};
  const std::vector<int64_t> lengths{4, 0, 1};
  ProgramRunner runner(poolingModel(kind));
  runner.run({values.data(), lengths.data()}, 3);
  return runner.output();
}

TEST(PoolSegments, GivesOneRowForEachListAndFillsEmptyOnes) {
  EXPECT_THAT(pool("sum"), ElementsAre(8, -20, 7, 7, 3, 9));
  EXPECT_THAT(pool("mean"), ElementsAre(2, -5, 7, 7, 3, 9));
  EXPECT_THAT(pool("sqrt"), ElementsAre(4, -10, 7, 7, 3, 9));
  EXPECT_THAT(pool("max"), ElementsAre(5, -2, 7, 7, 3, 9));
  EXPECT_THAT(pool("first"), ElementsAre(1, -8, 7, 7, 3, 9));
  EXPECT_THAT(pool("last"), ElementsAre(0, -6, 7, 7, 3, 9));
}

TEST(PoolSegments, TakesNoExamplesNoValuesAndMoreThanThePlanExpected) {
  ProgramRunner runner(poolingModel("sum"), 2);
  for (const auto &[rows, length] : {std::pair{0, 0}, {3, 0}, {900, 100}, {1, 2}}) {
    const std::vector<float> ones(size_t{2} * rows * length, 1);
    const std::vector<int64_t> lengths(rows, length);
    runner.run({ones.data(), lengths.data()}, rows);
    EXPECT_EQ(runner.output(), std::vector<float>(size_t{2} * rows, length == 0 ? 7 : length));
  }
}

TEST(PoolSegments, GivesATiedMaximumsGradientToItsFirstRow) {
  ModelBuilder m;
  const auto [values, lengths] = m.raggedInput("x", Type::f32({}));
  const ValueId gradient = m->addInput("gradient", Type::f32({Dim::batch()}));
  ProgramRunner runner(m.finish(m->add("pool_segments_grad", {gradient, lengths, values},
                                       {{"kind", "max"}, {"shape", m->shapeOf(values)}})));
  const std::vector<float> lists{1, 4, 4, 2}, gradients{10, 20, 30};
  const std::vector<int64_t> counts{3, 0, 1};
  runner.run({lists.data(), counts.data(), gradients.data()}, 3);
  EXPECT_THAT(runner.output(), ElementsAre(0, 10, 0, 30));
}

TEST(PoolSegments, RefusesTheLengthsOfAnotherInput) {
  ModelBuilder m;
  const RaggedInput x = m.raggedInput("x", Type::f32({})), y = m.raggedInput("y", Type::f32({}));
  ProgramRunner runner(m.finish(m->add("pool_segments", {x.values, y.lengths}, {{"kind", "sum"}})));
  const std::vector<float> values(3);
  const int64_t two = 2, three = 3;
  EXPECT_THAT(errorOf([&] { runner.run({values.data(), &two, values.data(), &three}, 1); }),
              HasSubstr("the lengths do not add up to the 2 rows"));
}

TEST(RaggedInput, ABadIdNamesItsExample) {
  ModelBuilder m;
  const ValueId ids = m.raggedInput("ids", Type::i64({2})).values;
  ProgramRunner runner(m.finish(m->add("lookup", {m.parameter({5, 2}), ids})));
  runner.state().batch.placeOfExample = [](int64_t row) {
    return fmt::format("rows.txt:{}", row + 1);
  };
  const std::vector<int64_t> values{0, 1, 2, 3, 4, 5, 0, 1}, lengths{2, 0, 1, 1};
  EXPECT_THAT(errorOf([&] { runner.run({values.data(), lengths.data()}, 4); }),
              HasSubstr("rows.txt:3: error: id 5 is outside the table"));
}

TEST(RaggedInput, NeedsItsLengthsAndASymbolOfItsOwn) {
  ModelBuilder m;
  const RaggedInput x = m.raggedInput("x", Type::f32({})), y = m.raggedInput("y", Type::f32({}));
  const auto problemAfter = [&](const std::function<void(Module &, std::vector<Value> &)> &change) {
    Module module = m.finish(x.values);
    verify(module);
    change(module, module.programs[0].values);
    return errorOf([&] { verify(module); });
  };
  EXPECT_THAT(problemAfter([&](Module &, auto &values) { values[y.lengths].name = "other"; }),
              HasSubstr("takes the ragged 'y' without 'y.lengths' of type i64[B]"));
  EXPECT_THAT(problemAfter([&](Module &, auto &values) {
                values[y.lengths].type.shape = {Dim::batch(), 2};
              }),
              HasSubstr("without 'y.lengths' of type i64[B]"));
  EXPECT_THAT(
      problemAfter([&](Module &, auto &values) { values[y.values].type = values[x.values].type; }),
      HasSubstr("'y', whose size N0 is undeclared or already set"));
  EXPECT_THAT(problemAfter([&](Module &module, auto &) { module.symbols.pop_back(); }),
              HasSubstr("'y', whose size N1 is undeclared or already set"));
}

} // namespace
} // namespace shardc::test
