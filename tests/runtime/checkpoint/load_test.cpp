#include "ir/forms/safetensors.h"
#include "tests/runtime/checkpoint/saving.h"

#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;
using Loading = Saving;

Shard loaded(const Checkpoint &checkpoint, const ir::Parameter &parameter, ir::Slice slice) {
  Shard shard = zeroShard(parameter, slice);
  checkpoint.load(shard);
  return shard;
}

TEST_F(Loading, WorksOnAnyClusterShapeAsATableOrNot) {
  for (const int writers : {1, 2, 3, 7}) {
    save(writers, writers);
    const Checkpoint checkpoint = Checkpoint::open(run);
    for (ir::Parameter parameter : plan.parameters)
      for (const bool isTable : {false, !parameter.shape.empty()})
        for (const int readers : {1, 2, 4, 7})
          for (int server = 0; server < readers; ++server) {
            parameter.isTable = isTable;
            const ir::Slice slice = sliceOf(parameter, server, readers);
            for (int64_t slot = 0; slot <= std::ssize(parameter.state); ++slot)
              EXPECT_EQ(slotOf(loaded(checkpoint, parameter, slice), slot),
                        slotOf(filledShard(parameter, slice), slot))
                  << parameter.name << " from " << writers << " to " << readers;
          }
  }
}

TEST_F(Loading, MatchesStateByNameAndZeroesTheRest) {
  save(2, 1);
  const ir::Parameter other{.name = "w", .shape = {2, 3}, .state = {"moment2", "velocity"}};
  Shard shard = filledShard(other, {.first = 2, .count = 2});
  Checkpoint::open(run).load(shard);
  EXPECT_THAT(slotOf(shard, 0), ElementsAre(2, 3));
  EXPECT_THAT(slotOf(shard, 1), ElementsAre(2002, 2003));
  EXPECT_THAT(slotOf(shard, 2), ElementsAre(0, 0));
}

TEST_F(Loading, FindsTheStateOfAWholeRowUnderItsId) {
  plan.parameters = {{.name = "items", .shape = {5, 2}, .isTable = true, .rowState = {"sum"}}};
  std::vector<std::string> records;
  for (const int server : {0, 1}) {
    const Shard shard = zeroShard(plan.parameters[0], sliceOf(plan.parameters[0], server, 2));
    for (int64_t row = 0; row < shard.rows(); ++row)
      *shard.rowState(row) = static_cast<float>(10 + server + 2 * row);
    records.push_back(writeShards(run, 1, fmt::format("s{}", server), {&shard}));
  }
  commit(records, 1);
  const Shard shard =
      loaded(Checkpoint::open(run), plan.parameters[0], {.first = 1, .stride = 3, .count = 2});
  EXPECT_THAT(std::vector(shard.row(0), shard.row(2)), ElementsAre(0, 0, 11, 0, 0, 14));
}

TEST_F(Loading, ChecksAFileBeforeItTakesAValueFromIt) {
  save(2, 1);
  std::fstream(run + "/checkpoint-1/server-1.safetensors").seekp(-1, std::ios::end).put('?');
  const Checkpoint checkpoint = Checkpoint::open(run);
  const auto named = HasSubstr("server-1.safetensors: error: this file is damaged: it fails");
  EXPECT_THAT(errorOf([&] { loaded(checkpoint, plan.parameters[0], {.count = 5}); }), named);
  EXPECT_THAT(errorOf([&] { checkpoint.exportSafetensors(dir.path("w"), IfExists::Refuse); }),
              named);
  EXPECT_FALSE(fs::exists(dir.path("w")));
}

TEST_F(Loading, RefusesAnotherModel) {
  save(2, 1);
  const auto refusal = [&](const ir::Parameter &parameter) {
    return errorOf([&] { loaded(Checkpoint::open(run), parameter, ir::wholeSlice(parameter)); });
  };
  EXPECT_THAT(refusal({.name = "w", .shape = {3, 2}}),
              HasSubstr("'w' has the shape [3,2], but this checkpoint holds it as [2,3]"));
  EXPECT_THAT(refusal({.name = "v", .shape = {4}}),
              HasSubstr("'v' has the shape [4], but this checkpoint has no parameter"));
}

TEST_F(Loading, KeepsThePositionStatisticsAndPlanWhateverTheirNames) {
  const std::string odd = "100% \"é\"\n\xff";
  std::vector<ir::Parameter> renamed(plan.parameters.begin(), plan.parameters.end());
  renamed[0].name = odd;
  renamed[0].state = {odd};
  plan.parameters = renamed;
  const runtime::TrainingPosition position{7, (int64_t{1} << 60) + 1, 2, 3};
  const runtime::Statistics statistics{
      {odd, {{odd, 0.1, 5e-324}, {"b", -1e300, std::numeric_limits<double>::infinity()}}}};
  const runtime::NamedNumbers numbers{{odd, 0.1},
                                      {"best", -std::numeric_limits<double>::infinity()}};
  runtime::commitCheckpoint(run, plan, position, statistics, writeFrom(2, 7), numbers);

  const Checkpoint checkpoint = Checkpoint::open(run);
  EXPECT_TRUE(checkpoint.position() == position);
  EXPECT_TRUE(checkpoint.statistics() == statistics);
  EXPECT_EQ(checkpoint.numbers(), numbers);
  plan.parameters[1].initial = {};
  EXPECT_TRUE(checkpoint.plan().parameters == plan.parameters);
  EXPECT_THAT(slotOf(loaded(checkpoint, plan.parameters[0], {.first = 3, .count = 1}), 1),
              ElementsAre(1006, 1007));
}

