#include "tests/runtime/data/reading.h"

namespace shardc::test {
namespace {

constexpr const char *kInputs = "id = { columns = 'user' }\nx = { columns = ['price', 'size'] }";
constexpr const char *kColumns = "columns = ['user', 'price', 'size']";

void expectCleanResult(const DataJob &job, std::initializer_list<std::string_view> texts) {
  for (const std::string_view text : texts) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW({
      const Epoch epoch = job.read(text);
      EXPECT_THAT(epoch.ids, ElementsAre(7, 260));
      EXPECT_THAT(epoch.values, ElementsAre(1.5, 2, -0.25, 4));
    });
  }
}

TEST(Csv, LineEndsAndBlankLines) {
  expectCleanResult(DataJob(kInputs),
                    {
                        "user,price,size\n7,1.5,2\n260,-0.25,4\n",
                        "user,price,size\n7,1.5,2\n260,-0.25,4",
                        "\xEF\xBB\xBFuser,price,size\r\n7,1.5,2\r\n260,-0.25,4\r\n",
                        "user,price,size\r7,1.5,2\r260,-0.25,4\r",
                        "user,price,size\r\r\n7,1.5,2\r\r\n260,-0.25,4\r\r\n",
                        "\n \nuser,price,size\n\n7,1.5,2\n,,\n\"\",\"\",\"\"\n260,-0.25,4\n\t\n",
                    });
}

TEST(Csv, SeparatorsAndDecimalCommas) {
  expectCleanResult(DataJob(kInputs),
                    {
                        "user;price;size\n7;1.5;2\n260;-0.25;4\n",
                        "user\tnote\tprice\tsize\n7\t\t1.5\t2\n260\ta,b\t-0.25\t4\n",
                        "user|price|size\n7|1.5|2\n260|-0.25|4\n",
                        "user;price;size\n7,0;1,500;2\n260,0;-0,25;4,0\n",
                        "user,price,size\n7,\"1,5\",2\n260,\"-0,25\",4\n",
                        "user;price;size;a,b,c,d,e,f\n7;1.5;2;\n260;-0.25;4;\n",
                        "user,price,size,\n7,1.5,2\n260,-0.25,4\n",
                        "user,price,size\n7,1.5,2,\n260,-0.25,4,\n",
                    });
}

TEST(Csv, SpacesAndQuotes) {
  expectCleanResult(
      DataJob(kInputs),
      {
          " user , price,size \n 7 ,\t1.5, 2\n260.0, -0.25 ,+4e0 \n",
          "\"user\",\"price\",\"size\"\n\"7\", \"1.5\" ,\" 2 \"\n\"260\",\"-0.25\",\"4\"",
          "user,note,price,size\n7,\"a,\"\"b\"\"\n\n,c\",1.5,2\n260,\"\",-0.25,4\n",
          "user,note,price,size\n7,a; \"b,1.5,2\n260,c,-0.25,4\n",
          "user,note,price,size\n7,5\" nail,1.5,2\n260,6\" nail,-0.25,4\n",
      });
}

TEST(Csv, Headers) {
  expectCleanResult(DataJob(kInputs),
                    {
                        "USER,Price,Size\n7,1.5,2\n260,-0.25,4\n",
                        "size,user,price\n2,7,1.5\n4,260,-0.25\n",
                        ",user,price,size\n0,7,1.5,2\n1,260,-0.25,4\n",
                        "User,user,price,size,a,a\n0,7,1.5,2,,\n0,260,-0.25,4,,\n",
                        "Sales\nMarch\n\nuser,price,size\n7,1.5,2\n260,-0.25,4\n",
                        "Sales,,\n,,\nuser,price,size\n7,1.5,2\n260,-0.25,4\n",
                        "Sales, March\nuser;price;size\n7;1.5;2\n260;-0.25;4\n",
                        "sep=;\nuser;price;size\n7;1.5;2\n260;-0.25;4\n",
                        "user,price,size\n7,1.5,2\nuser,price,size\n260,-0.25,4\n",
                    });
}

TEST(Csv, FilesNamedByTheJobsColumns) {
  expectCleanResult(DataJob(kInputs, kColumns), {
                                                    "7,1.5,2\n260,-0.25,4\n",
                                                    "|a title\n7, 1.5, 2\n260, -0.25, 4\n",
                                                    "7;1,5;2\n260;-0,25;4\n",
                                                    "sep=,\n7,1.5,2\n260,-0.25,4\n",
                                                    "7,1.5,2,\n260,-0.25,4,\n",
                                                    "user,price,size\n7,1.5,2\n260,-0.25,4\n",
                                                    "Size,Price,User\n2,1.5,7\n4,-0.25,260\n",
                                                });
}

TEST(Csv, AFileLacksUnusedColumnsOnlyIfItHasAHeader) {
  const DataJob job(kInputs, "columns = ['user', 'price', 'size', 'label']");
  expectCleanResult(job, {"user,price,size\n7,1.5,2\n260,-0.25,4\n"});
  EXPECT_THAT(job.refusal("7,1.5,2\n"),
              AllOf(HasSubstr("data.csv:1: error: this row has 3 fields, but data.columns names 4"),
                    HasSubstr("needs a header")));
}

TEST(Csv, OneColumnHasNoTitle) {
  EXPECT_THAT(DataJob("x = { columns = 'a' }").read("a\n1\n2\n").values, ElementsAre(1, 2));
  EXPECT_THAT(DataJob("x = { columns = 'a' }").read("a\n0,5\n").values, ElementsAre(0.5));
  EXPECT_THAT(DataJob("x = { columns = 'a' }", "columns = 'a'").read("1\n2\n").values,
              ElementsAre(1, 2));
  EXPECT_THAT(DataJob("x = { columns = 'a', missing = 9 }").read("a\n\"\"\n2\n").values,
              ElementsAre(9, 2));
}

TEST(Csv, ATitleGetsOneNote) {
  const DataJob job(kInputs);
  ::testing::internal::CaptureStderr();
  const runtime::Dataset dataset = job.openText("Sales\nMarch\nuser,price,size\n7,1.5,2\n");
  readEpoch(dataset);
  readEpoch(dataset);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            job.dir().path("data.csv") + ":1: note: skipping a title of 2 lines: 'Sales'\n");
}

