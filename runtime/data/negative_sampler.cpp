#include "runtime/data/negative_sampler.h"

#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <cstring>

namespace shardc::runtime {

NegativeSampler::NegativeSampler(const ir::Job &job, const Sources &sources,
                                 const InputOptions &input)
    : spec_(*job.retrieval->negatives), seed_(job.train.seed), keys_(sources.items, input),
      leastLogProbability_(static_cast<float>(-std::log(keys_.size()))) {
  const Dataset &items = sources.items;
  forEachBatch(items, sources.statistics, input, [&](const BatchReader &, const Batch &batch) {
    for (const auto [feed, values] : llvm::zip(items.feeds, batch.inputs))
      if (!feed.isSide)
        values_[feed.name].append(static_cast<const char *>(values),
                                  batch.rows * feed.width * ir::sizeOf(feed.dtype));
  });
  if (sources.train != nullptr)
    countFrequencies(sources, input);
}

void NegativeSampler::countFrequencies(const Sources &sources, const InputOptions &input) {
  const Dataset &train = *sources.train;
  std::vector<double> weights(keys_.size());
  forEachBatch(train, {}, input, [&](const BatchReader &reader, const Batch &batch) {
    forEachKey(train, batch, [&](int64_t row, uint64_t key) {
      if (sources.refusesUnknownItems)
        ++weights[keys_.require(key, train, reader, batch, row)];
      else if (const std::optional<int64_t> candidate = keys_.find(key))
        ++weights[*candidate];
    });
  });
  double total = 0;
  for (double &weight : weights) {
    weight = weight > 0 ? std::pow(weight, spec_.power) : 0;
    total += weight;
  }
  if (total == 0)
    throw badInput(spec_.place, "no training row names a candidate of {}, so none has a frequency",
                   quotedList(sources.items.files, "or"))
        .fix("spell the keys alike in both, or set by = \"uniform\"");
  leastLogProbability_ = static_cast<float>(-std::log(total));
  for (const double weight : weights)
    logProbabilities_.push_back(static_cast<float>(std::log(std::max(weight, 1.0) / total)));
  byFrequency_.emplace(weights);
}

std::vector<int64_t> NegativeSampler::drawFor(const Batch &batch, DrawKey key) const {
  std::vector<int64_t> drawn;
  drawn.reserve(batch.rows * spec_.count);
  key.seed = seed_;
  std::array<uint64_t, 4> words{};
  for (int64_t row = 0; row < batch.rows; ++row) {
    key.part = batch.firstPosition + row;
    for (int64_t index = 0; index < spec_.count; ++index) {
      if (index % 2 == 0)
        words = drawWords(key, index / 2);
      const uint64_t first = words[index % 2], second = words[2 + index % 2];
      drawn.push_back(byFrequency_ ? byFrequency_->draw(first, second)
                                   : static_cast<int64_t>(scaledBelow(first, keys_.size())));
    }
  }
  return drawn;
}

float NegativeSampler::logProbabilityOf(std::optional<int64_t> candidate) const {
  return candidate && byFrequency_ ? logProbabilities_[*candidate] : leastLogProbability_;
}

void NegativeSampler::fill(const Dataset &dataset, const Batch &batch, DrawKey key,
                           std::span<std::vector<char>> arrays) const {
  const std::vector<int64_t> drawn = drawFor(batch, key);
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &entry = dataset.inputOf(feed);
    if (!entry.isSampled())
      continue;
    char *const array = arrays[*dataset.arrayOf(feed.name)].data();
    auto *const floats = reinterpret_cast<float *>(array);
    if (!entry.negativesOf.empty()) {
      const char *const all = values_.at(feed.name).data();
      const size_t bytes = feed.width / spec_.count * ir::sizeOf(feed.dtype);
      for (const auto [index, candidate] : llvm::enumerate(drawn))
        std::memcpy(array + index * bytes, all + candidate * bytes, bytes);
    } else if (entry.logProbabilityOf != kKeyFeed) {
      std::ranges::transform(drawn, floats, [&](int64_t one) { return logProbabilityOf(one); });
    } else {
      forEachKey(dataset, batch, [&](int64_t row, uint64_t own) {
        floats[row] = logProbabilityOf(keys_.find(own));
      });
    }
  }
}

} // namespace shardc::runtime
