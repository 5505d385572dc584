#include "tests/runtime/checkpoint/saving.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <limits>
#include <set>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

std::set<std::string> namesIn(const std::string &folder) {
  std::set<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  return names;
}

TEST_F(Saving, WritesAFileForEachProcessThatHoldsSomething) {
  std::vector<std::string> records = writeFrom(2, 5);
  const Shard empty = zeroShard(plan.parameter("w"), {.count = 0});
  records.push_back(writeShards(run, 5, "server-2", {&empty}));
  records.push_back(writeShards(run, 5, "trainer-0", {}));
  EXPECT_FALSE(runtime::hasCheckpoint(run));
  commit(records, 5);
  EXPECT_TRUE(runtime::hasCheckpoint(run));
  EXPECT_THAT(
      namesIn(run + "/checkpoint-5"),
      ElementsAre("manifest.json", "model.plan", "server-0.safetensors", "server-1.safetensors"));
}

TEST_F(Saving, DoesNotDependOnTheOrderOfTheRecords) {
  save(2, 5);
  const std::string first = readText(run + "/checkpoint-5/manifest.json");
  run = dir.path("again");
  const std::vector<std::string> records = writeFrom(2, 5);
  commit({records[1], records[0]}, 5);
  EXPECT_EQ(readText(run + "/checkpoint-5/manifest.json"), first);
}

TEST_F(Saving, ReplacesAnAttemptButNeverACheckpoint) {
  writeFrom(3, 5);
  const std::vector<std::string> records = writeFrom(2, 5);
  commit(records, 5);
  EXPECT_THAT(errorOf([&] { writeFrom(1, 5); }), HasSubstr("already a checkpoint of step 5"));
  EXPECT_THAT(errorOf([&] { commit(records, 5); }), HasSubstr("already a checkpoint of step 5"));
  EXPECT_EQ(Checkpoint::open(run).position().step, 5);
}

TEST_F(Saving, RefusesATrainedWeightThatIsNotFinite) {
  for (const float bad :
       {std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity()}) {
    const Shard shard = filledShard(plan.parameter("items"), {.count = 5});
    shard.row(4)[1] = bad;
    EXPECT_THAT(errorOf([&] { writeShards(run, 8, "server-0", {&shard}); }, Fault::Failure),
                AllOf(HasSubstr("step 8"), HasSubstr("'items'"), HasSubstr("not finite")));
    EXPECT_THAT(namesIn(run + "/checkpoint-8"), ElementsAre());
  }
}

TEST_F(Saving, KeepsAFrozenWeightThatIsNotFinite) {
  plan.parameters = {{.name = "mask", .frozen = true}};
  Shard shard = zeroShard(plan.parameters[0], {.count = 1});
  *shard.row(0) = -std::numeric_limits<float>::infinity();
  commit({writeShards(run, 1, "trainer-0", {&shard})}, 1);
  *shard.row(0) = 0;
  Checkpoint::open(run).load(shard);
  EXPECT_EQ(*shard.row(0), -std::numeric_limits<float>::infinity());
}

TEST_F(Saving, CommitsOnlySlicesThatCoverEachParameterOnce) {
  struct Case {
    ir::Parameter saved;
    std::vector<ir::Slice> slices;
    const char *says;
  };
  const ir::Parameter items = plan.parameter("items");
  plan.parameters = {items};
  const std::vector<Case> cases{
      {items, {}, "hold 0 of the 5 rows of 'items'"},
      {items, {{0, 2, 3}}, "hold 3 of the 5 rows"},
      {items, {{0, 2, 3}, {2, 2, 2}}, "row 2 of 'items' is in two slices"},
      {items, {{0, 1, 3}, {2, 1, 2}}, "row 2 of 'items' is in two slices"},
      {items, {{0, 2, 3}, {3, 2, 2}}, "does not fit its shape [5,2]"},
      {items, {{0, 2, 3}, {1, 1, 2}}, "does not fit"},
      {{.name = "items", .shape = {5, 3}, .isTable = true, .state = {"sum_squares"}},
       {{0, 1, 5}},
       "does not fit"},
      {{"items", {5, 2}, false, true}, {{0, 1, 5}}, "lacks some of its optimizer state"},
  };
  for (const Case &bad : cases) {
    std::vector<std::string> records;
    for (const ir::Slice slice : bad.slices) {
      const Shard shard = zeroShard(bad.saved, slice);
      records.push_back(writeShards(run, 1, fmt::format("s{}", records.size()), {&shard}));
    }
    EXPECT_THAT(errorOf([&] { commit(records, 1); }, Fault::Failure), HasSubstr(bad.says));
  }
  EXPECT_FALSE(runtime::hasCheckpoint(run));
}

