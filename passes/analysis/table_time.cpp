// The constants are seconds, from CPUs that are linked by loopback. Only their ratios matter, and
// `tools/benchmark.sh --placements` shows how well they choose.
#include "passes/analysis/table_time.h"

#include <algorithm>

namespace shardc::passes {

using namespace ir;

/// A message to one peer in a collective, and each byte of it.
static constexpr double kMessage = 60e-6, kByte = 0.6e-9;
/// A byte between a trainer and a server.
static constexpr double kServedByte = 0.3e-9;
/// De-duplicating an id, and reaching a row in a table.
static constexpr double kId = 4e-9, kRow = 15e-9;
/// Copying or adding a float, and updating a weight.
static constexpr double kFloat = 0.25e-9, kWeight = 0.6e-9;

double secondsOf(const TableLoad &load, Placement placement, const Cluster &cluster) {
  const auto width = static_cast<double>(load.table->width());
  const double trainers = cluster.trainers, others = trainers - 1;
  const double own = load.ids.inLocalBatch, merged = load.ids.inGlobalBatch;
  const double ids = own / load.tablesOfList, trained = load.isTrained ? 1 : 0;
  const double idBytes = ids * sizeof(int64_t), rowBytes = own * width * sizeof(float);
  const double read = kRow + width * kFloat, update = trained * (kRow + width * kWeight);
  const double copy = own * width * kFloat;
  switch (placement) {
  case Placement::Replicated: {
    // Every trainer gathers and merges all trainers' gradients, and updates all their rows.
    const double messages = 1 + 2.0 / load.tablesOfList;
    const double gathering = others * (messages * kMessage + (idBytes + rowBytes) * kByte);
    return own * read + trained * (gathering + trainers * (ids * kId + copy)) + merged * update;
  }
  case Placement::Sharded: {
    const double bytes = (idBytes + (1 + trained) * rowBytes) * others / trainers;
    return bytes * kByte + 2 * ids * kId + 3 * (1 + trained) * copy +
           merged / trainers * (read + update);
  }
  case Placement::Servers: {
    // A trainer waits while each server deals with all trainers.
    const double transfer = (1 + trained) * ((idBytes + rowBytes) * kServedByte + copy);
    const double serving = trainers * (own * read + trained * (ids * kId + copy)) + merged * update;
    // A server also has the cores of the trainers that wait, less what threads lose.
    return transfer + serving / std::max<double>(cluster.servers, 0.8 * std::min(trainers, 8.0));
  }
  }
  return 0;
}

double secondsOfExchanges(const Cluster &cluster) {
  // The lists' lengths, the ids, the rows and the gradients.
  constexpr double kRounds = 4;
  return kRounds * (cluster.trainers - 1) * kMessage;
}

} // namespace shardc::passes
