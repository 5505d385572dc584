#pragma once

#include "ir/core/module.h"
#include "runtime/data/negative_sampler.h"
#include "runtime/metrics/queries.h"

namespace shardc::runtime {

/// The files of [retrieval]'s candidates, if a program of the plan needs them.
std::optional<Dataset> openCandidates(const ir::Module &plan);
Dataset reopenCandidates(const ir::Module &plan, const DatasetSnapshot &snapshot);

/// The candidates of [retrieval], and what the training files say of them. Each part is read when
/// it is first needed.
class Catalog {
public:
  /// Without `train`, it opens the job's training files if it needs them.
  Catalog(const ir::Module &plan, Dataset candidates, std::optional<Dataset> train,
          Statistics statistics)
      : plan_(plan), candidates_(std::move(candidates)), train_(std::move(train)),
        statistics_(std::move(statistics)) {}

  /// Finds what would fail later: a missing column, a bad or duplicate candidate, and a scored row
  /// whose right item is no candidate.
  void check(llvm::ArrayRef<const Dataset *> scored);

  /// With the feeds of the candidates program, and the key feed.
  Dataset towerRows() const;
  /// Null unless the program has a sampled input.
  const NegativeSampler *negativesFor(const ir::Program &program, const InputOptions &input);
  /// With `exclude_seen`, the items that the training files give those groups. The groups must be
  /// the same in each call for one `scored`.
  const GroupItems &seenItems(const Dataset &scored, std::vector<uint64_t> groups,
                              const InputOptions &input);

private:
  Dataset negativeRows() const;
  CandidateKeys checkedKeys(Dataset items) const;
  void warnIfNoneIsSeen(const CandidateKeys &keys);
  Dataset trainingKeys(bool withGroups, bool takesLists);

  const ir::Module &plan_;
  Dataset candidates_;
  std::optional<Dataset> train_;
  Statistics statistics_;
  std::optional<NegativeSampler> negatives_;
  std::map<const Dataset *, GroupItems> seen_;
};

} // namespace shardc::runtime
