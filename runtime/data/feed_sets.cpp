#include "runtime/data/feed_sets.h"

#include "ir/support/error.h"

namespace shardc::runtime {

/// Empty unless the feed is standardized.
static std::vector<ColumnStatistics> fittedFor(const Feed &feed, const ir::InputSpec &input,
                                               const Statistics &statistics) {
  if (input.transform != ir::Transform::Standardize)
    return {};
  const auto fitted = statistics.find(input.name);
  if (fitted == statistics.end() ||
      !std::ranges::equal(fitted->second, scaleNames(feed, input), {}, &ColumnStatistics::column))
    throw badInput(input.place, "input '{}' is standardized, but training did not fit its columns",
                   input.name)
        .fix("give it the columns and the transform that it was trained with");
  return fitted->second;
}

static void addFeatures(FixedFeed &fixed, const Feed &feed, const ir::InputSpec &input,
                        std::vector<ColumnStatistics> fitted) {
  constexpr size_t kManyColumns = 4;
  fitted.resize(input.columns.size());
  for (size_t column = 0; column < fitted.size(); ++column)
    fixed.features.push_back(Feature(input, column, feed).fittedAs(fitted[column]));
  fixed.isManyIntegers = fitted.size() >= kManyColumns && !input.clip &&
                         std::ranges::all_of(fixed.features, [](const Feature &feature) {
                           return feature.kind() == Feature::Kind::Integer;
                         });
}

/// The index of the ragged feed on which `user` depends.
static size_t findList(const std::vector<ListedFeed> &listed, const std::string &name,
                       const ir::InputSpec &user) {
  const auto list = std::ranges::find_if(
      listed, [&](const ListedFeed &input) { return input.isRagged && input.feed.name() == name; });
  if (list == listed.end())
    throw badInput(user.place,
                   "input '{}' goes with '{}', which is no flat list that the model reads",
                   user.name, name)
        .fix("name the input that holds the lists end to end");
  return list - listed.begin();
}

FeedSets::FeedSets(const Dataset &dataset, const Statistics &statistics) {
  size_t firstColumn = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    std::vector<ColumnStatistics> fitted = fittedFor(feed, input, statistics);
    if (!input.offsetsOf.empty()) {
      offsets.push_back({.input = inputs});
    } else if (input.isSampled()) {
      sampled.push_back(
          {.input = inputs, .rowBytes = static_cast<size_t>(feed.width * ir::sizeOf(feed.dtype))});
    } else if (dataset.wanted[firstColumn].takesList) {
      listed.push_back({.feed = ListFeed(dataset, feed, firstColumn, std::move(fitted)),
                        .input = inputs,
                        .firstColumn = firstColumn,
                        .columns = input.columns.size(),
                        .isRagged = feed.isRagged});
    } else {
      fixed.push_back({.input = inputs,
                       .firstColumn = firstColumn,
                       .elementSize = static_cast<size_t>(ir::sizeOf(feed.dtype))});
      addFeatures(fixed.back(), feed, input, std::move(fitted));
    }
    inputs += feed.isRagged ? 2 : 1;
    firstColumn += input.columns.size();
  }

  auto nextOffsets = offsets.begin();
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    if (!input.offsetsOf.empty())
      (nextOffsets++)->list = findList(listed, input.offsetsOf, input);
    if (!feed.pairedWith.empty())
      pairs.emplace_back(findList(listed, feed.name, input),
                         findList(listed, feed.pairedWith, input));
  }
}

} // namespace shardc::runtime
