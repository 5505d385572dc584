#include "tests/e2e/inputs/jobs.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {
namespace {

int rowsThatTrain(const Words &flags, const std::string &from = "", const std::string &to = "") {
  const TempDir dir;
  const std::string job = editedCase(dir, "float_ids_standardized", from, to);
  outputOf({"run", job, "--out", dir.path("start"), "--steps", "0"});
  outputOf(Words{"run", job, "--out", dir.path("end")} + flags);
  const std::vector<float> start = weightsIn(dir.path("start")).at("users.weight"),
                           end = weightsIn(dir.path("end")).at("users.weight");
  int changed = 0;
  for (size_t row = 0; row < start.size(); ++row)
    changed += start[row] != end[row] ? 1 : 0;
  return changed;
}

TEST(FloatIds, TakeNoTransformSoAllRowsTrain) {
  EXPECT_EQ(rowsThatTrain({}), 8);
  EXPECT_EQ(rowsThatTrain(onCluster(2, 2), "\"standardize\"", "'log1p', clip = [0, 2]"), 8);
}

/// The columns of x are a number, an id, a mask and a length. It gives each as the model sees it.
TextJob mixedJob(const std::string &keys, const std::string &rows) {
  return {.model = R"(
parameter t : f32[7] = [0, 1, 2, 3, 4, 5, 6]
program @model.forward(%x: f32[B,4]) {
  %t = read {parameter = t} : f32[7]
  %zero = constant {value = f32[] 0} : f32[]
  %number = slice %x {axis = 1, start = 0, size = 1} : f32[B,1]
  %flag = slice %x {axis = 1, start = 2, size = 1} : f32[B,1]
  %mask = less %zero, %flag : f32[B,1]
  %all = to_int %x : i64[B,4]
  %columns = transpose %all {order = [1, 0]} : i64[4,B]
  %second = constant {value = i64[] 1} : i64[]
  %id = lookup %columns, %second {ids = from_end} : i64[B]
  %row = lookup %t, %id {ids = from_end} : f32[B]
  %length = slice %all {axis = 1, start = 3, size = 1} : i64[B,1]
  return %number, %row, %mask, %length
})",
          .inputs = "x = { columns = ['n', 'city', 'flag', 'length'], " + keys + " }",
          .rows = "n,city,flag,length\n" + rows};
}

TEST(FloatIds, NumbersBesideThemTakeTheirTransformAndMasksAndLengthsDoNot) {
  EXPECT_EQ(mixedJob("transform = 'standardize'", "10,5,1,3\n30,2,1,9\n").predictions(),
            "-1,5,1,3\n1,2,1,9\n");
  EXPECT_EQ(mixedJob("clip = [-1, 0]", "10,5,1,3\n").predictions(), "0,5,1,3\n");
}

TEST(FloatIds, MayBeHashedBesideNumbers) {
  // The two hashes are in docs/reference/data.md.
  EXPECT_EQ(mixedJob("hash = true, transform = 'standardize'", "10,Paris,1,3\n30,Zürich,0,9\n")
                .predictions(),
            fmt::format("-1,{},1,3\n1,{},0,9\n", 0xec75123ddedf7240 % 7, 0xea5e24e45af85670 % 7));
}

TEST(FloatIds, ALengthThatIsNeverCastTakesNoTransform) {
  for (const char *places : {"0, 1, 2", "2, 1, 0"}) {
    const TextJob job{.model = fmt::format(R"(
program @model.forward(%x: f32[B,2]) {{
  %number = slice %x {{axis = 1, start = 0, size = 1}} : f32[B,1]
  %length = slice %x {{axis = 1, start = 1, size = 1}} : f32[B,1]
  %places = constant {{value = f32[1,3] [{}]}} : f32[1,3]
  %mask = less %places, %length : f32[B,3]
  %count = reduce_sum %mask {{axes = [1]}} : f32[B]
  %mean = div %number, %length : f32[B,1]
  return %count, %mean
}})",
                                           places),
                      .inputs = "x = { columns = ['n', 'length'], transform = 'standardize' }",
                      .rows = "n,length\n10,1\n30,2\n"};
    EXPECT_EQ(job.predictions(), "1,-1\n2,0.5\n");
  }
}

TEST(FloatIds, HashedOnesThatAreMaskedAsFloatsExport) {
  const TempDir dir;
  const TextJob job{.model = R"(
parameter t : f32[3] = [1, 1, 1]
program @model.forward(%x: f32[B]) {
  %t = read {parameter = t} : f32[3]
  %zero = constant {value = f32[] 0} : f32[]
  %mask = equal %x, %zero : f32[B]
  %id = to_int %x : i64[B]
  %row = lookup %t, %id : f32[B]
  %y = sub %row, %mask : f32[B]
  return %y
})",
                    .inputs = "x = { columns = 'a', hash = true, pad = 0 }\nlabel.columns = 'y'",
                    .rows = "a,y\nParis,1\n0,0\n"};
  EXPECT_EQ(job.predictions(), "1\n0\n");
  outputOf({"run", job.write(dir), "--out", dir.path("run")});
  outputOf({"export", dir.path("run"), "-o", dir.path("served.onnx")});
  EXPECT_THAT(readText(dir.path("served.features.json")), HasSubstr("x.int64"));
}

TEST(FloatIds, HashNeedsAnIdAmongThem) {
  const TextJob job{
      .model = echoOf("f32[B]"), .inputs = "x = { columns = 'a', hash = true }", .rows = "a\n1\n"};
  EXPECT_THAT(job.refusal(), HasSubstr("is not one of ids"));
}

TEST(FloatIds, ANegativeOneIsAnErrorWithItsLine) {
  EXPECT_THAT(mixedJob("transform = 'standardize'", "10,5,1,3\n30,-1,1,9\n").refusal(),
              AllOf(HasSubstr("rows.csv:3"), HasSubstr("negative id")));
}

TEST(FloatIds, ReachAHashedTableUnrounded) {
  const TempDir dir;
  const std::string job = editedCase(dir, "float_ids_standardized", "[train]",
                                     "[tables.'users.weight']\nkind = 'hashed'\n"
                                     "init.kind = 'zeros'\n[train]");
  dir.write("train.csv", "user,price,y\n16777216,1,0\n16777217,2,1\n9007199254740993,3,1\n");
  outputOf(Words{"run", job, "--out", dir.path("run")} + onCluster(2, 1));
  EXPECT_THAT(idsOf(weightsIn(dir.path("run")), "users.weight"),
              ElementsAre(16777216, 16777217, 9007199254740993));
}

TEST(FloatIds, OneThatWouldBeRoundedIsRefused) {
  const TextJob job{.model = R"(
parameter t : f32[2] = [0, 1]
program @model.forward(%x: f32[B]) {
  %t = read {parameter = t} : f32[2]
  %first = constant {value = i64[] 16777216} : i64[]
  %whole = to_int %x : i64[B]
  %id = sub %whole, %first : i64[B]
  %y = lookup %t, %id : f32[B]
  return %y
})",
                    .inputs = "x.columns = 'id'",
                    .rows = "id\n16777216\n16777217\n"};
  EXPECT_THAT(job.refusal(), AllOf(HasSubstr("rows.csv:3"), HasSubstr("would round")));
}

} // namespace
} // namespace shardc::test
