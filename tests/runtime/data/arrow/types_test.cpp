// Each of Arrow's types gives what its text gives in CSV.
#include "tests/runtime/data/arrow/tables.h"
#include "tests/runtime/data/lists.h"

#include <arrow/array/util.h>
#include <arrow/extension/uuid.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

namespace shardc::test {
namespace {

using runtime::Feed;
using Type = std::shared_ptr<arrow::DataType>;

/// `cells` are the column's cells in CSV, with a line each.
void expectAsInCsv(const std::string &keys, const Feed &feed, const std::vector<Type> &types,
                   const std::string &values, const std::string &cells) {
  // Two inputs read the column, since they must not disturb each other.
  Feed again = feed;
  again.name = "again";
  const ListJob job{
      .keys = "separator = ';'",
      .inputs = fmt::format("{0} = {{ columns = 'a', {1} }}\nagain = {{ columns = 'a', {1} }}",
                            feed.name, keys),
      .feeds = {feed, again}};
  std::string csv = "a;b\n";
  for (const char letter : cells + "\n")
    csv += letter == '\n' ? std::string(";0\n") : std::string(1, letter);
  const Lines expected = job.read(csv);
  for (const Type &type : types) {
    SCOPED_TRACE(type->ToString() + " with " + keys);
    const Table table = tableOf({{"a", type, values}});
    EXPECT_EQ(job.read(parquetOf(table, {.groupRows = 2})), expected);
    EXPECT_EQ(job.read(arrowFileOf(table, {.groupRows = 3})), expected);
    EXPECT_EQ(job.read(arrowStreamOf(table)), expected);
  }
}

void expectAsInCsvForEachUse(const std::vector<Type> &types, const std::string &values,
                             const std::string &cells) {
  expectAsInCsv("hash = true", ids("id"), types, values, cells);
  expectAsInCsv("positive = 7", floats("x"), types, values, cells);
  for (const char *keys : {"missing = 3", "missing = 3, transform = 'standardize'",
                           "missing = 3, clip = [0.1, 90], transform = 'log1p'"})
    expectAsInCsv(keys, floats("x"), types, values, cells);
}

TEST(Types, IntegersOfAnyType) {
  using namespace arrow;
  const std::vector<test::Type> types{int8(),    int16(),   int32(),   int64(),
                                      uint8(),   uint16(),  uint32(),  uint64(),
                                      float16(), float32(), float64(), dictionary(int8(), int64())};
  expectAsInCsvForEachUse(types, "[7, null, 0, 100]", "7\n\n0\n100");
  expectAsInCsv("missing = 5", ids("id"), types, "[7, null, 0, 100]", "7\n\n0\n100");
  for (const char *keys : {"hash = true", "hash = false"}) {
    expectAsInCsv(keys, ids("id"), {int64()}, "[-9223372036854775808, -1]",
                  "-9223372036854775808\n-1");
    expectAsInCsv(keys, ids("id"), {uint64()}, "[1, 18446744073709551615]",
                  "1\n18446744073709551615");
  }
}

TEST(Types, FractionsAreTheirShortestText) {
  expectAsInCsvForEachUse({arrow::float32(), arrow::float64()},
                          "[0.1, NaN, 7.0, null, 33.3337, 1e-7]", "0.1\n\n7.0\n\n33.3337\n1e-07");
  expectAsInCsvForEachUse({arrow::decimal128(9, 2), arrow::decimal256(50, 2)},
                          R"(["1.25", null, "7.00", "-0.10"])", "1.25\n\n7.00\n-0.10");
  expectAsInCsvForEachUse({arrow::decimal128(38, 10)},
                          R"(["0.0000000000", "7.0000000000", "-0.0000000150"])",
                          "0\n7\n-0.0000000150");
}

TEST(Types, TextIsTrimmedAndMayHoldNumbers) {
  using namespace arrow;
  const std::vector<test::Type> types{utf8(), large_utf8(), utf8_view(), binary(),
                                      dictionary(int32(), utf8())};
  expectAsInCsvForEachUse(types, R"([" 7 ", null, "", "NA", "2.50"])", "7\n\n\nNA\n2.50");
  expectAsInCsv("hash = true", ids("id"), types, R"(["Zürich", "a b"])", "Zürich\na b");
  expectAsInCsv("split = '|'", ragged(ids("id")), types, R"(["1|2", null, "[3, 4]"])",
                "1|2\n\n3|4");
}

TEST(Types, BytesThatAreNoTextAndUuidsAreHex) {
  const ListJob job{.inputs = "id = { columns = 'a', hash = true }", .feeds = {ids("id")}};
  const std::shared_ptr<arrow::Array> bytes =
      arrow::MakeArrayFromScalar(arrow::FixedSizeBinaryScalar(std::string(15, '\xAB') + '\x01'), 1)
          .ValueOrDie();
  const auto read = [&](const std::shared_ptr<arrow::Array> &array) {
    return job.read(
        parquetOf(arrow::Table::Make(arrow::schema({arrow::field("a", array->type())}), {array})));
  };
  EXPECT_EQ(read(bytes), job.read("a\nababababababababababababababab01\n"));
  EXPECT_EQ(read(arrow::ExtensionType::WrapArray(arrow::extension::uuid(), bytes)),
            job.read("a\nabababab-abab-abab-abab-ababababab01\n"));
}

TEST(Types, BooleansMatchAnySpellingOfPositive) {
  expectAsInCsv("missing = 2", floats("x"), {arrow::boolean()}, "[true, null, false]", "1\n\n0");
  expectAsInCsv("hash = true", ids("id"), {arrow::boolean()}, "[true, false]", "true\nfalse");
  for (const std::string spelling : {"True", "TRUE", "1"})
    expectAsInCsv("positive = '" + spelling + "'", floats("x"), {arrow::boolean()}, "[true, false]",
                  spelling + "\nno");
}

// `date -u -d '2024-02-29 12:30:05' +%s` gives 1709209805.
TEST(Types, ATimeIsSecondsAsANumberAndUtcAsText) {
  using namespace arrow;
  const std::vector<test::Type> times{timestamp(TimeUnit::MILLI), timestamp(TimeUnit::NANO)};
  const std::string values = R"(["2024-02-29 12:30:05", null, "1969-12-31 23:59:58.5"])";
  expectAsInCsv("missing = 0", floats("x"), times, values, "1709209805\n\n-1.5");
  expectAsInCsv("missing = 0", ids("id"), times, values, "1709209805\n\n-2");
  expectAsInCsv("hash = true", ids("id"), times, values,
                "2024-02-29 12:30:05\n\n1969-12-31 23:59:58.5");
  expectAsInCsv("hash = true", ids("id"), {date32()}, "[19782]", "2024-02-29");
  expectAsInCsv("missing = 0", floats("x"), {date32()}, "[2]", "172800");
  expectAsInCsv("missing = 0", floats("x"), {duration(TimeUnit::MILLI), time32(TimeUnit::MILLI)},
                "[1500]", "1.5");
}

TEST(Types, ListsNeedNoSplitAndMayHaveOne) {
  using namespace arrow;
  const std::vector<test::Type> lists{list(int32()), large_list(int64()), list(float32()),
                                      list(uint64())};
  const std::string values = "[[1, 2, 3, 0], null, [], [0, 4]]", cells = "[1 2 3 0]\n\n\n[0 4]";
  for (const char *keys : {"max_length = 3", "max_length = 3, pad = 0, split = '|'",
                           "max_length = 3, pad = 0, pad_side = 'left', hash = true"})
    expectAsInCsv(keys, ids("id", 3), lists, values, cells);
  expectAsInCsv("max_length = 3, transform = 'standardize'", floats("x", 3), lists, values, cells);
  expectAsInCsv("hash = false", ragged(ids("id")), lists, values, "[1 2 3 0]\n[]\n[]\n[0 4]");
  expectAsInCsv("max_length = 2", floats("x", 2), {fixed_size_list(float32(), 2)},
                "[[0.5, 1], [2, 3]]", "[0.5 1]\n[2 3]");
  expectAsInCsv("max_length = 3, missing = 9", ids("id", 3), {list(list(int8()))},
                "[[[1], null, [null, 2]], [[3]]]", "[1 None 2]\n[3]");
  expectAsInCsv("split = '|', hash = true", ragged(ids("id")), {list(utf8())},
                R"([["a", "", " b"], null])", "a||b\n");
  expectAsInCsv("split = '|'", ragged(ids("id")), {null()}, "[null, null]", "\n");
}

TEST(Types, EveryCodecIsRead) {
  using arrow::Compression;
  const ListJob job{.inputs = "id = { columns = 'a' }", .feeds = {ids("id")}};
  const Table table = tableOf({{"a", arrow::int32(), "[4, 5]"}});
  for (const auto codec : {Compression::SNAPPY, Compression::GZIP, Compression::BROTLI,
                           Compression::ZSTD, Compression::LZ4, Compression::LZ4_HADOOP})
    EXPECT_THAT(job.read(parquetOf(table, {.codec = codec})), ElementsAre("[4]", "[5]"));
  for (const auto codec : {Compression::LZ4_FRAME, Compression::ZSTD})
    EXPECT_THAT(job.read(arrowFileOf(table, {.codec = codec})), ElementsAre("[4]", "[5]"));
}

TEST(Writers, PandasPolarsDuckDbAndSparkGiveTheRowsOfTheCsv) {
  ListJob job{.inputs = R"(id = { columns = ['user', 'item', 'at', 'day'], hash = true }
list = { columns = 'seen', split = '|' }
x = { columns = ['price', 'score', 'flag'], transform = 'standardize' })",
              .feeds = {ids("id", 4), ragged(ids("list")), floats("x", 3)}};
  const auto read = [&](const std::string &name) {
    return readLines(job.open(sourcePath("tests/fixtures/tables/" + name)));
  };
  const Lines expected = read("rows.csv");
  ASSERT_EQ(expected.size(), 12);
  for (const char *name :
       {"pandas.parquet", "pandas.feather", "pandas_parts", "polars.parquet", "polars.arrow",
        "polars.arrows", "duckdb.parquet", "duckdb_parts", "spark_parts"})
    EXPECT_EQ(read(name), expected) << name;
  job.keys = "format = 'jsonl'";
  EXPECT_EQ(read("spark_json"), expected);
}

} // namespace
} // namespace shardc::test
