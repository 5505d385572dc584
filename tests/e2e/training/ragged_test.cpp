// Ragged inputs from files to weights, with results worked out by hand.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::FloatEq;
using testing::Pointwise;
using Floats = std::vector<float>;

/// Predicts the pooled rows of a table of zeros. A step of it adds the mean over the batch of each
/// label times the row's weight in its pool.
struct PoolJob {
  std::string pooling = "kind = sum", idRule = "strict";
  std::string data = "format = 'multislot'", inputs, rows;
  int batch = 4;

  std::string write(const TempDir &dir) const {
    dir.write("model.ir", fmt::format(R"(shardc 1
symbol B <= 1
symbol N0 <= B
parameter items : f32[4] = [0, 0, 0, 0]
program @model.forward(%seen: i64[N0], %seen.lengths: i64[B]) {{
  %items = read {{parameter = items}} : f32[4]
  %rows = lookup %items, %seen {{ids = {}}} : f32[N0]
  %y = pool_segments %rows, %seen.lengths {{{}}} : f32[B]
  return %y
}}
)",
                                      idRule, pooling));
    dir.write("rows.txt", rows);
    return dir.write("job.toml", fmt::format(R"(model.file = "model.ir"
loss.kind = "mse"
optimizer = {{ rule = "sgd", lr = 0.5 }}
train = {{ shuffle = false, batch = {} }}
[data]
train = "rows.txt"
test = "rows.txt"
{}
[data.inputs]
{}
)",
                                             batch, data, inputs));
  }
};

constexpr const char *kCsvLists = "seen = { columns = 'seen', split = '|' }\nlabel.columns = 'y'";

class Ragged : public testing::TestWithParam<ir::Cluster> {
protected:
  Floats itemsAfter(const PoolJob &job) {
    return train(job.write(dir), GetParam()).weights.at("items");
  }
  std::string errorFrom(const PoolJob &job) {
    return errorOf([&] { itemsAfter(job); });
  }

  TempDir dir;
};

// Two rows leave the third trainer an empty share.
TEST_P(Ragged, EachPoolingWeighsItsRows) {
  for (const auto &[kind, expected] : std::map<std::string, Floats>{{"sum", {0, 8, 5, 4}},
                                                                    {"mean", {0, 2, 2, 1}},
                                                                    {"sqrt", {0, 4, 3, 2}},
                                                                    {"max", {0, 4, 1, 0}},
                                                                    {"first", {0, 4, 1, 0}},
                                                                    {"last", {0, 0, 1, 4}}})
    EXPECT_THAT(itemsAfter({.pooling = "kind = " + kind, .rows = "4 1 2 1 3 1 8\n1 2 1 2\n"}),
                Pointwise(FloatEq(), expected))
        << kind;
}

TEST_P(Ragged, EveryFormatGivesTheSameStep) {
  const Floats expected{0, 8, 5, 4};
  EXPECT_EQ(itemsAfter({.data = "format = 'multislot'\ncolumns = ['label', 'seen']",
                        .rows = "1 8 4 1 2 1 3\n1 2 1 2\n"}),
            expected);
  EXPECT_EQ(itemsAfter({.data = "format = 'slots'",
                        .rows = "seen:1 seen:2 label:8 seen:1 seen:3\nlabel:2 seen:2\n"}),
            expected);
  EXPECT_EQ(itemsAfter({.data = "format = 'slots'\nslot_order = 'value:slot'",
                        .inputs = "seen.columns = ['7', '9']\nlabel.columns = 'click'",
                        .rows = "1:7 2:7 8:click 1:9 3:9\n2:click 2:7\n"}),
            (Floats{1, 8, 5, 4})); // The second row's absent slot 9 is the id 0.
  EXPECT_EQ(itemsAfter({.data = "", .inputs = kCsvLists, .rows = "seen,y\n1|2|1|3,8\n2,2\n"}),
            expected);
}

// The first batch has no id at all. The second's empty lists still count in its mean.
TEST_P(Ragged, EmptyListsReadTheirFillerAndMoveNoRow) {
  const PoolJob job{.pooling = "kind = mean, empty = 1.0",
                    .data = "",
                    .inputs = kCsvLists,
                    .rows = "seen,y\n,1\n,1\n,1\n,1\n,3\n0|3,16\n,1\n,1\n"};
  const Outcome outcome = train(job.write(dir), GetParam());
  EXPECT_THAT(outcome.weights.at("items"), ElementsAre(2, 0, 0, 2));
  EXPECT_DOUBLE_EQ(outcome.result.test.value_or(runtime::TestResult{}).loss,
                   (2 * 2 + 14 * 14) / 8.0);
}

TEST_P(Ragged, ABadIdNamesItsLine) {
  EXPECT_THAT(errorFrom({.rows = "3 0 1 2 1 0\n1 1 1 0\n\n2 3 4 1 0\n1 0 1 0\n"}),
              HasSubstr("rows.txt:4: error: id 4 is outside the table 'items'"));
}

TEST_P(Ragged, AHugeIdIsHashedOrRefusedButNeverCountsFromTheEnd) {
  PoolJob job{.idRule = "hashed", .rows = "1 18446744073709551614 1 3\n"};
  EXPECT_THAT(itemsAfter(job), ElementsAre(0, 0, 3, 0));
  job.idRule = "from_end";
  EXPECT_THAT(errorFrom(job), AllOf(HasSubstr("rows.txt:1"), HasSubstr("2^63 or more")));

  SmallJob csv = lookupJob("from_end");
  csv.rows = "id,label\n1,1\n18446744073709551615,1\n";
  EXPECT_THAT(errorOf([&] { train(csv.write(dir), GetParam()); }),
              AllOf(HasSubstr("rows.csv:3"), HasSubstr("2^63 or more")));
}

TEST_P(Ragged, AHashedTableTakesAHugeIdWhole) {
  const PoolJob job{.inputs = "[tables.items]\nkind = 'hashed'\ninit.kind = 'zeros'",
                    .rows = "2 18446744073709551615 18446744073709551615 1 3\n"};
  const Weights weights = train(job.write(dir), GetParam()).weights;
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(UINT64_MAX));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(6));
}

// The documented hash of Paris in the namespace job ends in 0x3a, which is 2 modulo 4.
TEST_P(Ragged, OneEntryHashesAllInputsWithoutTheirOwn) {
  PoolJob job{.inputs = "'*' = { hash = true, namespace = 'job' }", .rows = "1 Paris 1 3\n"};
  EXPECT_THAT(errorFrom(job), AllOf(HasSubstr("'label' is hashed"), HasSubstr("\"label\" = {}")));
  job.inputs += "\nlabel = {}";
  EXPECT_THAT(itemsAfter(job), ElementsAre(0, 0, 3, 0));
}

INSTANTIATE_TEST_SUITE_P(Clusters, Ragged, testing::Values(ir::Cluster{}, syncCluster(3, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

} // namespace
} // namespace shardc::test
