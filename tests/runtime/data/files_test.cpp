#include "ir/job/job_file.h"
#include "tests/runtime/data/reading.h"

#include <sys/stat.h>

#include <numeric>

namespace shardc::test {
namespace {

constexpr const char *kIdFromN = "id = { columns = 'n' }";

TEST(Files, GlobsExpandInNaturalOrder) {
  const DataJob job(kIdFromN);
  for (const int day : {10, 2, 1, 100})
    job.dir().write(fmt::format("day_{}.csv", day), numberedRows(day, day + 1));
  const std::string first = job.dir().write("z.csv", "n\n0\n");
  EXPECT_THAT(readEpoch(job.open({first, job.dir().path("day_*.csv")})).ids,
              ElementsAre(0, 1, 2, 10, 100));
}

TEST(Files, TheJobsFolderIsNoPattern) {
  const DataJob job(kIdFromN);
  job.dir().write("run 1/a.csv", "n\n9\n");
  job.dir().write("run [1]/a.csv", "n\n1\n");
  job.dir().write("run [1]/b[2].txt", "n\n2\n");
  const ir::Job parsed =
      ir::readJob(job.dir().write("run [1]/job.toml", "data.train = ['*.csv', 'b[2].txt']"));
  EXPECT_THAT(readEpoch(job.open(parsed.data.train)).ids, ElementsAre(1, 2));
  EXPECT_THAT(readEpoch(job.open({job.dir().path("run [1]/a.csv")})).ids, ElementsAre(1));
}

TEST(Files, EachHasItsOwnLayout) {
  const DataJob job("id = { columns = ['a', 'b'] }");
  job.dir().write("1.csv", "a,b\n1,2\n");
  job.dir().write("2.csv", "");
  job.dir().write("3.csv", "a,b\n");
  job.dir().write("4.csv", gzipped(job.dir(), "b;c;a\r\n4;x;3\r\n"));
  EXPECT_THAT(readEpoch(job.open({job.dir().path("*.csv")})).ids, ElementsAre(1, 2, 3, 4));
}

TEST(Files, SomeFileMustHaveARow) {
  const DataJob job(kIdFromN);
  job.dir().write("a.csv", "n\n\n");
  job.dir().write("b.csv", "");
  EXPECT_THAT(errorOf([&] { job.open({job.dir().path("*.csv")}); }),
              AllOf(HasSubstr("no rows"), HasSubstr("a.csv"), HasSubstr("b.csv")));
}

TEST(Files, OnlyRegularFilesAreRead) {
  const DataJob job(kIdFromN);
  const auto refusal = [&](const std::string &path) { return errorOf([&] { job.open({path}); }); };
  EXPECT_THAT(refusal(job.dir().path("day_*.csv")), HasSubstr("day_*.csv: error: no file matches"));
  EXPECT_THAT(refusal(job.dir().path()), HasSubstr("there are no data files here"));
  ASSERT_EQ(::mkfifo(job.dir().path("pipe").c_str(), 0600), 0);
  EXPECT_THAT(refusal(job.dir().path("pipe")), HasSubstr("this is a pipe"));
}

TEST(Files, AFolderStandsForItsDataFiles) {
  const DataJob job(kIdFromN);
  for (const char *other : {"_SUCCESS", ".part-1.crc", "_temporary/0/part-1", "a/_metadata"})
    job.dir().write(other, "no rows of this job");
  job.dir().write("a/part-10", "n\n3\n");
  job.dir().write("a/part-2", "n\n2\n");
  job.dir().write("_day=1/part-0", "n\n1\n");
  EXPECT_THAT(readEpoch(job.open({job.dir().path()})).ids, ElementsAre(1, 2, 3));
  EXPECT_THAT(readEpoch(job.open({job.dir().path("*")})).ids, ElementsAre(1, 2, 3));
  job.dir().write("_delta_log/0.json", "{}");
  job.dir().write("_day=1/a.parquet", "");
  for (const char *part : {"", "_day=*", "*/*.parquet"})
    EXPECT_THAT(errorOf([&] { job.open({job.dir().path(part)}); }),
                HasSubstr("include deleted rows"));
}

TEST(Files, AKeyValueFolderGivesAColumnThatTheFileLacks) {
  for (const auto &[keys, own, lacking] :
       {std::tuple("", "day,n\n5,1\n", "n\n2\n"),
        std::tuple("format = 'jsonl'", R"({"day":5,"n":1})", R"({"n":2})")}) {
    const DataJob job("id = { columns = ['day', 'n'], missing = 9 }", keys);
    job.dir().write("day=1/part", own);
    job.dir().write("day=2/hour=3/part", lacking);
    job.dir().write("day=%34/part", lacking);
    job.dir().write("day=__HIVE_DEFAULT_PARTITION__/part", lacking);
    EXPECT_THAT(readEpoch(job.open({job.dir().path()})).ids, ElementsAre(4, 2, 5, 1, 2, 2, 9, 2));
  }
}

TEST(Files, GzipIsWholeOrRefused) {
  const DataJob job(kIdFromN);
  Ids expected(100'000);
  std::iota(expected.begin(), expected.end(), 0);
  std::string bytes = gzipped(job.dir(), numberedRows(0, 100'000));
  EXPECT_EQ(job.read(bytes).ids, expected);
  for (const size_t size : {size_t{20}, bytes.size() / 2, bytes.size() - 1})
    EXPECT_THAT(job.refusal(bytes.substr(0, size)), HasSubstr("gzip file is cut short"));
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(job.refusal(bytes), HasSubstr("gzip file is damaged"));
}

TEST(Files, TheCensusDataReadsAsPublished) {
  const std::string folder = externalPath("public/data/adult");
  if (folder.empty())
    GTEST_SKIP() << "SHARDC_TEST_DATA does not hold public/data/adult";
  const DataJob job("y = { columns = 'income', positive = ['>50K', '>50K.'] }",
                    "columns = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l', 'm', "
                    "'n', 'income']");
  const Values train = readEpoch(job.open({folder + "/adult.data"})).values;
  const Values test = readEpoch(job.open({folder + "/adult.test"})).values;
  EXPECT_EQ(train.size(), 32'561);
  EXPECT_EQ(test.size(), 16'281);
  // As counted by grep -c '>50K'.
  EXPECT_EQ(std::ranges::count(train, 1), 7841);
  EXPECT_EQ(std::ranges::count(test, 1), 3846);
}

} // namespace
} // namespace shardc::test
