#include "ir/core/feeds.h"
#include "ir/job/sections.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::job {
namespace {

constexpr int64_t kMostRanks = 10'000, kMostNegatives = 1 << 16;

NegativesSpec parseNegatives(const TomlValue &value) {
  const TomlTable section = value.section({"count", "by", "power"});
  NegativesSpec negatives{.place = section.place(),
                          .count = section.require("count", "64").integer(1, kMostNegatives)};
  section.read("by", negatives.by);
  if (const auto power = section.find("power")) {
    if (negatives.by != SampleBy::Frequency)
      throw badInput(power->place(), "'power' does nothing with by = \"uniform\"")
          .fix("remove it, or set by = \"frequency\"");
    negatives.power = power->number(kUpToOne);
  }
  return negatives;
}

void parseRankingKeys(const TomlTable &section, RetrievalSpec &retrieval) {
  retrieval.query = section.require("query", "\"user_vector\"").word();
  retrieval.item = section.require("item", "\"item_vector\"").word();
  section.read("group_by", retrieval.groupBy);
  section.read("exclude_seen", retrieval.excludeSeen);
  if (retrieval.excludeSeen && retrieval.groupBy.empty())
    throw badInput(section.place(), "'exclude_seen' needs a column that says who has seen an item")
        .fix("name it, as in group_by = \"user\"");
  const std::optional<TomlValue> k = section.find("k");
  if (!k)
    return;
  retrieval.k.clear();
  for (const TomlValue &item : k->items())
    retrieval.k.push_back(item.integer(1, kMostRanks));
  if (retrieval.k.empty())
    throw k->mustBe("a list of one or more values");
  std::ranges::sort(retrieval.k);
  retrieval.k.erase(llvm::unique(retrieval.k), retrieval.k.end());
}

InputSpec sourceOf(const DataSpec &data, const InputSpec &entry, const std::string &name) {
  const std::optional<InputSpec> source = findEntry(data, name);
  if (source && source->offsetsOf.empty() && source->logProbabilityOf.empty() &&
      (source->negativesOf.empty() || entry.negativesOf.empty()))
    return *source;
  Strings known;
  for (const InputSpec &other : data.inputs)
    if (!other.columns.empty() && !other.isSampled())
      known.push_back(other.name);
  throw badInput(entry.place, "'{}' goes with '{}', which is no entry that reads an item's columns",
                 entry.name, name)
      .fix(suggest(name, known));
}

InputSpec negativesEntry(const DataSpec &data, const InputSpec &entry, int64_t count) {
  InputSpec all = sourceOf(data, entry, entry.negativesOf);
  if (!all.split.empty() && !all.maxLength)
    throw badInput(entry.place, "the negatives of '{}' need lists of one length", all.name)
        .fix(fmt::format("give '{}' a max_length", all.name));
  const Strings columns = all.columns;
  for (int64_t copy = 1; copy < count; ++copy)
    llvm::append_range(all.columns, columns);
  all.place = entry.place;
  all.name = entry.name;
  all.negativesOf = entry.negativesOf;
  return all;
}

} // namespace

RetrievalSpec parseRetrieval(const TomlValue &value, const std::filesystem::path &folder) {
  const TomlTable section = value.section(
      {"query", "item", "items", "key", "group_by", "exclude_seen", "k", "negatives"});
  const TomlValue items = section.require("items", "[\"items.csv\"]");
  RetrievalSpec retrieval{.place = section.place(),
                          .items = parsePatterns(items, folder),
                          .key = section.require("key", "\"item\"").word()};
  if (retrieval.items.empty())
    throw items.mustBe("a list of one or more files");
  if (const auto negatives = section.find("negatives"))
    retrieval.negatives = parseNegatives(*negatives);
  const auto isGiven = [&](const char *key) { return section.find(key).has_value(); };
  if (!retrieval.negatives ||
      llvm::any_of(std::array{"query", "item", "group_by", "exclude_seen", "k"}, isGiven))
    parseRankingKeys(section, retrieval);
  return retrieval;
}

void completeSampledEntries(Job &job) {
  const NegativesSpec *negatives =
      job.retrieval && job.retrieval->negatives ? &*job.retrieval->negatives : nullptr;
  const DataSpec given = job.data;
  for (InputSpec &entry : job.data.inputs) {
    if (!entry.isSampled())
      continue;
    if (negatives == nullptr)
      throw badInput(entry.place, "'{}' is filled by sampling, but the job samples no negatives",
                     entry.name)
          .fix("add [retrieval] with `items`, `key` and negatives = { count = 64 }");
    if (!entry.negativesOf.empty()) {
      entry = negativesEntry(given, entry, negatives->count);
      continue;
    }
    const bool isOfNegatives = sourceOf(given, entry, entry.logProbabilityOf).isSampled();
    entry.columns.assign(isOfNegatives ? negatives->count : 1, job.retrieval->key);
  }
  const auto holdsNegatives = [](const InputSpec &entry) { return !entry.negativesOf.empty(); };
  if (negatives != nullptr && llvm::none_of(job.data.inputs, holdsNegatives))
    throw badInput(negatives->place, "the job samples negatives, but no input takes them")
        .fix("add one under [data.inputs], as in negative = { negatives_of = \"item\" }");
}

} // namespace shardc::ir::job
