#include "ir/job/job_file.h"
#include "tests/support/testing.h"

#include <filesystem>

namespace shardc::test {
namespace {

using ::testing::Optional;
using ::testing::Pair;

ir::Job parse(std::string_view text) { return ir::parseJob(text, "/jobs/job.toml"); }

constexpr const char *kEveryKey = R"([model]
file = "model.onnx"
weights = "/saved/w.safetensors"
frozen = ["a", "b"]

[loss]
kind = "mse"
output = "y"
label = "rating"
reduction = "sum"
weight = 2

[optimizer]
rule = "adam"
lr = 1
beta1 = 0.5
beta2 = 0.75
epsilon = 0.125
weight_decay = 0.25
clip_global_norm = 5
schedule = { kind = "step", every = 1_000, factor = 0.5 }

[optimizer.tables]
momentum = 0.5

[data]
format = "csv"
shard = "rows"
on_bad_row = "error"
train = ["day_*.csv", "more/extra.csv"]
test = "test.csv"
columns = ["age", "city", "stars"]

[data.inputs]
rating = { columns = "stars", positive = [5, "five"] }
ids = { columns = ["city"], hash = true, namespace = "place" }
dense = { columns = ["age"], transform = "log1p", missing = -1, clip = [0, 99.5] }

[train]
batch = 32
epochs = 3
seed = 0
shuffle = true
shuffle_window = 100
drop_last = true
)";

TEST(Job, ReadsTheModelAndTheLoss) {
  const ir::Job job = parse(kEveryKey);
  EXPECT_EQ(job.model.place, "/jobs/job.toml:1");
  EXPECT_EQ(job.model.file, "/jobs/model.onnx");
  EXPECT_EQ(job.model.weights, "/saved/w.safetensors");
  EXPECT_THAT(job.model.frozen, ElementsAre("a", "b"));
  ASSERT_EQ(job.losses.size(), 1);
  const ir::LossSpec &loss = job.losses[0];
  EXPECT_EQ(loss.place, "/jobs/job.toml:6");
  EXPECT_EQ(loss.kind, ir::LossKind::Mse);
  EXPECT_EQ(loss.output, "y");
  EXPECT_EQ(loss.label, "rating");
  EXPECT_EQ(loss.reduction, ir::Reduction::Sum);
  EXPECT_EQ(loss.weight, 2);
}

TEST(Job, KeepsOnlyTheOptimizerSettingsThatAreGiven) {
  const ir::OptimizerSpec optimizer = parse(kEveryKey).optimizer.value_or(ir::OptimizerSpec());
  EXPECT_EQ(optimizer.dense.rule, "adam");
  EXPECT_THAT(optimizer.dense.settings,
              ElementsAre(Pair("beta1", 0.5), Pair("beta2", 0.75), Pair("epsilon", 0.125),
                          Pair("lr", 1), Pair("weight_decay", 0.25)));
  EXPECT_EQ(optimizer.clipGlobalNorm, 5);
  const ir::Schedule schedule = optimizer.schedule.value_or(ir::Schedule());
  EXPECT_EQ(schedule.every, 1000);
  EXPECT_EQ(schedule.factor, 0.5);
  const ir::RuleSpec tables = optimizer.tables.value_or(ir::RuleSpec());
  EXPECT_EQ(tables.place, "/jobs/job.toml:23");
  EXPECT_EQ(tables.rule, "");
  EXPECT_THAT(tables.settings, ElementsAre(Pair("momentum", 0.5)));
}

TEST(Job, ReadsTheDataWithInputsInNameOrder) {
  const ir::DataSpec data = parse(kEveryKey).data;
  EXPECT_THAT(data.train, ElementsAre("/jobs/day_*.csv", "/jobs/more/extra.csv"));
  EXPECT_THAT(data.test, ElementsAre("/jobs/test.csv"));
  EXPECT_THAT(data.columns, ElementsAre("age", "city", "stars"));
  ASSERT_EQ(data.inputs.size(), 3);
  const ir::InputSpec &dense = data.inputs[0], &ids = data.inputs[1], &rating = data.inputs[2];
  EXPECT_EQ(dense.name, "dense");
  EXPECT_EQ(dense.place, "/jobs/job.toml:37");
  EXPECT_EQ(dense.transform, ir::Transform::Log1p);
  EXPECT_EQ(dense.missing, -1);
  EXPECT_THAT(dense.clip, Optional(ElementsAre(0, 99.5)));
  EXPECT_TRUE(ids.hash);
  EXPECT_EQ(ids.hashNamespace, "place");
  EXPECT_THAT(rating.columns, ElementsAre("stars"));
  EXPECT_THAT(rating.positive, ElementsAre("5", "five"));
}

TEST(Job, ReadsTheTrainingSettings) {
  const ir::TrainSpec train = parse(kEveryKey).train;
  EXPECT_EQ(train.batch, 32);
  EXPECT_EQ(train.epochs, 3);
  EXPECT_EQ(train.seed, 0);
  EXPECT_EQ(train.shuffleWindow, 100);
  EXPECT_TRUE(train.dropLast);
  EXPECT_FALSE(parse("train.shuffle = false").train.shuffle);
}

TEST(Job, EverySectionIsOptional) {
  const ir::Job job = parse("");
  EXPECT_EQ(job.model.file, "");
  EXPECT_EQ(job.data.place, "/jobs/job.toml");
  EXPECT_TRUE(job.losses.empty());
  EXPECT_FALSE(job.optimizer);
  EXPECT_EQ(job.train.batch, 512);
  EXPECT_TRUE(job.train.shuffle);
}

TEST(Job, ReadsAFileSavedOnWindows) {
  const ir::Job job = parse("\xEF\xBB\xBF[train]\r\nbatch = 7\r\n\r\n[model]\r\nfile = 'm'\r\n");
  EXPECT_EQ(job.train.batch, 7);
  EXPECT_EQ(job.model.place, "/jobs/job.toml:4");
}

TEST(Job, EscapesItsFolderInPatternsOnly) {
  const ir::Job job = ir::parseJob("model.file = 'm'\ndata.train = '*.csv'", "/run [1]*/job.toml");
  EXPECT_EQ(job.model.file, "/run [1]*/m");
  EXPECT_THAT(job.data.train, ElementsAre(R"(/run \[1]\*/*.csv)"));
}

TEST(Job, ReadFromARelativePathIsAbsolute) {
  namespace fs = std::filesystem;
  const TempDir dir;
  const std::string path = dir.write("job.toml", "model.file = 'm.onnx'");
  const ir::Job job = ir::readJob(fs::relative(path));
  EXPECT_EQ(job.path, fs::canonical(path));
  EXPECT_EQ(job.model.file, fs::canonical(dir.path()) / "m.onnx");
  EXPECT_THAT(errorOf([&] { ir::readJob(dir.path("absent.toml")); }), HasSubstr("absent.toml"));
}

} // namespace
} // namespace shardc::test
