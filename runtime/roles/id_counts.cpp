#include "runtime/roles/id_counts.h"

#include "runtime/data/fitting.h"
#include "runtime/executor/early_run.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <unordered_set>

namespace shardc::runtime {

std::map<std::string, IdCounts> countDistinctIds(const ir::Module &plan) {
  constexpr int kGlobalBatches = 4;
  const ir::Job &job = jobOf(plan);
  const std::optional<EarlyProgram> early =
      EarlyProgram::of(plan, programOf(plan, ir::Role::Trainer, ir::phase::kStep));
  if (!early || job.data.train.empty() ||
      llvm::any_of(job.data.inputs, std::mem_fn(&ir::InputSpec::isSampled)))
    return {};
  const Dataset rows = openDatasetFor(plan, ir::phase::kStep, job.data.train);
  const Statistics statistics = neutralStatistics(rows);
  BatchReader reader(rows, statistics, {.batch = plan.bound(ir::Dim::batch())});
  const std::unique_ptr<Channel> channel = InProcessNetwork().join({.self = kChief});
  RoleState state{.plan = plan, .self = kChief, .channel = *channel};
  const std::unique_ptr<Device> cpu = makeCpuDevice(1);
  Executor executor(early->program, state, *cpu);

  std::map<std::string, IdCounts> sums;
  std::map<std::string, std::unordered_set<int64_t>> ofGlobalBatch;
  std::vector<const void *> inputs;
  int local = 0, global = 0;
  for (const Batch *batch = nullptr;
       local < kGlobalBatches * plan.cluster.trainers && (batch = reader.next()) != nullptr;
       ++local) {
    if (local % plan.cluster.trainers == 0) {
      ofGlobalBatch.clear();
      ++global;
    }
    early->chooseInputs(batch->inputs, inputs);
    executor.run(inputs, batch->rows);
    for (const ir::Op &op : early->program.ops) {
      if (!op.is("distinct_ids"))
        continue;
      const auto &table = op.get<std::string>("parameter");
      for (const int64_t id : executor.tensorOf(op.results.front()).integers()) {
        ++sums[table].inLocalBatch;
        sums[table].inGlobalBatch += ofGlobalBatch[table].insert(id).second ? 1 : 0;
      }
    }
  }
  for (IdCounts &counts : llvm::make_second_range(sums)) {
    counts.inLocalBatch /= local;
    counts.inGlobalBatch /= global;
  }
  return sums;
}

} // namespace shardc::runtime
