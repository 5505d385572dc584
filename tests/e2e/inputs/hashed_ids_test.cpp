#include "tests/e2e/inputs/jobs.h"

namespace shardc::test {
namespace {

/// `ops` make %m of type i64[B,3] from %h. Of the hashes of these fruits, some are negative.
TextJob maskJob(const std::string &ops, const std::string &pad = "0") {
  return {.model = R"(
parameter t : f32[50,1] init constant {value = 1}
parameter w : f32[] = [1]
program @model.forward(%h: i64[B,3]) {
  %t = read {parameter = t} : f32[50,1]
  %w = read {parameter = w} : f32[]
  %zero = constant {value = i64[] 0} : i64[]
  %one = constant {value = i64[] 1} : i64[]
  %seven = constant {value = i64[] 7} : i64[]
  %last = constant {value = i64[] 49} : i64[]
  )" + ops + R"(
  %rows = lookup %t, %h {ids = from_end} : f32[B,3,1]
  %ones = reshape %rows {shape = [B,3]} : f32[B,3]
  %mask = to_float %m : f32[B,3]
  %kept = mul %ones, %mask : f32[B,3]
  %sum = reduce_sum %kept {axes = [1]} : f32[B]
  %y = mul %sum, %w : f32[B]
  return %y
})",
          .inputs = "h = { columns = 'hist', split = '|', max_length = 3, hash = true, pad = " +
                    pad + " }",
          .rows = "hist\napple|pear|plum\nkiwi|lime\npea\n"};
}

constexpr const char *kItems = "3\n2\n1\n", *kPadding = "0\n1\n2\n";

TEST(HashedIds, AMaskAboveZeroKeepsEveryItem) {
  EXPECT_EQ(predictionsOfCase("hash_sign_mask"), "logit\n4\n2\n3\n1\n");
}

TEST(HashedIds, EveryComparisonWithThePaddingTellsItFromItems) {
  EXPECT_EQ(maskJob("%m = less %zero, %h : i64[B,3]").predictions(), kItems);
  EXPECT_EQ(maskJob("%m = less %one, %h : i64[B,3]").predictions(), kItems);
  EXPECT_EQ(maskJob("%m = less %h, %one : i64[B,3]").predictions(), kPadding);
  EXPECT_EQ(maskJob("%m = equal %h, %zero : i64[B,3]").predictions(), kPadding);
  EXPECT_EQ(maskJob("%m = min %h, %one : i64[B,3]").predictions(), kItems);
  EXPECT_EQ(maskJob("%m = less %h, %zero : i64[B,3]", "-1").predictions(), kPadding);
  EXPECT_EQ(maskJob("%m = less %h, %last : i64[B,3]", "49").predictions(), kItems);
}

TEST(HashedIds, AMaskMayComeAfterACastAShiftOrAClamp) {
  EXPECT_EQ(maskJob(R"(%f = to_float %h : f32[B,3]
                       %half = constant {value = f32[] 0.5} : f32[]
                       %above = less %half, %f : f32[B,3]
                       %m = to_int %above : i64[B,3])")
                .predictions(),
            kItems);
  EXPECT_EQ(
      maskJob("%s = add %h, %one : i64[B,3]\n%m = less %zero, %s : i64[B,3]", "-1").predictions(),
      kItems);
  EXPECT_EQ(maskJob(R"(%low = max %zero, %h : i64[B,3]
                       %inside = min %last, %low : i64[B,3]
                       %m = less %zero, %inside : i64[B,3])",
                    "-1")
                .predictions(),
            kItems);
}

/// Gives the row that `ops` choose as %id, in a table of 7.
TextJob rowJob(const std::string &ops) {
  return {.model = R"(
parameter t : f32[7] = [0, 1, 2, 3, 4, 5, 6]
program @model.forward(%h: i64[B]) {
  %t = read {parameter = t} : f32[7]
  %zero = constant {value = i64[] 0} : i64[]
  %six = constant {value = i64[] 6} : i64[]
  )" + ops + "\n%y = lookup %t, %id {ids = from_end} : f32[B]\nreturn %y\n}",
          .inputs = "h = { columns = 'city', hash = true }",
          .rows = "city\nParis\nZürich\n"};
}

// The two hashes are in docs/reference/data.md.
constexpr uint64_t kParis = 0xec75123ddedf7240, kZurich = 0xea5e24e45af85670;

TEST(HashedIds, AClampToTheTableOrAWayThroughFloatsChangesNoRow) {
  const std::string rows = fmt::format("{}\n{}\n", kParis % 7, kZurich % 7);
  EXPECT_EQ(rowJob("%low = max %h, %zero : i64[B]\n%id = min %low, %six : i64[B]").predictions(),
            rows);
  EXPECT_EQ(rowJob("%f = to_float %h : f32[B]\n%id = to_int %f : i64[B]").predictions(), rows);
}

