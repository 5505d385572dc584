#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <fmt/core.h>

#include <fstream>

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

/// Gives the job that `init` prints, once `run` has refused it for its gaps.
std::string jobWithGaps(const std::string &model, const std::string &data) {
  const Finished printed = shardc({"init", model, "--data", data});
  EXPECT_EQ(printed.status, 0) << printed.err;
  EXPECT_THAT(printed.err, HasSubstr("this job is not finished")) << printed.out;
  const TempDir dir;
  EXPECT_THAT(refusalOf({"run", dir.write("job.toml", printed.out)}),
              AllOf(HasSubstr("job.toml:"), HasSubstr("this job is not finished")));
  return printed.out;
}

std::string gapsForRows(const std::string &model, std::string_view rows) {
  const TempDir dir;
  return jobWithGaps(sourcePath("tests/fixtures/" + model), dir.write("rows.csv", rows));
}

std::string initCase(const std::string &file) { return sourcePath("tests/fixtures/cases/" + file); }

std::string jobForCase(const std::string &name, const std::string &data = "train.csv") {
  return jobThatRuns(initCase(name + "/model.onnx"), initCase(name + "/" + data));
}

std::string jobForCaseWith(const std::string &model, std::string_view rows) {
  const TempDir dir;
  return jobThatRuns(initCase(model), dir.write("rows.csv", rows));
}

std::string jobForRows(const std::string &model, std::string_view rows) {
  const TempDir dir;
  return jobThatRuns(sourcePath("tests/fixtures/public/" + model), dir.write("rows [1].txt", rows));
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
  EXPECT_THAT(jobForRows("ratings.ir", "ann, up, no\nbo, heat, yes\ncy, jaws, no\n"),
              AllOf(HasSubstr(R"(columns = ["column_1", "column_2", "column_3"])"),
                    HasSubstr(R"(label = { columns = ["column_3"], positive = ["yes"] })")));
}

TEST(Init, ATableOfOneRowIsHashed) {
  EXPECT_THAT(jobForRows("ratings.ir", "user,movie,rating\n1,1,2\n1,2,3\n2,1,5\n"),
              AllOf(HasSubstr("[tables.\"users\"]\nkind = \"hashed\""),
                    HasSubstr("[tables.\"movie_bias\"]\nkind = \"hashed\"")));
}

TEST(Init, OddNamesStayText) {
  EXPECT_THAT(
      jobForRows("ratings.ir", "\"user\"\"]\",movie\\,label,\"c\n[x]\"\nu,v,0,0.5\nw,x,1,0.5\n"),
      AllOf(HasSubstr(R"(["user\"]"])"), HasSubstr(R"(["movie\\"])"),
            HasSubstr(R"(# Not used: ["c\u000A[x]"])")));
}

TEST(Init, TellsLibsvmAndItsFirstIndex) {
  EXPECT_THAT(jobForRows("a9a.ir", "+1 0:1 122:1 \n-1 5:0.5 \n"),
              AllOf(HasSubstr("format = \"libsvm\""), HasSubstr("first_index = 0"),
                    HasSubstr(R"(features = { columns = ["features"] })")));
  EXPECT_THAT(jobForRows("genres.ir", "1 3:1 8:1\n0 5:1\n"),
              HasSubstr(R"(genres = { columns = ["indices"] })"));
}

