// `export --since`. tests/ir/export/check_serving.py applies deltas with tools/serve.py.
#include "ir/forms/safetensors.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/optimizer_jobs.h"
#include "tests/support/harness/weights.h"

#include <filesystem>
#include <random>

namespace shardc::test {
namespace {

/// The bytes of each row, by id.
using RowBytes = std::map<uint64_t, std::string>;
using Parameters = std::map<std::string, RowBytes>;

/// An export or a delta, in which a plain tensor's row i has the id i.
struct Exported {
  explicit Exported(const std::string &file) {
    std::map<std::string, ir::StoredTensor> tensors;
    for (const ir::StoredTensor &tensor : ir::readSafetensors(file))
      tensors[tensor.name] = tensor;
    for (const auto &[name, tensor] : tensors) {
      const std::string stem = name.substr(0, name.rfind('.'));
      if (name.ends_with(".removed"))
        removed[stem] = tensor.data.as<uint64_t>().vec();
      if (tensor.dtype != "F32")
        continue;
      RowBytes &rows = parameters[stem];
      const size_t count = tensor.shape.empty() ? 1 : tensor.shape.front();
      for (size_t row = 0; row < count; ++row) {
        const size_t size = tensor.data.size() / count;
        rows[stem == name ? row : tensors.at(stem + ".ids").data.as<uint64_t>()[row]] =
            tensor.data.view().substr(row * size, size);
      }
    }
  }

  Parameters appliedTo(Parameters base) const {
    Parameters result = parameters;
    for (const auto &[table, ids] : removed) {
      for (const uint64_t id : ids)
        EXPECT_EQ(base[table].erase(id), 1);
      result[table].merge(base[table]);
    }
    return result;
  }

  Parameters parameters;
  std::map<std::string, std::vector<uint64_t>> removed;
};

class Delta : public testing::Test {
protected:
  Words exportOf(const std::string &run) const {
    return {"export", dir.path(run), "--force", "-o", dir.path("out.safetensors")};
  }
  Words since(const std::string &run) const { return {"--since", dir.path(run)}; }

  Exported exported(const Words &command) const {
    outputOf(command);
    return Exported(dir.path("out.safetensors"));
  }

  /// Checks that the delta gives the later export, and holds no row that stayed the same.
  Exported checkedDelta(const std::string &earlier, const std::string &later) const {
    Parameters base = exported(exportOf(earlier)).parameters;
    Exported delta = exported(exportOf(later) + since(earlier));
    EXPECT_TRUE(delta.appliedTo(base) == exported(exportOf(later)).parameters);
    for (const auto &[table, ids] : delta.removed)
      for (const auto &[id, row] : delta.parameters.at(table))
        EXPECT_NE(base[table][id], row) << table << " " << id;
    return delta;
  }

  /// Has a fixed table `items`, a hashed one `users`, and a weight of this name.
  static SmallJob shopJob(int items, const std::string &usersKeys, const std::string &weight = "w",
                          int width = 2) {
    return {.model = fmt::format(R"(
parameter items : f32[{0},{2}] init normal {{std = 1}}
parameter users : f32[1,{2}] init normal {{std = 1}}
parameter {1} : f32[{2}] init normal {{std = 1}}
program @model.forward(%user: i64[B], %item: i64[B]) {{
  %items = read {{parameter = items}} : f32[{0},{2}]
  %users = read {{parameter = users}} : f32[1,{2}]
  %w = read {{parameter = {1}}} : f32[{2}]
  %u = lookup %users, %user : f32[B,{2}]
  %i = lookup %items, %item : f32[B,{2}]
  %both = mul %u, %i : f32[B,{2}]
  %scaled = mul %both, %w : f32[B,{2}]
  %y = reduce_sum %scaled {{axes = [1]}} : f32[B]
  return %y
}})",
                                 items, weight, width),
            .rows = "user,item,label\n0,0,1\n-5,1,0\n",
            .optimizer = "rule = 'adagrad'",
            .inputs = "user.columns = 'user'\nitem.columns = 'item'",
            .train = "batch = 100\n[tables.users]\nkind = 'hashed'\n" + usersKeys};
  }

  void trainDay(const SmallJob &job, const std::string &out, const std::string &from = "",
                const Words &flags = {}) const {
    outputOf(Words{"run", job.write(dir), "--out", dir.path(out)} + flags +
             (from.empty() ? Words{} : Words{"--init-from", dir.path(from)}));
  }

