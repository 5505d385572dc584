#pragma once

#include "runtime/data/list_feed.h"

namespace shardc::runtime {

/// A fixed-size feed, each of whose columns gives one element.
struct FixedFeed {
  std::vector<Feature> features;
  size_t input = 0;       ///< The index of its array in a Batch.
  size_t firstColumn = 0; ///< An index into `Dataset::wanted`.
  size_t elementSize = 0;
  /// Whether the columns are integers that are stored unchanged, and enough to fill a SIMD vector.
  bool isManyIntegers = false;

  size_t rowBytes() const { return features.size() * elementSize; }
};

struct ListedFeed {
  ListFeed feed;
  size_t input = 0, firstColumn = 0, columns = 0;
  bool isRagged = false;
};

/// An input that says where each example's list starts among the local batch's values.
struct OffsetsFeed {
  size_t input = 0;
  size_t list = 0; ///< An index into `FeedSets::listed`.
};

/// An input that the sampler of negatives fills. Its entry has no columns.
struct SampledFeed {
  size_t input = 0, rowBytes = 0;
};

/// A dataset's feeds, sorted by how they are filled.
struct FeedSets {
  FeedSets(const Dataset &dataset, const Statistics &statistics);

  std::vector<FixedFeed> fixed;
  std::vector<ListedFeed> listed;
  std::vector<OffsetsFeed> offsets;
  std::vector<SampledFeed> sampled;
  /// Indices in `listed` of feeds whose lists must be equally long.
  std::vector<std::pair<size_t, size_t>> pairs;
  /// The arrays in a Batch.
  size_t inputs = 0;
};

} // namespace shardc::runtime