TEST_F(Loading, OpensTheNewestCommittedOneOrTheOneNamed) {
  EXPECT_THAT(errorOf([&] { Checkpoint::open(run); }), HasSubstr("no whole checkpoint"));
  save(1, 10);
  save(1, 9);
  writeFrom(1, 11);
  EXPECT_EQ(Checkpoint::open(run).position().step, 10);
  EXPECT_EQ(Checkpoint::open(run + "/").folder(), run + "/checkpoint-10");
  EXPECT_EQ(Checkpoint::open(run + "/checkpoint-9").position().step, 9);
  EXPECT_THAT(errorOf([&] { Checkpoint::open(run + "/checkpoint-11"); }),
              HasSubstr("manifest.json"));
}

TEST_F(Loading, NamesAFileThatIsMissingShortOrChanged) {
  save(2, 1);
  for (const char *name : {"manifest.json", "model.plan", "server-1.safetensors"}) {
    const std::string relative = fmt::format("run/checkpoint-1/{}", name);
    const std::string path = dir.path(relative), whole = readText(path);
    const auto expectNamed = [&] {
      EXPECT_THAT(errorOf([&] { Checkpoint::open(run).verify(); }), HasSubstr(name));
    };
    std::fstream file(path);
    for (std::streamoff index = std::ssize(whole); index-- > 0;) {
      file.seekp(index).put(static_cast<char>(whole[index] ^ 1)).flush();
      expectNamed();
      file.seekp(index).put(whole[index]).flush();
    }
    for (size_t size = whole.size(); size-- > 0;) {
      fs::resize_file(path, size);
      expectNamed();
    }
    fs::remove(path);
    expectNamed();
    dir.write(relative, whole);
  }
  EXPECT_EQ(Checkpoint::open(run).position().step, 1);
}

TEST_F(Loading, NeverFallsBackToAnOlderCheckpoint) {
  save(1, 1);
  save(1, 2);
  fs::resize_file(run + "/checkpoint-2/server-0.safetensors", 100);
  EXPECT_THAT(
      errorOf([&] { Checkpoint::open(run); }),
      HasSubstr("checkpoint-2/server-0.safetensors: error: this file is damaged: it is cut"));
}

TEST_F(Loading, RefusesANewerVersion) {
  dir.write("run/manifest.json", R"({"format": "shardc-checkpoint", "version": 5})");
  EXPECT_THAT(errorOf([&] { Checkpoint::open(run); }),
              AllOf(HasSubstr("version 5"), HasSubstr("newer shardc")));
}

TEST_F(Loading, ExportsWeightsAloneInTheModelsShapes) {
  // Larger than what the export holds at once, with rows that straddle its chunks.
  plan.parameters[0].shape = {100'000, 3};
  save(3, 1);
  const std::string file = dir.path("out.safetensors");
  Checkpoint::open(run).exportSafetensors(file, IfExists::Refuse);
  const std::vector<ir::StoredTensor> tensors = ir::readSafetensors(file);
  ASSERT_EQ(tensors.size(), 3U);
  EXPECT_EQ(tensors[0].name, "bias");
  EXPECT_TRUE(tensors[0].shape.empty());
  EXPECT_THAT(tensors[1].shape, ElementsAre(100'000, 3));
  std::vector<float> counting(300'000);
  std::iota(counting.begin(), counting.end(), 0.0F);
  EXPECT_TRUE(tensors[1].data.as<float>().vec() == counting);
  EXPECT_THAT(tensors[2].data.as<float>().vec(), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(errorOf([&] { Checkpoint::open(run).exportSafetensors(file, IfExists::Refuse); }),
              HasSubstr("already exists"));
}

// Every release must open this folder, so it is never written again.
TEST(StoredCheckpoint, Version1Opens) {
  const Checkpoint checkpoint = Checkpoint::open(sourcePath("tests/fixtures/formats/run-v1"));
  EXPECT_TRUE(checkpoint.position() == (runtime::TrainingPosition{12, 96, 1, 4}));
  EXPECT_TRUE(checkpoint.statistics() ==
              (runtime::Statistics{{"dense", {{"âge", 38.5, 0.1}, {"one", 1, 0}}}}));
  const ir::Module &plan = checkpoint.plan();
  EXPECT_EQ(plan.cluster.servers, 2);
  EXPECT_EQ(plan.job.value_or(ir::Job{}).train.batch, 8);

  const Shard items = loaded(checkpoint, plan.parameter("items"), {.count = 3});
  EXPECT_THAT(slotOf(items, 0), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(slotOf(items, 1), ElementsAre(1000, 1001, 1002, 1003, 1004, 1005));
  const Shard w = loaded(checkpoint, plan.parameter("w"), {.count = 4});
  EXPECT_THAT(slotOf(w, 0), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(slotOf(w, 1), ElementsAre(1000, 1001, 1002, 1003));
  EXPECT_THAT(slotOf(w, 2), ElementsAre(2000, 2001, 2002, 2003));
}

} // namespace
} // namespace shardc::test