TEST(HashedIds, TheModelMayTakeItsOwnRemainder) {
  const auto asInPython = [](uint64_t hash) { return (static_cast<int64_t>(hash) % 6 + 6) % 6; };
  EXPECT_EQ(rowJob(R"(%q = div %h, %six : i64[B]
                      %taken = mul %q, %six : i64[B]
                      %rest = sub %h, %taken : i64[B]
                      %below = less %rest, %zero : i64[B]
                      %turn = mul %below, %six : i64[B]
                      %id = add %rest, %turn : i64[B])")
                .predictions(),
            fmt::format("{}\n{}\n", asInPython(kParis), asInPython(kZurich)));
}

TEST(HashedIds, ArithmeticThatNeedsTheRealIdIsRefused) {
  EXPECT_THAT(maskJob("%m = less %seven, %h : i64[B,3]").refusal(),
              AllOf(HasSubstr("job.toml:6"), HasSubstr("compares it with 7")));
  EXPECT_THAT(maskJob("%m = equal %h, %seven : i64[B,3]").refusal(), HasSubstr("particular id"));
  EXPECT_THAT(maskJob("%m = add %h, %one : i64[B,3]").refusal(), HasSubstr("as a float"));
  EXPECT_THAT(rowJob("%id = div %h, %six : i64[B]").refusal(), HasSubstr("quotient"));
}

TEST(HashedIds, TwoThatAreComparedNeedOneNamespace) {
  TextJob job{.model = "program @model.forward(%a: i64[B], %b: i64[B]) {\n"
                       "%y = equal %a, %b : i64[B]\nreturn %y\n}",
              .inputs = "a = { columns = 'a', hash = true }\nb = { columns = 'b', hash = true }",
              .rows = "a,b\nx,x\nx,y\n"};
  EXPECT_THAT(job.refusal(), HasSubstr("the same `namespace`"));
  job.inputs.insert(job.inputs.size() - 1, ", namespace = 'a' ");
  EXPECT_EQ(job.predictions(), "1\n0\n");
}

TEST(HashedIds, AnInputInAPlanKeepsItsMask) {
  const TempDir dir;
  const std::string rows = casePath("hash_sign_mask", "train.csv");
  outputOf({"transpile", casePath("hash_sign_mask", "job.toml"), "-o", dir.path("job.plan")});
  EXPECT_EQ(outputOf({"predict", dir.path("job.plan"), "--input", rows}), "logit\n4\n2\n3\n1\n");
}

TEST(NegativeIds, AreAnErrorWithTheirLine) {
  const std::string job = casePath("minus_one_id", "job.toml");
  EXPECT_THAT(refusalOf({"run", job}), AllOf(HasSubstr("train.csv:3"), HasSubstr("negative id")));
  TextJob shifted = rowJob("%id = sub %h, %six : i64[B]");
  shifted.inputs = "h.columns = 'city'";
  shifted.rows = "city\n6\n5\n";
  EXPECT_THAT(shifted.refusal(), AllOf(HasSubstr("rows.csv:3"), HasSubstr("id -1")));
}

TEST(NegativeIds, DoNotReadTheRowOfTheFieldBefore) {
  TextJob job{.model = R"(
parameter t : f32[5] = [0, 1, 2, 3, 4]
program @model.forward(%x: i64[B,2]) {
  %t = read {parameter = t} : f32[5]
  %starts = constant {value = i64[2] [0, 3]} : i64[2]
  %ids = add %x, %starts : i64[B,2]
  %y = lookup %t, %ids {ids = from_end} : f32[B,2]
  return %y
})",
              .inputs = "x.columns = ['a', 'b']",
              .rows = "a,b\n2,1\n"};
  EXPECT_EQ(job.predictions(), "2,4\n");
  job.rows += "0,-1\n";
  EXPECT_THAT(job.refusal(), AllOf(HasSubstr("rows.csv:3"), HasSubstr("negative id")));
}

TEST(NegativeIds, MayBePaddingOrHashedOrCorrectedByTheModel) {
  TextJob job = rowJob("%id = reshape %h {shape = [B]} : i64[B]");
  job.rows = "city\n-1\n6\n";
  job.inputs = "h.columns = 'city'\n[tables.t]\npadding_id = -1";
  EXPECT_EQ(job.predictions(), "0\n6\n");
  job.inputs = "h = { columns = 'city', hash = true }";
  EXPECT_THAT(job.predictions(), testing::MatchesRegex("[0-6]\n[0-6]\n"));
  job.model = rowJob("%id = max %h, %zero : i64[B]").model;
  job.inputs = "h.columns = 'city'";
  EXPECT_EQ(job.predictions(), "0\n6\n");
}

TEST(HashedIds, TheirSignAsFloatsIsAMask) {
  const TempDir dir;
  const std::string job = editedCase(dir, "hash_sign_mask", "model.onnx", "float_sign.onnx");
  EXPECT_EQ(outputOf({"predict", job, "--input", dir.path("train.csv")}), "logit\n4\n2\n3\n1\n");
}

} // namespace
} // namespace shardc::test
