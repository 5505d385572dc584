#include "runtime/comm/message.h"
#include "runtime/report/heads.h"
#include "runtime/report/metrics.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/topology.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static std::vector<float> fetchLabels(Executor &eval, const std::string &name) {
  const ir::Program &program = eval.program();
  if (program.typeOf(program.findOutput(name)->value).dtype == ir::DType::F32) {
    std::vector<float> values;
    eval.fetch(name, values);
    return values;
  }
  std::vector<int64_t> integers;
  eval.fetch(name, integers);
  return {integers.begin(), integers.end()};
}

/// Gives the metrics of each head.
static std::vector<Metrics> measureShare(RoleProcess &process, llvm::ArrayRef<Head> heads,
                                         const Dataset &dataset, const Statistics &statistics) {
  Executor &eval = process.executor(ir::phase::kEval);
  std::vector<Metrics> all(heads.size());
  std::vector<float> predictions;
  Sampler sampler = Sampler::forEvaluation(process.state(), dataset, statistics);
  while (const Batch *batch = sampler.next()) {
    process.run(eval, sampler.reader(), *batch);
    // Of ranks that hold stages, only the first gets the outputs.
    if (eval.program().outputs.empty())
      continue;
    for (const auto [head, metrics] : llvm::zip(heads, all)) {
      metrics.totals.examples += batch->rows;
      metrics.totals.loss += process.fetchLoss(eval, head.loss);
      if (head.scoring) {
        eval.fetch(head.prediction, predictions);
        metrics.add(*head.scoring, predictions, fetchLabels(eval, head.label));
      }
    }
  }
  return all;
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
  const std::vector<Head> heads =
      headsOf(*state.plan.findProgram(ir::Role::Trainer, ir::phase::kEval));
  std::vector<Metrics> all = measureShare(process, heads, dataset, statistics);
  if (state.self != kChief) {
    for (const Metrics &metrics : all)
      sendMetrics(state.channel, metrics);
    return std::nullopt;
  }
  std::vector<TestResult> results;
  for (const auto [head, metrics] : llvm::zip(heads, all)) {
    for (int trainer = 1; trainer < state.plan.cluster.trainers; ++trainer)
      metrics.merge(receiveMetrics(state.channel, Peer::trainer(trainer)));
    TestResult &result = results.emplace_back(metrics.result());
    result.name = head.name;
    if (!result.auc && !metrics.scores.isEmpty())
      warn(dataset.files.front(), "the labels are all alike, so there is no AUC; if the label "
                                  "has `positive`, check its spelling against the cells");
  }
  TestResult whole = results.front();
  whole.outputs.assign(results.begin() + 1, results.end());
  return whole;
}

} // namespace shardc::runtime