TEST(Csv, QuotedRowsSurviveBufferBoundaries) {
  constexpr int kRows = 40'000;
  std::string text = "n,note\r\n";
  Ids expected;
  for (int n = 0; n < kRows; ++n) {
    text += fmt::format("{},\"{}\"\"\r\n,\"\"\"\r\n", n, std::string(n % 23, 'x'));
    expected.push_back(n);
  }
  const DataJob job("id = { columns = 'n' }");
  EXPECT_EQ(job.read(text).ids, expected);
  EXPECT_THAT(job.refusal(text + "bad,x"), HasSubstr("data.csv:80002: "));
}

TEST(CsvErrors, Headers) {
  const DataJob job(kInputs);
  EXPECT_THAT(job.refusal("user,prize,size\n7,1,2\n"),
              AllOf(HasSubstr("data.csv:1: error: the header has no column 'price'"),
                    HasSubstr("job.toml:5: note: input 'x'"), HasSubstr("did you mean 'prize'?")));
  EXPECT_THAT(job.refusal("7,1,2\n"), HasSubstr("add a header"));
  EXPECT_THAT(job.refusal("user name#price#size\n7#1#2\n"), HasSubstr("separate the fields"));
  EXPECT_THAT(job.refusal("user,price,size,price\n7,1,2,3\n"),
              HasSubstr("'price' twice, as fields 2 and 4"));
  EXPECT_THAT(job.refusal("Sales, March\nuser,price,size\n7,1,2\n"),
              AllOf(HasSubstr("data.csv:1: error"), HasSubstr("data.csv:2: note: the header")));
  EXPECT_THAT(DataJob(kInputs, kColumns).refusal("a,b,c\n7,1,2\n"),
              HasSubstr("the first line is a row"));
  EXPECT_THAT(DataJob(kInputs, "columns = ['user', 'cost', 'size']").refusal("7,1,2\n"),
              HasSubstr("'price', which is not in data.columns"));
}

TEST(CsvErrors, Rows) {
  const DataJob job(kInputs);
  const std::string top = "user,price,size\n7,1,2\n\n";
  for (const auto &[row, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"8,1", "this row has 2 fields, but the header has 3"},
           {"8", "this row has 1 field,"},
           {"8,1,5,2", "this row has 4 fields"},
           {"8,1,2,", "this row has 4 fields"},
           {"8,a,b,2", "this row has 4 fields"},
           {"8,\"1\"5,2", "text follows a closing quote"},
           {"8,\"1,2\n9,1,2\n", "does not close before the file ends"},
           {"8,\"1,2" + std::string(2 << 20, '\n'), "does not close within 1.0 MiB"},
           {std::string(2 << 20, '8'), "longer than the limit of 1.0 MiB"},
           {std::string("8,1,\0", 5), "NUL byte"},
       })
    EXPECT_THAT(job.refusal(top + row), AllOf(HasSubstr("data.csv:4: "), HasSubstr(words)));
}

TEST(CsvErrors, Utf16) {
  EXPECT_THAT(DataJob(kInputs).refusal(std::string("\xFF\xFEu\0s\0e\0r\0", 10)),
              AllOf(HasSubstr("UTF-16"), HasSubstr("save it as CSV in UTF-8")));
}

} // namespace
} // namespace shardc::test
