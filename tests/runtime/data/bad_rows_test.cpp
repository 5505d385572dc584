// Rows that parse but are no examples, and names in the job that the rows never use.
#include "runtime/data/row_checks.h"
#include "tests/runtime/data/lists.h"
#include "tests/runtime/data/reading.h"

namespace shardc::test {
namespace {

std::string repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0)
    all += text;
  return all;
}

TEST(Totals, BelowTheTableAreABadRow) {
  const DataJob job("x = { columns = 'x' }"),
      skipping("x = { columns = 'x' }", "on_bad_row = 'skip'");
  for (const std::string &text :
       {std::string("a,x\nu,1\nv,2\nTotal,3\n\n"), std::string("a;x\nu;1\nv;2\n\"Grand Total\";3"),
        std::string("a,b,x\r\nu,,1\r\nv,,2\r\n,SUM: ,3\r\n,,\r\n"),
        gzipped(job.dir(), "a\tx\nu\t1\nv\t2\nTotals\t3\n")}) {
    EXPECT_THAT(job.refusal(text),
                HasSubstr("data.csv:4: error: this last row is a spreadsheet's"));
    EXPECT_THAT(skipping.read(text).values, ElementsAre(1, 2));
  }
  EXPECT_THAT(errorOf([&] { job.openText("a,x\nu,1\nTotal,1\n"); }), HasSubstr("totals"));
}

TEST(Totals, AreOrdinaryTextElsewhere) {
  const DataJob job("x = { columns = 'x' }");
  EXPECT_THAT(job.read("a,x\ntotal,1\nsummer,2\n").values, ElementsAre(1, 2));
  EXPECT_THAT(job.read("x,a\n1,\"the\nTotal,b\"\n").values, ElementsAre(1));
}

TEST(BadFraction, IsAnErrorOnceBothLimitsArePassed) {
  const auto rows = [](int bad, int good) {
    return "x\n" + repeated("?\n", bad) + repeated("1\n", good);
  };
  const DataJob job("x = { columns = 'x' }", "on_bad_row = 'skip'");
  EXPECT_EQ(job.read(rows(100, 1)).values.size(), 1);
  // The bad rows come first, and are a tenth of all.
  EXPECT_EQ(job.read(rows(200, 1800)).values.size(), 1800);
  EXPECT_THAT(job.refusal(rows(101, 1)), HasSubstr("data.csv:2: error: 101 of the first 101 rows"));
  EXPECT_THAT(job.refusal(rows(201, 1700)), HasSubstr("over max_bad_fraction = 0.1"));
  EXPECT_THAT(job.refusal("x\n" + repeated("1\n", 900) + repeated("?\n", 101)),
              HasSubstr("101 of 1001 rows are bad"));
  const DataJob patient("x = { columns = 'x' }", "on_bad_row = 'skip'\nmax_bad_fraction = 0.995");
  EXPECT_EQ(patient.read(rows(990, 10)).values.size(), 10);
  EXPECT_THAT(errorOf([] { DataJob("", "max_bad_fraction = 10"); }), HasSubstr("from 0 to 1"));
}

