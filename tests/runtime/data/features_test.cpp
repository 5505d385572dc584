#include "tests/runtime/data/reading.h"

#include <cmath>
#include <random>

namespace shardc::test {
namespace {

using ::testing::DoubleNear;

// From Python's xxhash: xxh3_64_intdigest(text, seed=xxh3_64_intdigest(namespace)).
constexpr int64_t kCityParis = -1408199251541921216;
constexpr int64_t kCityZurich = -1558767857826245008;
constexpr int64_t kCityEmpty = 4875961023906514590;
constexpr int64_t kJobParis = -1271722320057086918;
constexpr int64_t kItem260 = 2729647563966337785;
constexpr int64_t kItem260AndAHalf = 7661073613962578379;
constexpr int64_t kItemOf300Xs = -896986439831140182;
constexpr int64_t kQuotedNote = -2666894515637648242;

TEST(Hash, IsSaltedByTheColumnAsTheJobSpellsIt) {
  const DataJob job("id = { columns = ['city', 'job'], hash = true }");
  EXPECT_THAT(job.read("CITY,Job\nParis,Paris\nZürich, \"Paris\" \n,Paris \n").ids,
              ElementsAre(kCityParis, kJobParis, kCityZurich, kJobParis, kCityEmpty, kJobParis));
}

TEST(Hash, ANamespaceJoinsColumns) {
  const DataJob job("id = { columns = ['a', 'b'], hash = true, namespace = 'item' }");
  EXPECT_THAT(job.read("a,b\n260,260.0\n\"260.00\",260.5\n260," + std::string(300, 'x')).ids,
              ElementsAre(kItem260, kItem260, kItem260, kItem260AndAHalf, kItem260, kItemOf300Xs));
}

// XXH3 has a path for each range of lengths. These are from ppxxh, which shares no code with it.
TEST(Hash, GivesTheDocumentedVectors) {
  const DataJob job("id = { columns = ['C1', 'user', 'url'], hash = true }");
  EXPECT_THAT(
      job.read("C1,user,url\n68fd1e64,cef3390ed299c09874189c387777674a," + std::string(300, 'a'))
          .ids,
      ElementsAre(-4937280788115045826, -7299943894715012391, -5688799866635288799));
}

TEST(Hash, TakesTheUnquotedText) {
  const DataJob job("id = { columns = 'note', hash = true }");
  EXPECT_THAT(job.read("n,note\n1,\"a \"\"b\"\", c\nd\"\n2,\"a \"\"b\"\", c\r\nd\"\n").ids,
              ElementsAre(kQuotedNote, kQuotedNote));
}

TEST(Hash, RefusesAnotherEncoding) {
  EXPECT_THAT(DataJob("id = { columns = 'city', hash = true }").refusal("city\nZ\xFCrich\n"),
              HasSubstr("data.csv:2: error: column 'city' holds 'Z\\xFCrich', which is not UTF-8"));
}

TEST(Integers, CoverAllSixtyFourBits) {
  const DataJob job("id = { columns = 'n' }");
  EXPECT_THAT(job.read("n\n0\n-11\n+5\n007\n12345678\n123456789\n260.0\n1e+05\n"
                       "9223372036854775807\n-9223372036854775808\n9007199254740993.0\n")
                  .ids,
              ElementsAre(0, -11, 5, 7, 12345678, 123456789, 260, 100000, INT64_MAX, INT64_MIN,
                          9007199254740993));
  for (const std::string cell :
       {"2.5", "abc", "18446744073709551616", "1.23457E+15", "0x10", "+-1"})
    EXPECT_THAT(job.refusal("n\n" + cell),
                AllOf(HasSubstr("column 'n' holds '" + cell + "'"), HasSubstr("hash = true")));
}

TEST(Integers, TakeWholeMissingAndClipValues) {
  EXPECT_THAT(DataJob("id = { columns = 'n', missing = 2, clip = [0, 9] }")
                  .read("n,m\n,1\n-3,1\n50,1\n")
                  .ids,
              ElementsAre(2, 0, 9));
  EXPECT_THAT(DataJob("id = { columns = 'n', missing = 0.5 }").refusal("n\n1\n"),
              HasSubstr("its 'missing' has 0.5"));
}

TEST(Numbers, EqualStrtodAtEveryLength) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto digits = [&](size_t count) {
    std::string text;
    while (text.size() < count)
      text += static_cast<char>('0' + random() % 10);
    return text;
  };
  std::string text = "x\n";
  Values expected;
  for (int i = 0; i < 20'000; ++i) {
    std::string cell = (random() % 2 == 0 ? "-" : "") + digits(1 + random() % 10);
    if (random() % 4 != 0)
      cell += '.' + digits(random() % 11);
    if (random() % 8 == 0)
      cell += "e-" + digits(1);
    text += cell + '\n';
    expected.push_back(static_cast<float>(std::strtod(cell.c_str(), nullptr)));
  }
  EXPECT_EQ(DataJob("x = { columns = 'x' }").read(text).values, expected);
}

TEST(Numbers, BadCellsNameTheColumnTheCellAndAFix) {
  const DataJob job("x = { columns = 'x' }");
  for (const auto &[cell, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"12 kg", "no unit"},
           {"1.2.3", "not a number"},
           {"yes", "positive = [...]"},
           {"NaN", "missing = 0"},
           {"-inf", "not a finite number"},
           {"1e999", "finite"},
           {"1e39", "too large for a 32-bit float"},
           {"1,234", "thousands separator"},
       })
    EXPECT_THAT(
        job.refusal("n;x\n1;0.5\n2;" + cell),
        AllOf(HasSubstr("data.csv:3: error: column 'x' holds '" + cell + "'"), HasSubstr(words)));
  EXPECT_THAT(job.refusal("n,x\n1,\n"),
              AllOf(HasSubstr("data.csv:2: error: column 'x' is empty"), HasSubstr("missing = 0")));
}

