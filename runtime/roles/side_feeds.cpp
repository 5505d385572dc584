#include "runtime/roles/side_feeds.h"

#include "runtime/data/candidate_keys.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

void Reading::addHashed(const char *feed, const std::string &column, const std::string &place) {
  spec.inputs.push_back(
      {.place = place, .name = feed, .columns = {column}, .hash = true, .hashNamespace = feed});
  feeds.push_back({.name = feed, .dtype = ir::DType::I64, .isSide = true});
}

void Reading::addKeys(const ir::Job &job, bool takesLists) {
  const ir::RetrievalSpec &retrieval = *job.retrieval;
  addHashed(kKeyFeed, retrieval.key, retrieval.place);
  feeds.back().isRagged = takesLists;
  for (const ir::InputSpec &entry : job.data.inputs)
    if (takesLists && !entry.split.empty() && llvm::is_contained(entry.columns, retrieval.key))
      spec.inputs.back().split = entry.split;
}

void Reading::addRelevance(ir::InputSpec label) {
  label.name = kRelevanceFeed;
  label.transform = ir::Transform::None;
  spec.inputs.push_back(std::move(label));
  feeds.push_back({.name = kRelevanceFeed, .isLabel = true, .isSide = true});
}

} // namespace shardc::runtime