TEST(Positive, MustMatchSomeTrainingRow) {
  const DataJob job("y = { columns = 'y', positive = ['true', 'yes'] }");
  const auto check = [&](const std::string &text) { checkTrainingRows(job.openText(text)); };
  EXPECT_THAT(errorOf([&] { check("y\nTrue\nFalse\nTrue\n"); }),
              AllOf(HasSubstr("no training row has 'true' or 'yes' in column 'y'"),
                    HasSubstr("'True', 'False'")));
  EXPECT_NO_THROW(check("y\n" + repeated("no\n", 200'000) + "yes\n"));
  EXPECT_NO_THROW(checkTrainingRows(DataJob("y = { columns = 'y' }").openText("y\n0\n0\n")));
}

TEST(Positive, EachTaskMustSpellItAlike) {
  const DataJob job("y = { columns = ['a', 'b'], positive = 'yes' }");
  EXPECT_NO_THROW(checkTrainingRows(job.openText("a,b\nyes,no\nno,no\n")));
  EXPECT_THAT(errorOf([&] { checkTrainingRows(job.openText("a,b\nyes,Y\nno,N\n")); }),
              HasSubstr("in column 'b'"));
}

TEST(Positive, RowsToScoreMayLackItButNotMisspellIt) {
  const DataJob job("y = { columns = 'y', positive = '>50K' }");
  EXPECT_NO_THROW(checkScoredRows(job.openText("y\n<=50K\n")));
  EXPECT_THAT(errorOf([&] { checkScoredRows(job.openText("y\n<=50K.\n>50K.\n")); }),
              HasSubstr("'<=50K.', '>50K.'"));
}

TEST(AbsentSlots, AreRefusedForTrainingUnlessTheJobExpectsThem) {
  const TempDir dir;
  ListJob job{.keys = "format = 'slots'",
              .inputs = "id = { columns = ['user', 'city'] }",
              .feeds = {ids("id", 2)}};
  const std::string never = dir.write("never", "user:1 City:2\n"),
                    late = dir.write("late", repeated("user:1\n", 5000) + "city:2\n");
  EXPECT_THAT(errorOf([&] { checkTrainingRows(job.open(never)); }),
              HasSubstr("slot 'city', which no training row has"));
  testing::internal::CaptureStderr();
  checkTrainingRows(job.open(late));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  checkScoredRows(job.open(never));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lack 1 slot that the job reads"));
  job.inputs = "id = { columns = ['user', 'city'], missing = 0 }";
  EXPECT_NO_THROW(checkTrainingRows(job.open(never)));
  job.inputs = "id = { columns = ['user', '40'] }";
  EXPECT_NO_THROW(checkTrainingRows(job.open(never)));
}

TEST(Titles, WithNoHeaderADamagedRowIsNone) {
  const DataJob job("x = { columns = 'b' }", "columns = ['a', 'b']\nseparator = ','");
  EXPECT_THAT(job.refusal("17\n1,2\n"), HasSubstr("data.csv:1: error: this row has 1 field"));
  EXPECT_THAT(job.refusal("Sales\nu;3\n1,2\n"), HasSubstr("data.csv:2: error"));
}

TEST(OtherFormats, LibsvmChecksWhatNoInputReads) {
  const ListJob job{.keys = "format = 'libsvm'",
                    .inputs = "id = { columns = 'indices' }",
                    .feeds = {ragged(ids("id"))}};
  EXPECT_THAT(job.read("1 qid:2 3:1e-3 4:nan\n1,4 5:1\n0\n"), ElementsAre("[3 4]", "[5]", "[]"));
  for (const char *line : {"1 0:12:1 1:7:1", "1 3:abc", "1 3:", "1 qid:x 3:1", "1,2,3", "a;b", "a"})
    EXPECT_THAT(job.refusal(fmt::format("1 3:1\n{}\n", line)), HasSubstr("data.txt:2: ")) << line;
}

TEST(OtherFormats, SlotsCheckWhatNoInputReads) {
  ListJob job{.keys = "format = 'multislot'\ncolumns = ['id', 'other']",
              .inputs = "id = {}",
              .feeds = {ragged(ids("id"))}};
  EXPECT_THAT(job.read("1 5 2 0.5 18446744073709551615\n"), ElementsAre("[5]"));
  for (const char *line : {"1 5 1 3:1", "1 5 1 2,3"})
    EXPECT_THAT(job.refusal(line), HasSubstr("slot 'other' holds")) << line;
  job.keys = "format = 'slots'";
  for (const char *line : {"id:5 :7", "{\"id\":5}", "1,2,12:30"})
    EXPECT_THAT(job.refusal(fmt::format("id:1\n{}\n", line)), HasSubstr("data.txt:2: ")) << line;
}

TEST(OtherFormats, CriteoChecksTheCountsThatNoInputReads) {
  const ListJob job{.keys = "format = 'criteo'", .inputs = "I1 = {}", .feeds = {floats("I1")}};
  const std::string rest = std::string(36, '\t') + "\n";
  EXPECT_THAT(job.read("1\t2\t-1\t" + rest), ElementsAre("[2]"));
  EXPECT_THAT(job.refusal("1\t2\t3\tOslo" + rest), HasSubstr("field 4 holds 'Oslo'"));
}

} // namespace
} // namespace shardc::test