TEST(Numbers, ThreeDecimalsFollowTheRestOfTheFile) {
  const DataJob job("x = { columns = 'x' }");
  EXPECT_THAT(job.read("n;x\n1;1,125\n2;0,5\n").values, ElementsAre(1.125, 0.5));
  EXPECT_THAT(job.read("n;x\n1;1.125\n2;0.5\n").values, ElementsAre(1.125, 0.5));
  EXPECT_THAT(job.refusal("n;x\n1;1,125\n2;7\n"), HasSubstr("thousands separator"));
  EXPECT_THAT(job.refusal("n;x\n1;1.125\n2;0,5\n"), HasSubstr("thousands separator"));
}

TEST(Numbers, MissingThenClipThenTransform) {
  const DataJob job("x = { columns = 'x', missing = -5, clip = [1, 7], transform = 'log1p' }");
  EXPECT_THAT(job.read("n,x\n1,\n2,3\n3,1e300\n").values,
              ElementsAre(DoubleNear(std::log(2), 1e-6), DoubleNear(std::log(4), 1e-6),
                          DoubleNear(std::log(8), 1e-6)));
  EXPECT_THAT(DataJob("x = { columns = 'x', transform = 'log1p' }").refusal("x\n-1\n"),
              HasSubstr("holds '-1', which has no finite value after log1p"));
}

TEST(Numbers, Log1pIsTheSameForCountsAndFractions) {
  const DataJob job("x = { columns = 'a', transform = 'log1p' }");
  Values expected;
  for (const double value : {0.0, 1.0, 2.5, 4095.0, 4096.0, -0.5})
    expected.push_back(static_cast<float>(std::log(1 + value)));
  EXPECT_EQ(job.read("a\n0\n1\n2.5\n4095\n4096\n-0.5\n").values, expected);
}

TEST(Positive, GivesOneForTheListedTexts) {
  const DataJob job("id = { columns = 'y', positive = ['yes', 5] }\n"
                    "y = { columns = 'y', positive = 'no' }");
  const Epoch epoch = job.read("y\nyes\n no \n5.0\nYes\n");
  EXPECT_THAT(epoch.ids, ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(epoch.values, ElementsAre(0, 1, 0, 0));
}

TEST(Standardize, UsesThePopulationsDeviationInDoublePrecision) {
  const DataJob job("x = { columns = ['time', 'same'], transform = 'standardize' }");
  const runtime::Dataset dataset = job.openText("time,same\n1700000001,0.1\n1700000005,0.1\n");
  EXPECT_THAT(runtime::fitStatistics(dataset).at("x"),
              ElementsAre(runtime::ColumnStatistics{"time", 1700000003, 2},
                          runtime::ColumnStatistics{"same", 0.1, 1}));
  EXPECT_THAT(readEpoch(dataset).values, ElementsAre(-1, 0, 1, 0));
}

TEST(Standardize, IsFittedAfterMissingAndClip) {
  const DataJob job("x = { columns = 'x', missing = 2, clip = [0, 4], transform = 'standardize' }");
  EXPECT_THAT(runtime::fitStatistics(job.openText("n,x\n1,\n2,100\n")).at("x"),
              ElementsAre(runtime::ColumnStatistics{"x", 3, 1}));
  EXPECT_THAT(job.refusal("n,x\n1,1\n2,abc\n"), HasSubstr("data.csv:3: error: column 'x'"));
  EXPECT_THAT(job.refusal("n,x\n1,1\n2\n"), HasSubstr("data.csv:3: error: this row has 1 field"));
}

TEST(Standardize, IsFittedOnASampleFromAllOfTheData) {
  const DataJob job("x = { columns = 'n', transform = 'standardize' }");
  const runtime::ColumnStatistics fitted =
      fitStatistics(job.openText(numberedRows(0, 400'000))).at("x").front();
  EXPECT_NEAR(fitted.mean, 200'000, 1);
  EXPECT_NEAR(fitted.deviation, 400'000 / std::sqrt(12), 1);
}

TEST(Standardize, AReaderUsesOnlyTheStatisticsThatItIsGiven) {
  const DataJob job("x = { columns = 'n', transform = 'standardize' }");
  const runtime::Dataset dataset = job.openText("n\n14\n");
  const auto fittedOn = [](const char *column) {
    return runtime::Statistics{{"x", {{.column = column, .mean = 10, .deviation = 2}}}};
  };
  runtime::BatchReader reader(dataset, fittedOn("n"), {});
  EXPECT_EQ(*static_cast<const float *>(reader.next()->inputs[0]), 2);
  EXPECT_THAT(errorOf([&] { runtime::BatchReader(dataset, fittedOn("m"), {}); }),
              HasSubstr("training did not fit its columns"));
}

} // namespace
} // namespace shardc::test
