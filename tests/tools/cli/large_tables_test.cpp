#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <numeric>

namespace shardc::test {
namespace {

/// Row r of its weights is r, 1, 2, 3 and so on, times a factor.
class LargeWeights : public testing::Test {
protected:
  static constexpr int64_t kWidth = 1024;

  LargeWeights() { std::iota(row_.begin(), row_.end(), 0.0F); }

  void writeWeights(int64_t rows, float factor, const std::string &name) {
    std::vector<float> row = row_;
    for (float &value : row)
      value *= factor;
    ir::SafetensorsWriter writer(dir.path(name), IfExists::Refuse,
                                 {{.name = "w", .dtype = "F32", .shape = {rows, kWidth}}});
    for (int64_t index = 0; index < rows; ++index) {
      row.front() = factor * static_cast<float>(index);
      writer.writeValues<float>(row);
    }
    writer.commit();
  }

  Bytes valuesIn(const std::string &name) const {
    return ir::readSafetensors(dir.path(name)).at(0).data;
  }

  /// The job minimises the output of its model, which has the input `id`.
  std::string writeJob(const std::string &model, const std::string &ids, const std::string &more) {
    dir.write("model.ir", "shardc 1\n" + model);
    dir.write("rows.csv", "id\n" + ids);
    return dir.write("job.toml", R"(
model = { file = "model.ir", weights = "start.safetensors" }
loss = { kind = "model", reduction = "sum" }
optimizer = { rule = "sgd", lr = 0.25 }
data = { train = "rows.csv", inputs.id.columns = ["id"] }
)" + more);
  }

  TempDir dir;
  const std::string out = dir.path("out");

private:
  std::vector<float> row_ = std::vector<float>(kWidth);
};

// The gradient is twice the weights as the trainer got them, so a step halves each of them.
TEST_F(LargeWeights, S8EightyMegabytesTravelToOneServerAndBack) {
  writeWeights(20'000, 1, "start.safetensors");
  writeWeights(20'000, 0.5, "halved.safetensors");
  const std::string job = writeJob(R"(
parameter w : f32[20000,1024]
program @model.forward(%id: f32[B]) {
  %w = read {parameter = w} : f32[20000,1024]
  %squares = mul %w, %w : f32[20000,1024]
  %sum = reduce_sum %squares {axes = [0, 1]} : f32[]
  %y = mul %id, %sum : f32[B]
  return %y
})",
                                   "1\n", "");
  outputOf(Words{"run", job, "--out", out} + onCluster(1, 1));
  outputOf({"export", out, "-o", dir.path("end.safetensors")});
  EXPECT_TRUE(valuesIn("end.safetensors") == valuesIn("halved.safetensors"));
}

TEST_F(LargeWeights, S8ATableOverTwoGibibytesIsInitializedSavedAndLoaded) {
  if (std::getenv("SHARDC_SLOW_TESTS") == nullptr)
    GTEST_SKIP() << "set SHARDC_SLOW_TESTS=1 for this test, which takes 7 GB of disk";
  constexpr int64_t kGiven = 530'000, kRows = kGiven + 2;
  writeWeights(kGiven, 1, "start.safetensors");
  const std::string job = writeJob(
      R"(
parameter w : f32[1,1024]
program @model.forward(%id: i64[B]) {
  %w = read {parameter = w} : f32[1,1024]
  %rows = lookup %w, %id : f32[B,1024]
  %y = reduce_sum %rows {axes = [1]} : f32[B]
  return %y
})",
      "530001\n", "tables.w = { rows = 530_002, init = { kind = 'uniform', low = 1, high = 1 } }");
  outputOf(Words{"run", job, "--out", out} + onCluster(1, 1));
  EXPECT_EQ(outputOf({"predict", job, "--from", out, "--input",
                      dir.write("new.csv", "id\n529999\n530000\n530001\n")}),
            fmt::format("y\n{}\n1024\n768\n", 529'999 + 1023 * 512));

  const Bytes start = valuesIn("start.safetensors");
  const runtime::Checkpoint checkpoint = runtime::Checkpoint::open(out);
  const ir::Parameter &table = checkpoint.plan().parameter("w");
  runtime::Shard shard(table, {.count = kRows},
                       runtime::allocateHost(ir::storedBytes(table, kRows)));
  checkpoint.load(shard);
  EXPECT_EQ(std::memcmp(shard.row(0), start.view().data(), start.size()), 0);

  outputOf({"export", out, "-o", dir.path("end.safetensors")});
  const Bytes end = valuesIn("end.safetensors");
  EXPECT_TRUE(end.slice(0, start.size()) == start);
  EXPECT_EQ(end.as<float>().size(), kRows * kWidth);
  EXPECT_EQ(end.as<float>().back(), 0.75);
}

class SpreadTable : public testing::TestWithParam<const char *> {};

// The one step takes each row from zero to its label, which the cluster's test then sees.
TEST_P(SpreadTable, S20PredictsAsTheClusterDidOrNamesTheDamagedFile) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n0,1\n1,2\n2,3\n3,4\n4,5\n5,6\n6,7\n7,8\n";
  job.optimizer = "rule = 'sgd'\nlr = 4";
  job.train = fmt::format("batch = 8\n[tables.items]\n{}", GetParam());
  const std::string file = job.write(dir), rows = dir.path("rows.csv"), out = dir.path("out");
  const std::string result =
      outputOf(Words{"run", file, "--out", out, "--test", rows, "--json"} + onCluster(2, 3));
  EXPECT_THAT(result, testing::ContainsRegex(R"re("test": ?\{[^}]*"loss": ?0(\.0)?[,}])re"));
  const Words predict{"predict", file, "--from", out, "--input", rows};
  EXPECT_EQ(outputOf(predict), "y\n1\n2\n3\n4\n5\n6\n7\n8\n");

  const std::string shard = out + "/checkpoint-1/server-1.safetensors";
  std::filesystem::resize_file(shard, std::filesystem::file_size(shard) - 1);
  EXPECT_THAT(refusalOf(predict),
              HasSubstr(shard + ": error: this file is damaged: it is cut short"));
  std::filesystem::remove(shard);
  EXPECT_THAT(refusalOf(predict), HasSubstr(shard + ": error: cannot read this file"));
  EXPECT_THAT(refusalOf({"export", out, "-o", dir.path("w.safetensors")}), HasSubstr(shard));
}

INSTANTIATE_TEST_SUITE_P(Kinds, SpreadTable,
                         testing::Values("kind = 'fixed'", "kind = 'hashed'\ninit.kind = 'zeros'"),
                         [](const auto &info) { return info.index == 0 ? "fixed" : "hashed"; });

} // namespace
} // namespace shardc::test