TEST_F(Saving, CommitsOnlyRecordsOfThisStepAndPlanWhoseFilesAreThere) {
  const std::vector<std::string> records = writeFrom(2, 1);
  const auto refusal = [&](const std::vector<std::string> &given, int64_t step) {
    return errorOf([&] { commit(given, step); }, Fault::Failure);
  };
  EXPECT_THAT(refusal(records, 2), HasSubstr("server-0.safetensors is from step 1"));
  EXPECT_THAT(refusal({records[0], records[0]}, 1), HasSubstr("two processes wrote server-0"));
  EXPECT_THAT(refusal({records[0], "{"}, 1), HasSubstr("a record that cannot be read"));
  plan.parameters.pop_back();
  EXPECT_THAT(refusal(records, 1), HasSubstr("'bias' is saved, but the plan has no such"));
  fs::remove(run + "/checkpoint-1/server-1.safetensors");
  EXPECT_THAT(refusal(records, 1), HasSubstr("server-1.safetensors is not there"));
  EXPECT_FALSE(runtime::hasCheckpoint(run));
}

// A limit on the size of files makes writes fail part of the way, as a full disk does.
TEST_F(Saving, AFullDiskIsNamedAndLeavesTheLastCheckpointWhole) {
  save(2, 1);
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const char *name : {"server-0.safetensors", "manifest.json"}) {
    const rlimit tight{.rlim_cur = fs::file_size(run + "/checkpoint-1/" + name) - 1,
                       .rlim_max = usual.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &tight);
    const std::string error = errorOf([&] { save(2, 2); }, Fault::Failure);
    ::setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_THAT(error,
                HasSubstr(fmt::format("checkpoint-2/{}: error: cannot write this file", name)));
    EXPECT_THAT(runtime::checkpointSteps(run), ElementsAre(1));
    EXPECT_NO_THROW(Checkpoint::open(run).verify());
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(Saving, KeepsTheNewestAndAnAttemptThatMayStillBeGoingOn) {
  for (const int step : {1, 3, 5, 10})
    save(1, step);
  writeFrom(1, 7);
  writeFrom(1, 11);
  dir.write("run/checkpoint-02/notes", "not ours");
  runtime::keepNewestCheckpoints(run, 2);
  EXPECT_THAT(namesIn(run),
              ElementsAre("checkpoint-02", "checkpoint-10", "checkpoint-11", "checkpoint-5"));
  EXPECT_THAT(runtime::checkpointSteps(run), ElementsAre(5, 10));
  runtime::discardUncommitted(run);
  EXPECT_THAT(namesIn(run), ElementsAre("checkpoint-02", "checkpoint-10", "checkpoint-5"));
}

TEST_F(Saving, RemovesNoFileThatItDidNotWrite) {
  dir.write("run/checkpoint-1/model.safetensors", "another trainer's");
  dir.write("run/checkpoint-2/download.partial", "the user's");
  dir.write("run/checkpoint-3", "a file");
  dir.write("run/checkpoint-500/model.safetensors", "another trainer's");
  writeFrom(1, 500);
  runtime::discardUncommitted(run);
  for (const int step : {2, 4, 5})
    save(1, step);
  runtime::keepNewestCheckpoints(run, 1);
  EXPECT_THAT(runtime::checkpointSteps(run), ElementsAre(5));
  EXPECT_THAT(namesIn(run), ElementsAre("checkpoint-1", "checkpoint-2", "checkpoint-3",
                                        "checkpoint-5", "checkpoint-500"));
  EXPECT_THAT(namesIn(run + "/checkpoint-1"), ElementsAre("model.safetensors"));
  EXPECT_THAT(namesIn(run + "/checkpoint-2"), ElementsAre("download.partial"));
  EXPECT_THAT(namesIn(run + "/checkpoint-500"), ElementsAre("model.safetensors"));
}

TEST_F(Saving, DropsALinkToACheckpointButNotItsFiles) {
  save(1, 1);
  std::filesystem::rename(run + "/checkpoint-1", dir.path("archived"));
  std::filesystem::create_directory_symlink(dir.path("archived"), run + "/checkpoint-1");
  save(1, 2);
  runtime::keepNewestCheckpoints(run, 1);
  EXPECT_THAT(namesIn(run), ElementsAre("checkpoint-2"));
  EXPECT_NO_THROW(Checkpoint::open(dir.path("archived")).verify());
}

TEST_F(Saving, ClearsAwayWhatAKilledWriterLeft) {
  dir.write("run/checkpoint-1/server-0.safetensors.0badf00d.partial", "half");
  save(1, 1);
  EXPECT_THAT(namesIn(run + "/checkpoint-1"),
              ElementsAre("manifest.json", "model.plan", "server-0.safetensors"));
}

TEST_F(Saving, ShowsProgressAllThroughALongSaveAndLoad) {
  constexpr int64_t kElements = int64_t{1} << 22;
  plan.parameters = {{.name = "w", .shape = {kElements}, .frozen = true}};
  Shard shard = zeroShard(plan.parameters[0], {.count = kElements});
  int calls = 0;
  commit({writeShards(run, 1, "trainer-0", {&shard}, [&] { ++calls; })}, 1);
  EXPECT_GE(std::exchange(calls, 0), 4);
  Checkpoint::open(run).load(shard, [&] { ++calls; });
  EXPECT_GE(calls, 8) << "for the checksum, and for the copy";
}

TEST_F(Saving, NamesAFolderThatCannotBeMade) {
  dir.write("run", "a file");
  EXPECT_THAT(errorOf([&] { save(1, 1); }, Fault::Failure),
              HasSubstr("run/checkpoint-1: error: cannot create this folder"));
}

} // namespace
} // namespace shardc::test
