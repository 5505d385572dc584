#include "ir/core/feeds.h"
#include "runtime/metrics/heads.h"
#include "runtime/metrics/metrics.h"
#include "runtime/roles/control.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/retrieval.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/side_feeds.h"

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

/// The job's loss that a head scores. Null for the sum of several, and for a model's own.
static const ir::LossSpec *lossOfHead(const ir::Job &job, size_t head) {
  if (job.losses.size() == 1)
    return &job.losses.front();
  return head > 0 && head <= job.losses.size() ? &job.losses[head - 1] : nullptr;
}

/// Gives the metrics of each head.
static std::vector<Metrics> measureLocalRows(RoleProcess &process, llvm::ArrayRef<Head> heads,
                                             const Dataset &dataset, const Statistics &statistics) {
  Executor &eval = process.executor(ir::phase::kEval);
  const ir::Job &job = jobOf(process.state().plan);
  std::vector<Metrics> all(heads.begin(), heads.end());
  std::vector<float> predictions;
  Sampler sampler = Sampler::forEvaluation(process.state(), dataset, statistics,
                                           process.inputFor(ir::phase::kEval));
  while (const Batch *batch = sampler.next()) {
    process.run(eval, sampler.reader(), *batch);
    // Of ranks that hold stages, only the first gets the outputs.
    if (eval.program().outputs.empty())
      continue;
    for (const auto [index, head, metrics] : llvm::enumerate(heads, all)) {
      metrics.totals.examples += batch->rows;
      metrics.totals.loss += process.fetchLoss(eval, head.loss);
      if (head.scoring) {
        eval.fetch(head.prediction, predictions);
        const ir::LossSpec *loss = lossOfHead(job, index);
        metrics.add(predictions, fetchLabels(eval, head.label),
                    columnOf<float>(dataset, *batch, loss != nullptr ? loss->sampleWeight : ""),
                    columnOf<uint64_t>(dataset, *batch, kGroupFeed));
      }
    }
  }
  return all;
}

static void sendMetrics(const Control &link, Metrics &metrics) {
  link.notifyBytes(control::kMetrics, pack(metrics.totals));
  for (TaskTotals &task : metrics.tasks) {
    link.notifyBytes(control::kMetrics, pack(task.sums));
    for (RankedScores *scores : {&task.positives, &task.negatives})
      link.notifyBytes(control::kMetrics, bytesOf(scores->sorted()));
    for (std::vector<GroupedScore> *scores : {&task.groupedPositives, &task.groupedNegatives})
      if (metrics.head.hasGroups)
        link.notifyBytes(control::kMetrics, bytesOf(llvm::ArrayRef(*scores)));
  }
}

template <typename T> static llvm::ArrayRef<T> arrayIn(const Payload &message) {
  return {reinterpret_cast<const T *>(message.data()), message.size() / sizeof(T)};
}

static void mergeMetricsFrom(const Control &link, Peer from, Metrics &metrics) {
  const auto totals = unpack<Metrics::Totals>(link.receive(control::kMetrics, from).text());
  metrics.totals.examples += totals.examples;
  metrics.totals.loss += totals.loss;
  for (TaskTotals &task : metrics.tasks) {
    task.merge(unpack<TaskTotals::Sums>(link.receive(control::kMetrics, from).text()));
    for (RankedScores *scores : {&task.positives, &task.negatives})
      scores->add(arrayIn<RankedScores::Entry>(link.receive(control::kMetrics, from)));
    for (std::vector<GroupedScore> *scores : {&task.groupedPositives, &task.groupedNegatives})
      if (metrics.head.hasGroups)
        llvm::append_range(*scores, arrayIn<GroupedScore>(link.receive(control::kMetrics, from)));
  }
}

static void nameColumns(TestResult &result, const ir::Job &job, const ir::LossSpec *loss) {
  const std::optional<ir::InputSpec> label =
      loss != nullptr ? findEntry(job.data, loss->label) : std::nullopt;
  if (label && label->columns.size() == result.columns.size())
    for (auto [column, name] : llvm::zip_equal(result.columns, label->columns))
      column.name = name;
}

/// One warning is enough for an output of many columns.
static void warnOfMissingAuc(const Dataset &dataset, Metrics &metrics, const TestResult &result) {
  if (metrics.head.hasGroups && result.auc && !result.gauc)
    warn(dataset.files.front(), "there is no `gauc`, since no group has rows of both classes");
  const auto lacking = llvm::find_if(result.columns, [](const auto &each) { return !each.auc; });
  if (!metrics.head.isBinary || (result.auc && lacking == result.columns.end()))
    return;
  const ptrdiff_t column = lacking - result.columns.begin();
  const bool hasPositives = llvm::any_of(metrics.tasks[column].positives.sorted(),
                                         [](const auto &entry) { return entry.weight != 0; });
  const std::string output = result.name.empty() ? "the output" : "'" + result.name + "'";
  warn(dataset.files.front(),
       fmt::format("{}{} has no AUC, which needs both classes: no scored row has a label {}{}",
                   result.columns.empty() ? "" : fmt::format("column {} of ", column), output,
                   hasPositives ? "below 0.5" : "of 0.5 or more",
                   result.auc ? "; `auc` is the mean of the columns that have one" : ""));
}

std::optional<TestResult> evaluate(RoleProcess &process, const Dataset &dataset,
                                   const Statistics &statistics, KeepAlive *keepAlive) {
  const RoleState &state = process.state();
  const ir::Job &job = jobOf(state.plan);
  const std::vector<Head> heads =
      headsOf(state.plan, programOf(state.plan, ir::Role::Trainer, ir::phase::kEval));
  std::vector<Metrics> all = measureLocalRows(process, heads, dataset, statistics);
  std::vector<RetrievalResult> retrieval;
  if (job.ranksCandidates())
    retrieval = measureRetrieval(process, dataset, statistics);
  if (state.self != kChief) {
    for (Metrics &metrics : all)
      sendMetrics(controlOf(state), metrics);
    return std::nullopt;
  }
  std::vector<TestResult> results;
  for (const auto [index, metrics] : llvm::enumerate(all)) {
    for (int trainer = 1; trainer < state.plan.cluster.trainers; ++trainer)
      mergeMetricsFrom(controlOf(state), Peer::trainer(trainer), metrics);
    // Sorting the scores of a large set can outlast the other roles' timeout.
    const auto finish = [&own = metrics] { return own.result(); };
    TestResult &result =
        results.emplace_back(keepAlive != nullptr ? keepAlive->during(finish) : finish());
    nameColumns(result, job, lossOfHead(job, index));
    warnOfMissingAuc(dataset, metrics, result);
  }
  TestResult whole = results.front();
  whole.outputs.assign(results.begin() + 1, results.end());
  whole.retrieval = std::move(retrieval);
  return whole;
}

} // namespace shardc::runtime
