#include "ir/core/fusion.h"
#include "passes/passes.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;

/// The model as a plan that runs all its ops on tiles.
Module onTiles(Module module, int64_t examples) {
  module.programs.back().phase = phase::kPredict;
  passes::splitRoles(module);
  std::vector<Op> &ops = module.programs.back().ops;
  ops.insert(ops.begin(), {.def = &opDef(kFuseTiles),
                           .attributes = {{"ops", std::ssize(ops)}, {"examples", examples}}});
  return module;
}

/// Each example's sum of the squares of its list, as a column.
Module sumsOfSquares(int64_t examples) {
  ModelBuilder m;
  const RaggedInput x = m.raggedInput("x", Type::f32({}));
  const ValueId squares = m->add("mul", {x.values, x.values});
  const ValueId sums = m->add("pool_segments", {squares, x.lengths}, {{"kind", "sum"}});
  return onTiles(m.finish(m->reshape(sums, {Dim::batch(), 1})), examples);
}

TEST(Tiles, CutListsBetweenExamples) {
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const std::vector<int64_t> lengths{2, 0, 0, 3, 1};
  for (const int64_t examples : {1, 2, 3, 9}) {
    ProgramRunner runner(sumsOfSquares(examples));
    ASSERT_TRUE(runner.program().ops.front().is(kFuseTiles));
    runner.run({values.data(), lengths.data()}, 5);
    EXPECT_THAT(runner.output(), ElementsAre(5, 0, 0, 50, 36));
    runner.run({values.data(), lengths.data()}, 0);
    EXPECT_THAT(runner.output(), ElementsAre());
  }
}

TEST(Tiles, AreSharedOutAmongThreads) {
  constexpr int64_t kRows = 300'001; // Enough work to wake them.
  std::vector<int64_t> lengths(kRows);
  std::vector<float> values, expected;
  for (int64_t row = 0; row < kRows; ++row) {
    lengths[row] = row % 3;
    values.insert(values.end(), lengths[row], static_cast<float>(row % 11));
    expected.push_back(static_cast<float>(lengths[row] * (row % 11) * (row % 11)));
  }
  ProgramRunner runner(sumsOfSquares(1000), /*threads=*/3);
  runner.run({values.data(), lengths.data()}, kRows);
  EXPECT_EQ(runner.output(), expected);
}

/// The negated inputs, summed by their ids into three rows.
Module sumsById() {
  ModelBuilder m;
  const ValueId x = m->addInput("x", Type::f32({Dim::batch()}));
  const ValueId ids = m->addInput("ids", Type::i64({Dim::batch()}));
  const ValueId sums = m->add("lookup_grad", {m->add("neg", {x}), ids}, {{"shape", Shape{3}}});
  return onTiles(m.finish(sums), 2);
}

TEST(Tiles, AddUpToOneSumThatStartsAfreshWithEachBatch) {
  const std::vector<float> x{1, 2, 4, 8, 16};
  const std::vector<int64_t> ids{2, 0, 2, 2, 0};
  for (const int threads : {1, 2}) {
    ProgramRunner runner(sumsById(), threads);
    runner.run({x.data(), ids.data()}, 5);
    EXPECT_THAT(runner.output(), ElementsAre(-18, 0, -13));
    runner.run({x.data(), ids.data()}, 0);
    EXPECT_THAT(runner.output(), ElementsAre(0, 0, 0));
  }
}

TEST(Tiles, NameTheExampleOfAnErrorByItsPositionInTheBatch) {
  ProgramRunner runner(sumsById());
  runner.state().batch.placeOfExample = [](int64_t example) {
    return fmt::format("row {}", example);
  };
  const std::vector<float> x(5);
  const std::vector<int64_t> ids{2, 0, 2, 7, 0};
  EXPECT_THAT([&] { runner.run({x.data(), ids.data()}, 5); },
              testing::ThrowsMessage<Error>(HasSubstr("row 3: error: id 7 is outside")));
}

} // namespace
} // namespace shardc::test
