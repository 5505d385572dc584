#include "ir/job/sections.h"

#include <set>

namespace shardc::ir::job {
namespace {

/// Only what the user wrote is a pattern: the job's folder is escaped, so it stays literal.
std::vector<std::string> parsePatterns(const Value &value, const std::filesystem::path &folder) {
  std::string escaped;
  for (const char c : folder.native()) {
    if (std::string_view("\\*?[").find(c) != std::string_view::npos)
      escaped += '\\';
    escaped += c;
  }
  std::vector<std::string> patterns = value.words();
  for (std::string &pattern : patterns)
    pattern = std::filesystem::path(escaped) / pattern;
  return patterns;
}

std::vector<Value> someItems(const Value &value) {
  std::vector<Value> items = value.items();
  if (items.empty())
    throw value.mustBe("a list of one or more values");
  return items;
}

std::vector<std::string> parseFileColumns(const Value &value) {
  std::set<std::string> seen;
  for (const Value &item : someItems(value))
    if (!seen.insert(item.word()).second)
      throw badInput(item.place(), "'{}' names '{}' twice", value.name(), item.word())
          .fix("give each of the file's columns a name of its own");
  return value.words();
}

std::array<double, 2> parseClip(const Value &value) {
  const std::vector<Value> bounds = value.items();
  if (bounds.size() != 2)
    throw value.mustBe("a list of two numbers, [low, high]");
  const double low = bounds[0].number(), high = bounds[1].number();
  if (low > high)
    throw badInput(value.place(), "'{}' has its low bound, {}, above its high bound, {}",
                   value.name(), low, high)
        .fix("write it as [low, high]");
  return {low, high};
}

/// An entry reads its cells in one way: as text to hash, as a label to match, or as numbers.
void checkOneReading(const InputSpec &input) {
  const auto refuse = [&](bool both, std::string_view first, std::string_view second) {
    if (both)
      throw badInput(input.place, "input '{}' has both '{}' and '{}'", input.name, first, second)
          .fix(fmt::format("remove one: with '{}', a cell is text and never a number", first));
  };
  const bool positive = !input.positive.empty();
  if (input.hash && positive)
    throw badInput(input.place, "input '{}' has both 'hash' and 'positive'", input.name)
        .fix("keep 'hash' for ids, or 'positive' for a label");
  if (input.hash || positive) {
    const std::string_view key = input.hash ? "hash" : "positive";
    refuse(input.transform != Transform::None, key, "transform");
    refuse(input.clip.has_value(), key, "clip");
    refuse(input.missing.has_value(), key, "missing");
  }
  if (input.hashNamespace && !input.hash)
    throw badInput(input.place, "input '{}' has a 'namespace' but is not hashed", input.name)
        .fix("add hash = true, or remove 'namespace'");
}

void checkFormat(const Value &value, bool suits, DataFormat format) {
  if (!suits)
    throw badInput(value.place(), "'{}' does nothing with format = \"{}\"", value.name(),
                   nameOf(format))
        .fix("remove it, or set `format` under [data] to that of the files");
}

InputSpec parseInput(const std::string &name, const Value &value, DataFormat format) {
  const Section section = value.section({.known = {"columns", "hash", "namespace", "missing",
                                                   "clip", "transform", "positive", "split"},
                                         .unsupported = {"max_length", "pad", "offsets_of"}});
  if (name == "*") {
    checkFormat(value, format != DataFormat::Csv, format);
    if (section.find("columns"))
      throw badInput(section.place(), "'*' stands for several inputs, so it can have no 'columns'")
          .fix("remove 'columns': each of those inputs reads the slot of its own name");
  }
  InputSpec input{.place = section.place(), .name = name};
  if (format == DataFormat::Csv || section.find("columns"))
    for (const Value &column : someItems(section.require("columns", R"(["age", "height"])")))
      input.columns.push_back(column.word());
  else
    input.columns = {name};
  if (const auto split = section.find("split")) {
    checkFormat(*split, format == DataFormat::Csv, format);
    input.split = split->word();
  }
  if (const auto hash = section.find("hash"))
    input.hash = hash->flag();
  if (const auto salt = section.find("namespace"))
    input.hashNamespace = salt->word();
  if (const auto missing = section.find("missing"))
    input.missing = missing->number();
  if (const auto clip = section.find("clip"))
    input.clip = parseClip(*clip);
  if (const auto transform = section.find("transform"))
    input.transform = transform->choice<Transform>();
  if (const auto positive = section.find("positive"))
    for (const Value &text : someItems(*positive))
      input.positive.push_back(
          text.isInteger() ? std::to_string(text.integer(std::numeric_limits<int64_t>::min()))
                           : text.text());
  checkOneReading(input);
  return input;
}

} // namespace

DataSpec parseData(const Value &value, const std::filesystem::path &folder) {
  const Section section = value.section({.known = {"format", "slot_order", "train", "test",
                                                   "columns", "shard", "on_bad_row", "inputs"},
                                         .unsupported = {"valid"}});
  if (const auto shard = section.find("shard"))
    shard->oneOf({.known = {"rows"}, .unsupported = {"files"}});
  if (const auto onBadRow = section.find("on_bad_row"))
    onBadRow->oneOf({.known = {"error"}, .unsupported = {"skip"}});

  DataSpec data{.place = section.place()};
  if (const auto format = section.find("format"))
    data.format = format->choice<DataFormat>({"libsvm", "criteo"});
  if (const auto order = section.find("slot_order")) {
    data.slotOrder = order->choice<SlotOrder>();
    checkFormat(*order, data.format == DataFormat::Slots, data.format);
  }
  if (const auto train = section.find("train"))
    data.train = parsePatterns(*train, folder);
  if (const auto test = section.find("test"))
    data.test = parsePatterns(*test, folder);
  if (const auto columns = section.find("columns")) {
    checkFormat(*columns, data.format != DataFormat::Slots, data.format);
    data.columns = parseFileColumns(*columns);
  }
  if (const auto inputs = section.find("inputs"))
    for (const auto &[name, entry] : inputs->entries())
      data.inputs.push_back(parseInput(name, entry, data.format));
  return data;
}

} // namespace shardc::ir::job