TEST(Init, TellsCriteoAndAsksWhichOfItsColumnsASmallModelTakes) {
  const auto row = [](int label) {
    return fmt::format("{}\t-1\t\t70{}68fd1e64{}\n", label, std::string(11, '\t'),
                       std::string(25, '\t'));
  };
  EXPECT_THAT(gapsForRows("public/clicks.ir", row(0) + row(1)),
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
  const auto jobFor = [&](const std::string &model, std::string_view rows) {
    return jobThatRuns(sourcePath("tests/fixtures/zoo/" + model + "/script.onnx"),
                       dir.write("rows.csv", rows));
  };
  const char *lists = "seen,scores,click\n1|2|3,0.5|1|2,1\n4,0.5,0\n";
  EXPECT_THAT(jobFor("bag_weighted", lists),
              AllOf(HasSubstr(R"(ids = { columns = ["seen"], split = "|" })"),
                    HasSubstr(R"(weights = { columns = ["scores"], split = "|" })")));
  // This export has its length of 7 in its graph.
  EXPECT_THAT(jobFor("attention", lists), HasSubstr(R"(["seen"], split = "|", max_length = 7)"));
  EXPECT_THAT(
      jobFor("mmoe", "a,b,c,w,x,y,z,buy,click\np,q,r,.1,.2,.3,.4,0,1\ns,t,u,.1,.2,.3,.4,1,0\n"),
      AllOf(HasSubstr("[[loss]]"), HasSubstr(R"(label_buy = { columns = ["buy"] })")));
}

TEST(Init, HashesAHistoryAndItsCandidateAlikeOrNeither) {
  const TempDir dir;
  const auto jobFor = [&](const std::string &rows) {
    return jobThatRuns(sourcePath("tests/fixtures/zoo/din/script.onnx"),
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
  const std::string job = outputOf({"init", sourcePath("tests/fixtures/public/genres.ir")});
  EXPECT_EQ(numberAt(parseJson(outputOf({"run", dir.write("job.toml", job), "--json"})), "steps"),
            3);
}

TEST(Init, NeverPassesOverALabelForOneBadCell) {
  EXPECT_THAT(
      gapsForRows("public/ratings.ir", "user,movie,rating,n\n1,1,2,5\n1,2,3,6\n2,1,#REF!,7\n"),
      AllOf(HasSubstr(R"(label = { columns = ["rating"])"),
            HasSubstr("neither two values nor only numbers")));
}

TEST(Init, ProbabilitiesGetBceWithALabelForEachTask) {
  const std::string rows = initCase("init_wrong_loss/train.csv");
  EXPECT_THAT(
      jobThatRuns(initCase("init_wrong_loss/two_columns.onnx"), rows),
      AllOf(HasSubstr("kind = \"bce\""), HasSubstr(R"(label = { columns = ["click", "buy"] })")));
  EXPECT_THAT(jobThatRuns(initCase("init_wrong_loss/two_outputs.onnx"), rows),
              AllOf(Not(HasSubstr("kind = \"bce_with")),
                    HasSubstr(R"(label_buy = { columns = ["buy"] })"),
                    HasSubstr(R"(label_click = { columns = ["click"] })")));
  EXPECT_THAT(gapsForRows("cases/init_wrong_loss/two_columns.onnx",
                          "item,buy,click\n1,0,1\n2,1,1\n3,0,0\n"),
              HasSubstr("the rarer outcome has the commoner label"));
}

TEST(Init, ReadsALargeFileToItsEndToTellRowNumbers) {
  const TempDir dir;
  const std::string note(4000, 'n'), rows = dir.write("rows.csv", "cat,note,y\n");
  std::ofstream file(rows, std::ios::app);
  for (int row = 0; row < 17'000; ++row)
    file << row % 4 << ',' << note << ',' << row % 2 << '\n';
  const Words init{"init", initCase("minus_one_id/model.onnx"), "--data", rows};
  file.flush();
  EXPECT_THAT(outputOf(init), HasSubstr(R"(cat = { columns = ["cat"] })"));
  file << "4,n,1\n" << std::flush;
  EXPECT_THAT(outputOf(init), HasSubstr(R"(cat = { columns = ["cat"], hash = true })"));
}

TEST(Init, TellsTheSeparatorFromTheMarkInLongLists) {
  const auto hasList = [](const std::string &column, const std::string &split) {
    return HasSubstr(
        fmt::format(R"(hist = {{ columns = ["{}"], split = "{}", max_length = 6)", column, split));
  };
  const std::string model = "init_pipe_lists/model.onnx";
  EXPECT_THAT(jobForCase("init_pipe_lists"),
              AllOf(hasList("hist", "|"), HasSubstr(R"(label = { columns = ["y"] })")));
  EXPECT_THAT(jobForCaseWith(model, "hist\ty\n1,2,3,4,5\t1\n6,7,8,9,1\t0\n"), hasList("hist", ","));
  EXPECT_THAT(jobForCaseWith(model, "1|2|3|4|5,1\n6|7|8|9|1,0\n"), hasList("column_1", "|"));
}

TEST(Init, FindsAListThatComesLateOrHoldsWords) {
  const std::string model = "init_pipe_lists/model.onnx";
  std::string rows = "hist,y\n";
  for (int row = 0; row < 1500; ++row)
    rows += fmt::format("{},{}\n", 1 + row % 9, row % 2);
  EXPECT_THAT(jobForCaseWith(model, rows + "1;2,0\n"), HasSubstr(R"(["hist"], split = ";")"));
  EXPECT_THAT(jobForCaseWith(model, "hist,y\nant bee,1\ncat,0\n"),
              HasSubstr(R"(hash = true, split = " ")"));
}

TEST(Init, ATimestampIsNeverTheLabel) {
  EXPECT_THAT(jobForCase("init_label_timestamp", "train.inter"),
              AllOf(HasSubstr("kind = \"mse\""),
                    HasSubstr(R"(label = { columns = ["rating:float"] })"),
                    HasSubstr(R"(ids = { columns = ["user_id:token", "item_id:token"] })")));
  EXPECT_THAT(jobForCase("init_label_timestamp", "u.data"),
              HasSubstr(R"(label = { columns = ["column_3"] })"));
  EXPECT_THAT(gapsForRows("public/ratings.ir",
                          "user,movie,timestamp\n1,2,978300000\n2,3,978300061\n3,1,978300099\n"),
              HasSubstr(R"(label = { columns = [], todo = "no column is clearly the label)"));
}

TEST(Init, AJobRunsOnceItsGapIsSettled) {
  const TempDir dir;
  std::string job =
      jobWithGaps(sourcePath("tests/fixtures/public/ratings.ir"),
                  dir.write("rows.csv", "user,movie,a,b\n1,2,3,7\n2,3,4,9\n3,1,1,2\n"));
  EXPECT_THAT(job, HasSubstr("which could be 'a' or 'b'"));
  const size_t gap = job.find(", todo = ");
  job.erase(gap, job.find(" }", gap) - gap);
  EXPECT_THAT(outputOf({"run", dir.write("job.toml", job)}), HasSubstr("trained"));
}

TEST(Init, LeavesAGapWhereAnotherJobIsAsLikely) {
  const std::string ratings = "public/ratings.ir";
  EXPECT_THAT(gapsForRows(ratings, "user,movie,click,buy\n1,2,0,1\n2,3,1,0\n"),
              HasSubstr("could be 'click' or 'buy'"));
  EXPECT_THAT(gapsForRows(ratings, "user,movie,label\n1,2,cat\n2,3,dog\n"),
              HasSubstr("either could mean 1"));
  EXPECT_THAT(gapsForRows(ratings, "user,movie,label\n1,2,0.1\n2,3,0.4\n3,3,0.7\n"),
              HasSubstr("lie between 0 and 1"));
  EXPECT_THAT(gapsForRows(ratings, "film,viewer,label\na,b,0\nc,d,1\n"),
              HasSubstr("'viewer' would fit as well as 'film'"));
}

TEST(Init, AFloatInputsIdsStayIdsBesideItsNumbers) {
  EXPECT_THAT(jobForCase("float_ids_standardized"),
              HasSubstr(R"(x = { columns = ["user", "price"], transform = "standardize" })"));
  EXPECT_THAT(
      jobForCaseWith("float_ids_standardized/model.onnx", "y,price,user\n1,99.5,ann\n0,20,bo\n"),
      HasSubstr(R"(["user", "price"], hash = true, transform = "standardize" })"));
}

TEST(Init, ReadsFilesAsPandasSparkAndMovieLensWriteThem) {
  EXPECT_THAT(jobForCase("boolean_feature"),
              AllOf(HasSubstr(R"(ids = { columns = ["user", "city"], hash = true })"),
                    HasSubstr(R"(dense = { columns = ["price"] })")));
  EXPECT_THAT(jobForCase("pandas_list_cells"),
              HasSubstr(R"(hist = { columns = ["hist"], split = ",", max_length)"));
  EXPECT_THAT(
      jobForCase("movielens_double_colon", "ratings.dat"),
      AllOf(HasSubstr(R"(separator = "::")"), HasSubstr(R"(label = { columns = ["column_3"] })")));
  EXPECT_THAT(jobForCase("spark_escaped_quotes"), HasSubstr(R"(escape = "\\")"));
  EXPECT_THAT(jobForCaseWith("minus_one_id/model.onnx",
                             "cat\tnote\ty\n1\t\"big\t1\n2\tsmall\t0\n3\t9\"\t1\n"),
              HasSubstr(R"(quote = "")"));
}

TEST(Init, AnUnknownOrMissingIdReadsZerosAndTheOthersKeepTheirRows) {
  EXPECT_THAT(jobForCase("minus_one_id"),
              AllOf(HasSubstr(R"(cat = { columns = ["cat"] })"), HasSubstr("padding_id = -1")));
  EXPECT_THAT(jobForCaseWith("minus_one_id/model.onnx", "cat,y\n0,1\n,0\n2,1\n"),
              AllOf(HasSubstr(R"(["cat"], missing = -1 })"), HasSubstr("padding_id = -1")));
}

TEST(Init, KeepsThePaddingOfAHistoryThatIsSpreadOverColumns) {
  const std::string model = sourcePath("tests/fixtures/zoo/din/script.onnx");
  EXPECT_THAT(jobThatRuns(model, sourcePath("tests/fixtures/zoo/din/rows.csv")),
              HasSubstr("padding_id = 0"));
  const TempDir dir;
  EXPECT_THAT(jobThatRuns(model, dir.write("rows.csv", "item,history_1,history_2,history_3,click\n"
                                                       "a,b,c,0,1\nb,a,0,0,0\n")),
              HasSubstr(R"("history_3"], hash = true, pad = 0, namespace = "item")"));
}

TEST(Init, RowNumbersThatTheModelShiftsAreNotHashed) {
  const TempDir dir;
  const std::string model = dir.write("model.ir", R"(shardc 1
parameter rows : f32[8] init constant {value = 0}
program @model.forward(%ids: i64[B,2]) {
  %rows = read {parameter = rows} : f32[8]
  %offsets = constant {value = i64[2] [0, 4]} : i64[2]
  %shifted = add %ids, %offsets : i64[B,2]
  %found = lookup %rows, %shifted : f32[B,2]
  %logit = reduce_sum %found {axes = [1]} : f32[B]
  return %logit
})");
  EXPECT_THAT(jobThatRuns(model, dir.write("rows.csv", "a,b,sample_weight,y\n0,3,2,1\n3,1,1,0\n")),
              AllOf(HasSubstr(R"(ids = { columns = ["a", "b"] })"),
                    HasSubstr(R"(sample_weight = "sample_weight")")));
  EXPECT_THAT(jobWithGaps(model, dir.write("unknown.csv", "a,b,y\n0,3,1\n3,-1,0\n")),
              HasSubstr("'b' has the id -1"));
  EXPECT_THAT(jobWithGaps(model, dir.write("traits.csv", "a,b,is_male\n0,3,1\n3,1,0\n")),
              HasSubstr("no column is clearly the label"));
}

TEST(Init, PadsAsTheFileOrTheModelDoes) {
  EXPECT_THAT(jobForCase("prepadded_hashed"),
              AllOf(HasSubstr(R"(hash = true, split = " ", max_length = 4, pad = 0 })"),
                    HasSubstr("padding_id = 0")));
  const std::string model = "prepadded_hashed/model.onnx";
  EXPECT_THAT(jobForCaseWith(model, "hist,y\n91 72 33 4,1\n0 0 65 6,0\n"),
              HasSubstr(R"(pad = 0, pad_side = "left")"));
  EXPECT_THAT(jobForCaseWith(model, "hist,y\n0 1 2 3,1\n3 0 -1 -1,0\n"),
              AllOf(HasSubstr("pad = -1 }"), HasSubstr("padding_id = -1")));
  EXPECT_THAT(jobForCase("left_padded_history"), HasSubstr(R"(pad = 0, pad_side = "left")"));
}

TEST(Init, RefusesDataThatCannotFillTheModel) {
  const TempDir dir;
  const Words init{"init", sourcePath("tests/fixtures/public/clicks.ir"), "--data"};
  EXPECT_THAT(refusalOf(init + Words{dir.write("few.csv", "a,b,label\nx,y,1\n")}),
              AllOf(HasSubstr("few.csv: error: 'ids' takes 6 ids"), HasSubstr("'a' and 'b'")));
  EXPECT_THAT(refusalOf(init + Words{dir.write("empty.csv", "a,b\n")}), HasSubstr("no rows"));
  EXPECT_THAT(refusalOf(init + Words{dir.path("absent.csv")}), HasSubstr("no file matches"));
}

} // namespace
} // namespace shardc::test
