#include "ir/forms/safetensors.h"
#include "ir/forms/text_form.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

struct Resizing : testing::Test {
  /// A step moves the row half-way to the label.
  Resizing() {
    job.model = R"(
parameter items : f32[2] = [3, 4]
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[2]
  %y = lookup %items, %id {ids = from_end} : f32[B]
  return %y
})";
    job.optimizer = "rule = 'sgd'\nlr = 0.25";
    job.rows = "id,label\n4,9\n";
    job.train += "\n[tables.items]\n";
  }

  std::string fileWith(const std::string &keys) const {
    SmallJob changed = job;
    changed.train += keys;
    return changed.write(dir);
  }

  static constexpr const char *kFiveRows =
      "rows = 5\ninit = { kind = 'uniform', low = 1, high = 1 }";
  TempDir dir;
  SmallJob job = lookupJob("");
};

TEST_F(Resizing, KeepsTheModelsRowsAndDrawsTheRest) {
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(2, 3), geoCluster(1, 2, 2)})
    EXPECT_THAT(train(fileWith(kFiveRows), cluster).weights.at("items"),
                ElementsAre(3, 4, 1, 1, 5));
}

TEST_F(Resizing, MayCutATableShort) {
  job.rows = "id,label\n0,9\n";
  EXPECT_THAT(train(fileWith("rows = 1")).weights.at("items"), ElementsAre(6));
}

TEST_F(Resizing, TakesWeightsOfTheModelsHeightOrItsOwn) {
  job.modelKeys = "weights = 'w.safetensors'";
  const auto trainedFrom = [&](const std::vector<float> &values) {
    ir::SafetensorsWriter writer(
        dir.path("w.safetensors"), IfExists::Replace,
        {{.name = "items", .dtype = "F32", .shape = {std::ssize(values)}}});
    writer.writeValues<float>(values);
    writer.commit();
    return train(fileWith(kFiveRows)).weights.at("items");
  };
  EXPECT_THAT(trainedFrom({7, 8}), ElementsAre(7, 8, 1, 1, 5));
  EXPECT_THAT(trainedFrom({5, 6, 7, 8, 7}), ElementsAre(5, 6, 7, 8, 8));
  EXPECT_THAT(errorOf([&] { trainedFrom({1, 2, 3, 4, 5, 6}); }), HasSubstr("but [5] in the model"));
}

TEST_F(Resizing, ToABillionRowsKeepsThePlanSmallAndReadable) {
  const ir::Module plan = compile(fileWith("rows = 1_000_000_000"), syncCluster(2, 3));
  EXPECT_EQ(plan.parameter("items").rows(), 1'000'000'000);
  EXPECT_THAT(plan.parameter("items").initial.as<float>().vec(), ElementsAre(3, 4));
  EXPECT_TRUE(ir::parseText(ir::printText(plan), "plan.ir").parameters == plan.parameters);
}

TEST_F(Resizing, RefusesTooManyRowsAndATableThatIsReadWhole) {
  EXPECT_THAT(errorOf([&] { compile(fileWith("rows = 9223372036854775807"), {}); }),
              HasSubstr("'items' can have at most 1099511627776 rows"));
  job.model.insert(job.model.find("  return"),
                   "  %total = reduce_sum %items {axes = [0]} : f32[]\n");
  EXPECT_THAT(errorOf([&] { compile(fileWith("rows = 5"), {}); }),
              HasSubstr("`rows` cannot resize 'items', since reduce_sum"));
}

} // namespace
} // namespace shardc::test
