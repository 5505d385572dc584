#include "runtime/roles/retrieval.h"

#include "ir/support/diagnostics.h"
#include "ir/support/text.h"
#include "runtime/metrics/top_k.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/sampler.h"

#include <cmath>

namespace shardc::runtime {
namespace {

class RetrievalRun {
public:
  RetrievalRun(RoleProcess &process, const Dataset &scored, const Statistics &statistics)
      : process_(process), state_(process.state()), spec_(*jobOf(state_.plan).retrieval),
        scored_(scored), statistics_(statistics) {
    const ir::Program &tower = programOf(state_.plan, ir::Role::Trainer, ir::phase::kQueries);
    width_ = staticProduct(tower.typeOf(tower.outputs.at(0).value).shape);
  }

  std::vector<RetrievalResult> run() {
    RetrievalSums sums = rank(exchange(collectQueries()));
    if (state_.self != kChief) {
      control_.notifyBytes(control::kMetrics, pack(sums));
      return {};
    }
    for (const Payload &other : control_.gather(control::kMetrics))
      sums.add(unpack<RetrievalSums>(other.text()));
    if (sums.queries == 0)
      throw badInput(spec_.place,
                     "no row of {} has a right item: each has a label of 0, or no '{}'",
                     quotedList(scored_.files, "or"), spec_.key)
          .fix("give scored rows with other labels; a model that returns its loss needs no label");
    return sums.means(spec_.k);
  }

private:
  /// False on a rank of `staged` that gets no outputs.
  bool runTower(const char *phase, const BatchReader &reader, const Batch &batch) {
    Executor &tower = process_.executor(phase);
    process_.run(tower, reader, batch);
    if (tower.program().outputs.empty())
      return false;
    tower.fetch(ir::output::kVector, vectors_);
    const auto odd = llvm::find_if(vectors_, [](float value) { return !std::isfinite(value); });
    if (odd != vectors_.end())
      throw UnscorableRows(
          failure(reader.placeOf((odd - vectors_.begin()) / width_),
                  "this row's vector is not finite")
              .fix("look here for a huge value; if there is none, train again with a lower `lr`"));
    return true;
  }

  llvm::ArrayRef<float> vectorOf(int64_t row) const {
    return llvm::ArrayRef(vectors_).slice(row * width_, width_);
  }

  QueryCollector collectQueries() {
    auto [reading, feeds] = readingOf(state_.plan, ir::phase::kQueries);
    const Dataset rows = withOtherFeeds(scored_, reading, std::move(feeds));
    QueryCollector queries(width_);
    // The pass for the loss has reported any skipped rows.
    const Quiet quiet;
    Sampler sampler =
        Sampler::forEvaluation(state_, rows, statistics_, process_.inputFor(ir::phase::kQueries));
    while (const Batch *batch = sampler.next()) {
      if (!runTower(ir::phase::kQueries, sampler.reader(), *batch))
        continue;
      const auto groups = columnOf<uint64_t>(rows, *batch, kQueryFeed);
      const auto groupOf = [&](int64_t row) -> uint64_t {
        return groups.empty() ? batch->firstPosition + row : groups[row];
      };
      for (int64_t row = 0; row < batch->rows; ++row)
        queries.addRow(groupOf(row), batch->firstPosition + row, vectorOf(row));
      forEachRightItem(rows, *batch, [&](int64_t row, uint64_t key) {
        queries.addRightItem({.group = groupOf(row), .key = key});
      });
    }
    return queries;
  }

  /// Gives this trainer's own queries.
  QueryList exchange(QueryCollector queries) {
    if (state_.self != kChief) {
      control_.notifyBytes(control::kMetrics, pack(std::move(queries).all()));
      return unpack<QueryList>(control_.receive(control::kOwnQueries).text());
    }
    const ir::Cluster &cluster = state_.plan.cluster;
    for (int rank = 1; rank < cluster.trainers; ++rank) {
      queries.add(
          unpack<QueryList>(control_.receive(control::kMetrics, Peer::trainer(rank)).text()));
      state_.channel.noteProgress();
    }
    std::vector<QueryList> parts = std::move(queries).split(cluster.localBatches());
    parts.resize(cluster.trainers);
    for (int rank = 1; rank < cluster.trainers; ++rank)
      control_.sendBytes(control::kOwnQueries, Peer::trainer(rank), pack(parts[rank]));
    if (parts.front().hasDisagreement)
      warn(spec_.place, fmt::format("rows with the same '{}' give different vectors; each query "
                                    "takes that of its first row",
                                    spec_.groupBy));
    return std::move(parts.front());
  }

  RetrievalSums rank(QueryList queries) {
    const InputOptions input = process_.inputFor(ir::phase::kCandidates);
    const GroupItems &seen = process_.catalog().seenItems(
        scored_, queries.groups, {.workers = input.workers, .onProgress = input.onProgress});
    TopK best(std::move(queries),
              {.ranks = spec_.k, .width = width_, .seen = seen, .onProgress = input.onProgress});
    const Dataset items = process_.catalog().towerRows();
    BatchReader reader(items, statistics_, {.batch = state_.plan.bound(ir::Dim::batch())}, input);
    while (const Batch *batch = reader.next())
      if (runTower(ir::phase::kCandidates, reader, *batch))
        forEachKey(items, *batch, [&](int64_t row, uint64_t key) { best.add(key, vectorOf(row)); });
    return best.finish();
  }

  RoleProcess &process_;
  RoleState &state_;
  Control control_ = controlOf(state_);
  const ir::RetrievalSpec &spec_;
  const Dataset &scored_;
  const Statistics &statistics_;
  int64_t width_ = 0;
  /// Of the last batch.
  std::vector<float> vectors_;
};

} // namespace

std::vector<RetrievalResult> measureRetrieval(RoleProcess &process, const Dataset &scored,
                                              const Statistics &statistics) {
  return RetrievalRun(process, scored, statistics).run();
}

} // namespace shardc::runtime