  TempDir dir;
};

TEST_F(Delta, TwoOfThemTurnTheFirstDaysExportIntoTheThirds) {
  std::mt19937 random(1);
  const auto day = [&](int items, int rows, int users, const std::string &weight) {
    SmallJob job = shopJob(items, "max_rows = 2100\nexpire_after = 40", weight);
    for (int row = 0; row < rows; ++row)
      job.rows += fmt::format("{},{},{}\n", random() % users, random() % items, random() % 2);
    return job;
  };
  // The first day fills `users`, the second evicts from it, and on the third rows expire.
  trainDay(day(3000, 3000, 100'000, "w"), "1", "", onCluster(2, 3));
  trainDay(day(3500, 200, 100'000, "w"), "2", "1");
  trainDay(day(4000, 3000, 50, "v"), "3", "2", onCluster(3, 2));

  const Exported second = checkedDelta("1", "2"), third = checkedDelta("2", "3");
  const Parameters last = exported(exportOf("3")).parameters;
  EXPECT_TRUE(third.appliedTo(second.appliedTo(exported(exportOf("1")).parameters)) == last);
  EXPECT_THAT(second.parameters.at("items").size(), AllOf(testing::Gt(500), testing::Le(702)));
  EXPECT_THAT(second.removed.at("users").size(), AllOf(testing::Gt(100), testing::Le(202)));
  EXPECT_LT(last.at("users").size(), 1200);
  checkedDelta("1", "3");
}

TEST_F(Delta, OfACheckpointWithItselfHoldsOnlyTheDenseParameters) {
  trainDay(shopJob(5, ""), "1");
  const Exported delta = checkedDelta("1", "1");
  EXPECT_EQ(delta.parameters.at("items").size() + delta.parameters.at("users").size(), 0);
  EXPECT_EQ(delta.parameters.at("w").size(), 2);
}

TEST_F(Delta, FollowsTablesThatStartAfreshInAnotherShapeOrKind) {
  trainDay(shopJob(5, ""), "1");
  SmallJob job = shopJob(3, "", "w", 4);
  job.modelKeys = "fresh = ['items', 'users', 'w']";
  job.rows = "user,item,label\n0,0,1\n";
  job.train = "[tables.items]\nkind = 'hashed'";
  trainDay(job, "2", "1");
  EXPECT_THAT(checkedDelta("1", "2").removed.at("items"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(checkedDelta("2", "1").removed.at("items"), ElementsAre());
}

TEST_F(Delta, HoldsOnlyTheParametersThatAreNamed) {
  trainDay(shopJob(5, ""), "1");
  trainDay(shopJob(5, ""), "2", "1");
  EXPECT_THAT(exported(exportOf("2") + since("1") + Words{"--parameter", "users"}).parameters,
              ElementsAre(testing::Pair("users", testing::SizeIs(2))));
}

TEST_F(Delta, JoinsAnyTwoCheckpointsOfARunAndItsResumptions) {
  SmallJob job = shopJob(5, "");
  job.train.insert(0, "epochs = 9\n");
  trainDay(job, "run", "", {"--steps", "2", "--checkpoint-every", "1", "--keep-checkpoints", "9"});
  trainDay(job, "run", "", Words{"--steps", "3", "--resume"} + onCluster(1, 2));
  EXPECT_EQ(checkedDelta("run/checkpoint-1", "run").parameters.at("items").size(), 2);
}

TEST_F(Delta, AgainstAnUnrelatedRunIsRefused) {
  SmallJob job = shopJob(5, "");
  trainDay(job, "1");
  job.train.insert(0, "seed = 99\n");
  trainDay(job, "other");
  trainDay(job, "2", "1");
  EXPECT_THAT(refusalOf(exportOf("2") + since("other")),
              AllOf(HasSubstr("unrelated runs"), HasSubstr("give --since")));
  EXPECT_FALSE(std::filesystem::exists(dir.path("out.safetensors")));
}

TEST_F(Delta, MayStartFromACheckpointOfVersion1) {
  std::filesystem::copy(sourcePath("tests/fixtures/formats/run-v1-adam"), dir.path("old"),
                        std::filesystem::copy_options::recursive);
  trainDay(threeAdamsJob(""), "next", "old");
  EXPECT_EQ(checkedDelta("old", "next").parameters.at("items").size(), 2);
  EXPECT_EQ(shardc(exportOf("next") + since("old")).err, "");

  trainDay(threeAdamsJob(""), "other");
  checkedDelta("old", "other");
  EXPECT_THAT(shardc(exportOf("other") + since("old")).err, HasSubstr("nothing shows whether"));
  trainDay(SmallJob(), "foreign");
  EXPECT_THAT(refusalOf(exportOf("foreign") + since("old")), HasSubstr("unrelated runs"));
}

TEST_F(Delta, IsNeitherAModelNorAChoiceOfIds) {
  trainDay(shopJob(5, ""), "1");
  EXPECT_THAT(refusalOf(Words{"export", dir.path("1"), "-o", dir.path("m.onnx")} + since("1")),
              HasSubstr("--since: error: a delta holds weights"));
  EXPECT_THAT(refusalOf(exportOf("1") + since("1") +
                        Words{"--parameter", "users", "--ids", dir.write("ids", "0\n")}),
              HasSubstr("--ids cannot choose them"));
}

} // namespace
} // namespace shardc::test
