// Whole runs on the same rows in each format.
#include "tests/runtime/data/arrow/tables.h"
#include "tests/support/harness/weights.h"
#include "tests/support/testing.h"
#include "tools/driver/devices.h"
#include "tools/driver/driver.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <random>

namespace shardc::test {
namespace {

constexpr const char *kClickModel = R"(shardc 1
parameter items : f32[64,1] init normal {std = 0.1}
parameter w : f32[1,1] = [0.5]
program @model.forward(%ids: i64[B,2], %seen: i64[B,3], %x: f32[B,1]) {
  %items = read {parameter = items} : f32[64,1]
  %w = read {parameter = w} : f32[1,1]
  %all = concat %ids, %seen {axis = 1} : i64[B,5]
  %rows = lookup %items, %all : f32[B,5,1]
  %sum = reduce_sum %rows {axes = [1]} : f32[B,1]
  %scaled = matmul %x, %w : f32[B,1]
  %y = add %sum, %scaled : f32[B,1]
  return %y
})";

constexpr const char *kClickJob = R"(model.file = "model.ir"
loss.kind = "bce_with_logits"
optimizer = {{ rule = "adagrad", lr = 0.1 }}
train = {{ batch = 50, epochs = 2, {} }}
[data]
format = "{}"
train = "rows"
test = "rows"
[data.inputs]
ids = {{ columns = ["user", "city"], hash = true }}
seen = {{ columns = "seen", max_length = 3, hash = true }}
x = {{ columns = "price", missing = 0, transform = "standardize" }}
label = {{ columns = "click" }})";

class SameRows : public testing::TestWithParam<std::string> {
protected:
  static constexpr int64_t kRows = 1234;

  SameRows() {
    std::mt19937_64 random(3);
    for (int64_t row = 0; row < kRows; ++row)
      rows.push_back({std::to_string(random()), row % 3 == 0 ? R"("Zürich")" : R"("Oslo")",
                      fmt::format("[{}]", fmt::join(std::vector(row % 5, random() % 99), ",")),
                      row % 7 == 0 ? "null" : fmt::format("{}.{}", random() % 50, 1 + random() % 9),
                      random() % 2 == 0 ? "true" : "false"});
  }

  std::string textOf(std::string header, std::string_view line) const {
    for (const auto &[user, city, seen, price, click] : rows)
      header += fmt::format(fmt::runtime(line), user, city, seen, price, click);
    return header;
  }
  std::string csv() const { return textOf("user;city;seen;price;click\n", "{};{};{};{};{}\n"); }
  std::string jsonLines() const {
    return textOf("", R"({{"user":{},"city":{},"seen":{},"price":{},"click":{}}})"
                      "\n");
  }
  Table table() const {
    const auto column = [&](size_t index) {
      return jsonList(kRows, [&](int64_t row) { return rows[row][index]; });
    };
    return tableOf({{"user", arrow::uint64(), column(0)},
                    {"city", arrow::dictionary(arrow::int8(), arrow::utf8()), column(1)},
                    {"seen", arrow::list(arrow::int16()), column(2)},
                    {"price", arrow::float32(), column(3)},
                    {"click", arrow::boolean(), column(4)}});
  }

  /// The weights, and the test's AUC under a name of its own.
  static Weights trainOn(const std::string &file, int workers, tools::ClusterOptions cluster = {},
                         const char *format = "csv") {
    const TempDir dir;
    dir.write("model.ir", kClickModel);
    dir.write("rows", file);
    const auto host = [](runtime::Peer self, std::unique_ptr<runtime::Channel> channel, auto run) {
      run(*channel, *tools::openDevice({}, self.role, 0, /*threads=*/1));
    };
    const runtime::RunResult result =
        tools::train(dir.write("job.toml", fmt::format(kClickJob, GetParam(), format)),
                     {.cluster = cluster,
                      .device = {.inputWorkers = workers},
                      .checkpoints = {.out = dir.path("out")},
                      .host = host})
            .value();
    EXPECT_EQ(result.examples, 2 * kRows);
    EXPECT_EQ(result.test->examples, kRows);
    Weights weights = weightsIn(dir.path("out"));
    weights["auc"] = {static_cast<float>(*result.test->auc)};
    return weights;
  }

