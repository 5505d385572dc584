#include "tests/cli/command.h"
#include "tests/harness/reference.h"

#include <fmt/core.h>

namespace shardc::test {
namespace {

/// Gives the job that `init` prints, once it has trained for two steps from another folder.
std::string jobThatRuns(const std::string &model, const std::string &data) {
  const Finished printed = shardc({"init", model, "--data", data});
  EXPECT_EQ(printed.status, 0) << printed.err;
  EXPECT_THAT(printed.err, Not(HasSubstr("needs a change")));
  const TempDir dir;
  const std::string job = dir.write("job.toml", printed.out);
  EXPECT_EQ(numberAt(parseJson(outputOf({"run", job, "--steps", "2", "--json"})), "steps"), 2)
      << printed.out;
  return printed.out;
}

std::string jobForRows(const std::string &model, std::string_view rows) {
  const TempDir dir;
  return jobThatRuns(sourcePath("tests/data/public/" + model), dir.write("rows [1].txt", rows));
}

TEST(Init, MatchesColumnsByNameAndReadsTheirValues) {
  EXPECT_THAT(
      jobThatRuns(sourcePath("samples/shop/model.onnx"), sourcePath("samples/shop/day_1.csv")),
      AllOf(HasSubstr(R"(user = { columns = ["user"], hash = true })"),
            HasSubstr(R"(item = { columns = ["item"], hash = true, namespace = "item" })"),
            HasSubstr(R"(["seen"], hash = true, namespace = "item", split = "|", max_length = )"),
            HasSubstr(R"(["price"], missing = 0, transform = "standardize" })"),
            HasSubstr(R"(label = { columns = ["bought"], positive = ["yes"] })")));
}

TEST(Init, ALabelOfManyNumbersIsARegression) {
  EXPECT_THAT(jobForRows("ratings.ir", "timestamp;movieId;userId;rating\r\n"
                                       "99;31;1;2,5\r\n98;7;1;4\r\n97;7;2;5\r\n"),
              AllOf(HasSubstr("kind = \"mse\""), HasSubstr(R"(user = { columns = ["userId"])"),
                    HasSubstr(R"(label = { columns = ["rating"] })"),
                    HasSubstr(R"(# Not used: ["timestamp"])")));
}

TEST(Init, NamesTheColumnsOfAFileWithNoHeader) {
  EXPECT_THAT(jobForRows("ratings.ir", "ann, up, 1.5, no\nbo, heat, 2, yes\nbo, up, 3, no\n"),
              AllOf(HasSubstr(R"(columns = ["column_1", "column_2", "column_3", "column_4"])"),
                    HasSubstr(R"(label = { columns = ["column_4"], positive = ["yes"] })")));
}

TEST(Init, OddNamesStayText) {
  EXPECT_THAT(jobForRows("ratings.ir", "\"a\"\"]\",b\\,label,\"c\n[x]\"\nu,v,0,0.5\nw,x,1,0.5\n"),
              AllOf(HasSubstr(R"(["a\"]"])"), HasSubstr(R"(["b\\"])"),
                    HasSubstr(R"(# Not used: ["c\u000A[x]"])")));
}

TEST(Init, TellsLibsvmAndItsFirstIndex) {
  EXPECT_THAT(jobForRows("a9a.ir", "+1 0:1 122:1 \n-1 5:0.5 \n"),
              AllOf(HasSubstr("format = \"libsvm\""), HasSubstr("first_index = 0"),
                    HasSubstr(R"(features = { columns = ["features"] })")));
  EXPECT_THAT(jobForRows("genres.ir", "1 3:1 8:1\n0 5:1\n"),
              HasSubstr(R"(genres = { columns = ["indices"] })"));
}

TEST(Init, TellsCriteo) {
  const auto row = [](int label) {
    return fmt::format("{}\t-1\t\t70{}68fd1e64{}\n", label, std::string(11, '\t'),
                       std::string(25, '\t'));
  };
  EXPECT_THAT(jobForRows("clicks.ir", row(0) + row(1)),
              AllOf(HasSubstr("format = \"criteo\""),
                    HasSubstr(R"(["C1", "C2", "C3", "C4", "C5", "C6"], hash = true)"),
                    HasSubstr(R"(["I1", "I2", "I3"], missing = 0, clip = [0, 1e9])")));
}

TEST(Init, KeepsAPaddleProgramsOwnLossAndOptimizer) {
  for (const auto &[sample, setting] : {std::pair("ctr_dnn", "format = \"multislot\""),
                                        std::pair("wide_deep", "slot_order = \"slot:value\""),
                                        std::pair("word2vec", "slot_order = \"value:slot\"")}) {
    const std::string folder = sourcePath("samples/") + sample;
    EXPECT_THAT(jobThatRuns(folder + "/main.pdmodel", folder + "/train.txt"),
                AllOf(HasSubstr(setting), HasSubstr("startup.pdmodel"), Not(HasSubstr("\n[loss]")),
                      Not(HasSubstr("\n[optimizer]"))));
  }
}

TEST(Init, FitsListsAndSeveralOutputsOfPyTorchModels) {
  const TempDir dir;
  const std::string rows = dir.write("rows.csv", "a,b,c,seen,scores,w,x,y,weight,buy,click\n"
                                                 "p,q,r,1|2|3,0.5|1|2,.1,.2,.3,.4,0,1\n"
                                                 "s,t,u,4,0.5,.1,.2,.3,.4,1,0\n");
  const auto jobFor = [&](const std::string &model) {
    return jobThatRuns(sourcePath("tests/data/zoo/" + model + "/script.onnx"), rows);
  };
  EXPECT_THAT(jobFor("bag_weighted"),
              AllOf(HasSubstr(R"(ids = { columns = ["seen"], split = "|" })"),
                    HasSubstr(R"(weights = { columns = ["scores"], split = "|" })")));
  // This export has its length of 7 in its graph.
  EXPECT_THAT(jobFor("attention"), HasSubstr(R"(["seen"], split = "|", max_length = 7)"));
  EXPECT_THAT(jobFor("mmoe"),
              AllOf(HasSubstr("[[loss]]"), HasSubstr(R"(label_buy = { columns = ["buy"] })")));
}

TEST(Init, HashesAHistoryAndItsCandidateAlikeOrNeither) {
  const TempDir dir;
  const auto jobFor = [&](const std::string &rows) {
    return jobThatRuns(sourcePath("tests/data/zoo/din/script.onnx"),
                       dir.write("rows.csv", "item,seen,click\n3,1|2,0\n" + rows));
  };
  EXPECT_THAT(jobFor("4,3|4,1\n"), Not(HasSubstr("hash = true")));
  EXPECT_THAT(jobFor("4,3|4000,1\n"),
              AllOf(HasSubstr(R"(["item"], hash = true, namespace = "item")"),
                    HasSubstr(R"(["seen"], hash = true, namespace = "item")")));
}

TEST(Init, PrefersAListForAHistoryOfAFixedLength) {
  const TempDir dir;
  const std::string rows =
      dir.write("rows.csv", "user,item,price,a,b,c,d,e,f,g,h,i,j,past,label\n"
                            "u,p,0.5,a,b,c,d,e,f,g,h,i,j,p|q,0\nv,q,1.5,j,i,h,g,f,e,d,c,b,a,p,1\n");
  EXPECT_THAT(jobThatRuns(sourcePath("samples/shop/model.onnx"), rows),
              HasSubstr(R"(seen = { columns = ["past"])"));
}

TEST(Init, WithoutDataTheJobRunsOnColumnsNamedAfterTheInputs) {
  const TempDir dir;
  dir.write("train.csv", "genres,label\na|b,1\nc,0\n");
  const std::string job = outputOf({"init", sourcePath("tests/data/public/genres.ir")});
  EXPECT_EQ(numberAt(parseJson(outputOf({"run", dir.write("job.toml", job), "--json"})), "steps"),
            3);
}

TEST(Init, SaysWhyItPassesOverALabel) {
  const TempDir dir;
  const std::string rows =
      dir.write("a.csv", "user,movie,rating,n\n1,1,2,5\n1,2,3,6\n2,1,#REF!,7\n");
  EXPECT_THAT(shardc({"init", sourcePath("tests/data/public/ratings.ir"), "--data", rows}).err,
              HasSubstr("column 'rating' is named like a label"));
}

TEST(Init, RefusesDataThatCannotFillTheModel) {
  const TempDir dir;
  const Words init{"init", sourcePath("tests/data/public/clicks.ir"), "--data"};
  EXPECT_THAT(refusalOf(init + Words{dir.write("few.csv", "a,b,label\nx,y,1\n")}),
              AllOf(HasSubstr("few.csv: error: 'ids' takes 6 ids"), HasSubstr("'a' and 'b'")));
  EXPECT_THAT(refusalOf(init + Words{dir.write("empty.csv", "a,b\n")}), HasSubstr("no rows"));
  EXPECT_THAT(refusalOf(init + Words{dir.path("absent.csv")}), HasSubstr("no file matches"));
}

} // namespace
} // namespace shardc::test
