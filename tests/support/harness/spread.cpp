#include "tests/support/harness/spread.h"

#include "passes/pipeline.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/load.h"

namespace shardc::test {

using namespace ir;

Module compileSpread(const std::string &jobFile, Spread spread, int trainers) {
  if (spread == Spread::Sharded)
    return compile(jobFile, shardedCluster(trainers));
  if (spread == Spread::Auto)
    return tools::loadPlan(jobFile, {.mode = Mode::Auto,
                                     .trainers = trainers,
                                     .servers = trainers == 3 ? std::optional(2) : std::nullopt});
  constexpr std::array kTurns{Placement::Sharded, Placement::Servers, Placement::Replicated};
  Module model = tools::loadJob(jobFile);
  std::vector<TableSpec> &specs = model.job->tables;
  size_t turn = trainers == 7 ? 2 : 0;
  const Module local = compile(jobFile, {});
  for (const Parameter &table : local.parameters) {
    if (!table.isTable)
      continue;
    const auto given = std::ranges::find(specs, table.name, &TableSpec::name);
    TableSpec &spec = given != specs.end() ? *given : specs.emplace_back();
    spec.name = table.name;
    spec.placement = kTurns.at(turn++ % kTurns.size());
  }
  model.cluster = trainers == 3 ? syncCluster(trainers, 2) : hybridCluster(trainers, 2);
  passes::compileForTraining(model);
  return model;
}

} // namespace shardc::test