  std::vector<std::array<std::string, 5>> rows;
};
INSTANTIATE_TEST_SUITE_P(, SameRows,
                         testing::Values("shuffle = false", "shuffle = true",
                                         "shuffle_window = 300"),
                         [](const auto &info) {
                           return (std::array{"InOrder", "InOneWindow", "InLanes"}).at(info.index);
                         });

TEST_P(SameRows, GiveTheSameBitsInAnyFormatWithAnyWorkers) {
  const Weights expected = trainOn(csv(), 0);
  for (const int workers : {0, 1, 8}) {
    SCOPED_TRACE(workers);
    EXPECT_EQ(trainOn(csv(), workers), expected);
    EXPECT_EQ(trainOn(jsonLines(), workers, {}, "jsonl"), expected);
    EXPECT_EQ(trainOn(arrowStreamOf(table(), {.groupRows = 100}), workers), expected);
    for (const int64_t groupRows : {7, 500, 5000}) {
      EXPECT_EQ(trainOn(parquetOf(table(), {.groupRows = groupRows}), workers), expected);
      EXPECT_EQ(trainOn(arrowFileOf(table(), {.groupRows = groupRows}), workers), expected);
    }
  }
}

TEST_P(SameRows, GiveTheLocalWeightsOnACluster) {
  const tools::ClusterOptions cluster{.trainers = 3, .servers = 2};
  const Weights onCluster = trainOn(parquetOf(table(), {.groupRows = 40}), 2, cluster);
  EXPECT_EQ(trainOn(csv(), 0, cluster), onCluster);
  EXPECT_LT(largestDifference(onCluster, trainOn(csv(), 0)), 1e-5);
}

TEST(RewrittenPart, MayHaveARowCorrectedButNotItsRowsMoved) {
  constexpr int64_t kParts = 100, kPartRows = 10;
  const TempDir dir;
  const auto writePart = [&](int64_t part, bool isReversed, const char *lastClick) {
    const auto column = [&](const std::function<std::string(int64_t)> &cellOf) {
      return jsonList(kPartRows,
                      [&](int64_t row) { return cellOf(isReversed ? kPartRows - 1 - row : row); });
    };
    const std::string numbers =
        column([&](int64_t row) { return std::to_string(part * kPartRows + row); });
    dir.write(fmt::format("rows/part-{}", part),
              parquetOf(tableOf({{"user", arrow::int64(), numbers},
                                 {"city", arrow::int64(), numbers},
                                 {"seen", arrow::null(), column([](int64_t) { return "null"; })},
                                 {"price", arrow::int8(), column([](int64_t) { return "1"; })},
                                 {"click", arrow::int8(), column([&](int64_t row) {
                                    return row + 1 == kPartRows ? lastClick : "0";
                                  })}})));
  };
  for (int64_t part = 0; part < kParts; ++part)
    writePart(part, /*isReversed=*/false, part == 70 ? "null" : "1");
  dir.write("model.ir", kClickModel);
  const std::string job = dir.write("job.toml", fmt::format(kClickJob, "shuffle = false", "csv"));
  const auto run = [&](bool resumes) {
    return tools::train(job, {.checkpoints = {.out = dir.path("out"), .resume = resumes}});
  };
  EXPECT_THAT(errorOf([&] { run(false); }),
              HasSubstr("part-70:10: error: the label in column 'click'"));
  writePart(70, /*isReversed=*/false, "1");
  writePart(23, /*isReversed=*/true, "1");
  EXPECT_THAT(errorOf([&] { run(true); }), HasSubstr("part-23:1: error: this row is not the one"));
  writePart(23, /*isReversed=*/false, "1");
  EXPECT_EQ(run(true)->examples, 2 * kParts * kPartRows);
}

} // namespace
} // namespace shardc::test
