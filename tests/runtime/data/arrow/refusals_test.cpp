#include "tests/runtime/data/arrow/tables.h"
#include "tests/runtime/data/lists.h"

#include <arrow/array.h>
#include <arrow/type.h>

namespace shardc::test {
namespace {

ListJob twoColumns() {
  return {.inputs = "id = { columns = 'n' }\nx = { columns = 'price' }",
          .feeds = {ids("id"), floats("x")}};
}

Table pricesOf(const std::shared_ptr<arrow::DataType> &type, const std::string &prices,
               const std::string &name = "price") {
  return tableOf({{"n", arrow::int64(), "[1, 2, 3]"}, {name, type, prices}});
}

TEST(Refusals, ABadValueNamesItsFileRowAndColumn) {
  ListJob job = twoColumns();
  for (const auto &[prices, cause] :
       {std::pair("[1, 2, null]", "column 'price' is empty"),
        std::pair("[1, 2, NaN]", "column 'price' is empty"),
        std::pair("[1, 2, Inf]", "column 'price' holds 'inf'"),
        std::pair("[1, 2, 1e300]", "column 'price' holds '1e+300'")}) {
    const std::string file = parquetOf(pricesOf(arrow::float64(), prices), {.groupRows = 2});
    job.keys = "";
    EXPECT_THAT(job.refusal(file), HasSubstr(std::string("data.txt:3: error: ") + cause));
    job.keys = "on_bad_row = 'skip'";
    EXPECT_THAT(job.read(file), ElementsAre("[1][1]", "[2][2]"));
  }
  job = {.inputs = "id = { columns = 'n' }", .feeds = {ragged(ids("id"))}};
  EXPECT_THAT(
      job.refusal(parquetOf(tableOf({{"n", arrow::list(arrow::int8()), "[[1], [2, null]]"}}))),
      HasSubstr("data.txt:2: error: column 'n' is empty"));
}

TEST(Refusals, APartWithAnotherSchemaIsNamedBeforeAnyRowIsRead) {
  const auto refusal = [](const Table &second) {
    const TempDir dir;
    dir.write("part-0", parquetOf(pricesOf(arrow::float32(), "[1, 2, 3]")));
    dir.write("part-1", parquetOf(second));
    return errorOf([&] { twoColumns().open(dir.path()); });
  };
  EXPECT_THAT(
      refusal(pricesOf(arrow::float32(), "[1, 2, 3]", "prise")),
      AllOf(HasSubstr("part-1:1: error: this file has no column 'price'"), HasSubstr("'prise'")));
  EXPECT_THAT(refusal(pricesOf(arrow::utf8(), R"(["1", "2", "3"])")),
              AllOf(HasSubstr("part-1:1: error: column 'price' has the type 'string'"),
                    HasSubstr("part-0: note")));
  EXPECT_THAT(refusal(pricesOf(arrow::list(arrow::float32()), "[[1], [2], [3]]")),
              HasSubstr("part-1:1: error: column 'price' holds a list"));
  EXPECT_THAT(
      refusal(pricesOf(arrow::struct_({arrow::field("a", arrow::int8())}), "[[1], [2], [3]]")),
      HasSubstr("which shardc does not read"));
}

TEST(Refusals, PartsMayDifferInTheTypeOfANumberAndInTheirFormat) {
  const TempDir dir;
  dir.write("part-0", parquetOf(pricesOf(arrow::int8(), "[1, 2, 3]")));
  dir.write("part-1", parquetOf(tableOf({{"other", arrow::null(), "[]"}})));
  dir.write("part-2", arrowFileOf(pricesOf(arrow::float64(), "[4, 5, 6]", "PRICE")));
  dir.write("part-3", "price,n\n7,4\n");
  EXPECT_THAT(readLines(twoColumns().open(dir.path())),
              ElementsAre("[1][1]", "[2][2]", "[3][3]", "[1][4]", "[2][5]", "[3][6]", "[4][7]"));
}

Table manyPrices() {
  const std::string values = jsonList(3000, [](int64_t n) { return std::to_string(n * 7919); });
  return tableOf({{"n", arrow::int64(), values}, {"price", arrow::float64(), values}});
}

TEST(Refusals, ACutFileIsNamed) {
  const Table table = manyPrices();
  for (const std::string &file : {parquetOf(table), arrowFileOf(table), arrowStreamOf(table)})
    for (const size_t size : {size_t{20}, file.size() / 2, file.size() - 20, file.size() - 8})
      EXPECT_THAT(twoColumns().refusal(file.substr(0, size)),
                  AllOf(HasSubstr("data.txt"), HasSubstr("is damaged or cut short")));
}

TEST(Refusals, APartOfNoBytesIsNamed) {
  const TempDir dir;
  dir.write("part-0", "");
  dir.write("part-1", parquetOf(manyPrices()));
  EXPECT_THAT(errorOf([&] { twoColumns().open(dir.path()); }),
              HasSubstr("part-0: error: this file is empty"));
}

TEST(Refusals, ADamagedPageNamesItsRowAndColumn) {
  std::string file = parquetOf(manyPrices(), {.groupRows = 1000});
  constexpr double kPrice = 2500 * 7919;
  file[file.find(std::string_view(reinterpret_cast<const char *>(&kPrice), sizeof kPrice))] ^= 1;
  EXPECT_THAT(
      twoColumns().refusal(file),
      HasSubstr(
          "data.txt:2001: error: this Parquet file is damaged or cut short in column 'price'"));
}

TEST(Refusals, ASmallFileMayNotDecodeWithoutEnd) {
  const ListJob job{.inputs = "id = { columns = 'a', hash = true }", .feeds = {ids("id")}};
  const auto tableWith = [](const std::shared_ptr<arrow::Array> &array) {
    return arrow::Table::Make(arrow::schema({arrow::field("a", array->type())}), {array});
  };
  const Table nulls = tableWith(std::make_shared<arrow::NullArray>(int64_t{1} << 30));
  const Table longTexts =
      tableOf({{"a", arrow::dictionary(arrow::int8(), arrow::utf8()),
                jsonList(1, [](int64_t) { return '"' + std::string(1 << 16, 'a') + '"'; })}});
  const Table repeated = arrow::ConcatenateTables(std::vector(4000, longTexts))
                             .ValueOrDie()
                             ->CombineChunks()
                             .ValueOrDie();
  for (const std::string &file : {arrowFileOf(nulls, {.groupRows = 1 << 30}), parquetOf(repeated)})
    EXPECT_THAT(job.refusal(file), HasSubstr("inflates past the limit"));
}

} // namespace
} // namespace shardc::test
