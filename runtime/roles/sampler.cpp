#include "runtime/roles/sampler.h"

#include "runtime/roles/role_process.h"

namespace shardc::runtime {

Sampler::Sampler(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
                 int64_t batchesDone)
    : reader_(dataset, statistics, sampling) {
  for (int64_t batch = 0; batch < batchesDone; ++batch)
    reader_.next();
}

Sampler Sampler::forTraining(RoleState &state, const Dataset &dataset, const Statistics &statistics,
                             int64_t epoch, int64_t batchesDone) {
  const ir::TrainSpec &spec = jobOf(state.plan).train;
  Sampling sampling = samplingFor(state);
  sampling.shuffleWindow = spec.shuffle ? spec.shuffleWindow : 0;
  sampling.seed = spec.seed;
  sampling.epoch = epoch;
  sampling.dropLast = spec.dropLast;
  return {dataset, statistics, sampling, batchesDone};
}

Sampler Sampler::forEvaluation(RoleState &state, const Dataset &dataset,
                               const Statistics &statistics) {
  return {dataset, statistics, samplingFor(state), 0};
}

} // namespace shardc::runtime
