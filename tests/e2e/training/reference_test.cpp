#include "ir/support/enum_names.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/spread.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

class Reference : public testing::TestWithParam<std::string> {};

TEST_P(Reference, LandsOnPyTorchsWeightsAndMetrics) {
  for (const ir::Cluster &cluster :
       {ir::Cluster{}, syncCluster(1, 1), syncCluster(3, 2),
        syncCluster(7, 3, ir::Layout::SplitDense), allreduceCluster(1), allreduceCluster(3),
        allreduceCluster(7), hybridCluster(1, 1), hybridCluster(3, 2), hybridCluster(7, 3)}) {
    SCOPED_TRACE(fmt::format("{} with {}", testNameOf(cluster), cluster.trainers));
    const Outcome outcome = train(referenceFile(GetParam()), cluster);
    expectReference(GetParam(), outcome.weights, toJson(outcome.result));
  }
}

TEST_P(Reference, LandsThereWithItsTablesSpread) {
  for (const Spread spread : kSpreads)
    for (const int trainers : kSpreadTrainers) {
      SCOPED_TRACE(fmt::format("{} on {}", nameOf(spread), trainers));
      const Outcome outcome = trainPlan(compileSpread(referenceFile(GetParam()), spread, trainers));
      expectReference(GetParam(), outcome.weights, toJson(outcome.result));
    }
}

INSTANTIATE_TEST_SUITE_P(Cases, Reference, testing::ValuesIn(referenceCases()),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
