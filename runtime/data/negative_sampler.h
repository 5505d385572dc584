#pragma once

#include "runtime/data/alias_table.h"
#include "runtime/data/candidate_keys.h"
#include "runtime/data/shuffle.h"

#include <map>

namespace shardc::runtime {

/// Draws candidates for each row, with replacement. The draws follow from the seed, the epoch and
/// the row's position, and so not from the cluster.
class NegativeSampler {
public:
  struct Sources {
    /// Has the key feed, and a feed for one candidate's part of each input of negatives.
    const Dataset &items;
    const Statistics &statistics;
    /// Has the key feed. Null unless the sampling is by frequency.
    const Dataset *train = nullptr;
    /// Whether each training item must be a candidate, since its log probability is needed.
    bool refusesUnknownItems = false;
  };

  NegativeSampler(const ir::Job &job, const Sources &sources, const InputOptions &input);

  /// Writes the arrays of the dataset's sampled feeds. `key` names the epoch and the set of files.
  void fill(const Dataset &dataset, const Batch &batch, DrawKey key,
            std::span<std::vector<char>> arrays) const;

private:
  void countFrequencies(const Sources &sources, const InputOptions &input);
  /// For each row in turn.
  std::vector<int64_t> drawFor(const Batch &batch, DrawKey key) const;
  float logProbabilityOf(std::optional<int64_t> candidate) const;

  ir::NegativesSpec spec_;
  uint64_t seed_;
  CandidateKeys keys_;
  /// For each input of negatives, all candidates' values.
  std::map<std::string, std::string> values_;
  /// The log probability of a candidate with a count of 1, or of any if sampling is uniform.
  float leastLogProbability_;
  /// Both are empty if sampling is uniform.
  std::vector<float> logProbabilities_;
  std::optional<AliasTable> byFrequency_;
};

} // namespace shardc::runtime
