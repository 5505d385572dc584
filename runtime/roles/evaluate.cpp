#include "runtime/comm/message.h"
#include "runtime/report/metrics.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/topology.h"

namespace shardc::runtime {

static std::vector<float> fetchLabels(Executor &eval) {
  const ir::Program &program = eval.program();
  if (program.typeOf(program.findOutput(ir::output::kLabel)->value).dtype == ir::DType::F32) {
    std::vector<float> values;
    eval.fetch(ir::output::kLabel, values);
    return values;
  }
  std::vector<int64_t> integers;
  eval.fetch(ir::output::kLabel, integers);
  return {integers.begin(), integers.end()};
}

static Metrics measureShare(RoleProcess &process, const Dataset &dataset,
                            const Statistics &statistics) {
  Executor &eval = process.executor(ir::phase::kEval);
  const std::optional<Scoring> scoring = scoringOf(eval.program());
  Metrics metrics;
  std::vector<float> predictions;
  Sampler sampler = Sampler::forEvaluation(process.state(), dataset, statistics);
  while (const Batch *batch = sampler.next()) {
    process.run(eval, sampler.reader(), *batch);
    metrics.totals.examples += batch->rows;
    metrics.totals.loss += process.fetchLoss(eval);
    if (scoring) {
      eval.fetch(ir::output::kPrediction, predictions);
      metrics.add(*scoring, predictions, fetchLabels(eval));
    }
  }
  return metrics;
}

static void sendMetrics(Channel &channel, const Metrics &metrics) {
  sendValues(channel, kChief, control::kMetrics, llvm::ArrayRef(metrics.totals));
  sendValues<int64_t>(channel, kChief, control::kMetrics, metrics.scores.toNumbers());
}

static Metrics receiveMetrics(Channel &channel, Peer from) {
  const Metrics::Totals totals =
      MessageReader(channel, from, control::kMetrics).take<Metrics::Totals>(1).front();
  const Payload scores = channel.receive(from, control::kMetrics);
  return {.totals = totals,
          .scores = ScoreHistogram::fromNumbers(reinterpret_cast<const int64_t *>(scores.data()),
                                                scores.size() / sizeof(int64_t))};
}

std::optional<TestResult> evaluate(RoleProcess &process, const Dataset &dataset,
                                   const Statistics &statistics) {
  const RoleState &state = process.state();
  Metrics metrics = measureShare(process, dataset, statistics);
  if (state.self != kChief) {
    sendMetrics(state.channel, metrics);
    return std::nullopt;
  }
  for (int trainer = 1; trainer < state.plan.cluster.trainers; ++trainer)
    metrics.merge(receiveMetrics(state.channel, Peer::trainer(trainer)));
  const TestResult result = metrics.result();
  if (!result.auc && !metrics.scores.isEmpty())
    warn(dataset.files.front(), "the test labels are all alike, so there is no AUC; if the label "
                                "has `positive`, check its spelling against the cells");
  return result;
}

} // namespace shardc::runtime
