#include "ir/core/data_formats.h"
#include "ir/job/job_file.h"
#include "ir/job/sections.h"

#include <llvm/ADT/StringExtras.h>

#include <set>

namespace shardc::ir::job {
namespace {

std::vector<TomlValue> someItems(const TomlValue &value) {
  std::vector<TomlValue> items = value.items();
  if (items.empty())
    throw value.mustBe("a list of one or more values");
  return items;
}

std::vector<std::string> parseFileColumns(const TomlValue &value) {
  std::set<std::string> seen;
  for (const TomlValue &item : someItems(value))
    if (!seen.insert(item.word()).second)
      throw badInput(item.place(), "'{}' names '{}' twice", value.name(), item.word())
          .fix("give each of the file's columns a name of its own");
  return value.words();
}

std::array<double, 2> parseClip(const TomlValue &value) {
  const std::vector<TomlValue> bounds = value.items();
  if (bounds.size() != 2)
    throw value.mustBe("a list of two numbers, [low, high]");
  const double low = bounds[0].number(), high = bounds[1].number();
  if (low > high)
    throw badInput(value.place(), "'{}' has its low bound, {}, above its high bound, {}",
                   value.name(), low, high)
        .fix("write it as [low, high]");
  return {low, high};
}

/// `hash` may go with the keys for numbers, since a float input can have ids beside its numbers.
void checkOneReading(const InputSpec &input) {
  const auto refuse = [&](bool isGiven, std::string_view key) {
    if (isGiven && !input.positive.empty())
      throw badInput(input.place, "input '{}' has both 'positive' and '{}'", input.name, key)
          .fix("remove one: with 'positive', a cell is text and never a number");
  };
  if (input.hash && !input.positive.empty())
    throw badInput(input.place, "input '{}' has both 'hash' and 'positive'", input.name)
        .fix("keep 'hash' for ids, or 'positive' for a label");
  refuse(input.transform != Transform::None, "transform");
  refuse(input.clip.has_value(), "clip");
  if (!input.positive.empty() && input.missing && *input.missing != 0 && *input.missing != 1)
    throw badInput(input.place, "input '{}' has 'positive', which gives 0 or 1, but missing = {}",
                   input.name, *input.missing)
        .fix("set 'missing' to 0 or 1");
  if (input.hashNamespace && !input.hash)
    throw badInput(input.place, "input '{}' has a 'namespace' but is not hashed", input.name)
        .fix("add hash = true, or remove 'namespace'");
}

void checkFormat(const TomlValue &value, bool suits, DataFormat format) {
  if (!suits)
    throw badInput(value.place(), "'{}' does nothing with format = \"{}\"", value.name(),
                   nameOf(format))
        .fix("remove it, or set `format` under [data] to that of the files");
}

/// Each of these keys derives an input from another, and is then the entry's only key.
constexpr std::array kDerivingKeys{std::pair("offsets_of", &InputSpec::offsetsOf),
                                   std::pair("negatives_of", &InputSpec::negativesOf),
                                   std::pair("log_probability_of", &InputSpec::logProbabilityOf)};

std::optional<InputSpec> parseDerived(const std::string &name, const TomlValue &value,
                                      const TomlTable &section) {
  for (const auto &[deriving, field] : kDerivingKeys) {
    const std::optional<TomlValue> source = section.find(deriving);
    if (!source)
      continue;
    for (const auto &[key, other] : value.entries())
      if (key != deriving)
        throw badInput(other.place(), "'{}' does nothing beside '{}'", other.name(), deriving)
            .fix(fmt::format("move it to the entry of '{}'", source->word()));
    InputSpec input{.place = value.place(), .name = name};
    input.*field = source->word();
    return input;
  }
  return std::nullopt;
}

std::vector<std::string> parseColumns(const std::string &name, const TomlTable &section,
                                      DataFormat format) {
  if (!isTabular(format) && !section.find("columns"))
    return {defaultColumn(format, name)};
  std::vector<std::string> columns;
  for (const TomlValue &column : someItems(section.require("columns", R"(["age", "height"])")))
    columns.push_back(format == DataFormat::Libsvm
                          ? column.oneOf({libsvm::kColumns.begin(), libsvm::kColumns.end()})
                          : column.word());
  return columns;
}

void parseListKeys(const TomlTable &section, DataFormat format, InputSpec &input) {
  constexpr int64_t kLongestList = int64_t{1} << 20;
  if (const auto split = section.find("split")) {
    checkFormat(*split, isTabular(format), format);
    input.split = split->word();
  }
  if (const auto length = section.find("max_length")) {
    checkFormat(*length, format != DataFormat::Criteo, format);
    input.maxLength = length->integer(1, kLongestList);
  }
  if (const auto pad = section.find("pad")) {
    input.pad = pad->number();
    if (!input.maxLength && !input.hash)
      throw badInput(pad->place(), "input '{}' has a 'pad' but no 'max_length'", input.name)
          .fix("add the length to pad to, or remove 'pad'");
  }
  if (const auto side = section.find("pad_side")) {
    input.padSide = side->choice<PadSide>();
    if (!input.maxLength)
      throw badInput(side->place(), "input '{}' has a 'pad_side' but no 'max_length'", input.name)
          .fix("add the length to pad to, or remove 'pad_side'");
  }
}

InputSpec parseInput(const std::string &name, const TomlValue &value, DataFormat format) {
  const TomlTable section = value.section(
      {"columns", "hash", "namespace", "missing", "clip", "transform", "positive", "split",
       "max_length", "pad", "pad_side", "offsets_of", "negatives_of", "log_probability_of"});
  if (name == "*") {
    checkFormat(value, !isTabular(format), format);
    for (const char *key : {"columns", "offsets_of", "negatives_of", "log_probability_of"})
      if (section.find(key))
        throw badInput(section.place(), "'*' stands for several inputs, so it can have no '{}'",
                       key)
            .fix(fmt::format("remove '{}', or give those inputs entries of their own", key));
  }
  if (std::optional<InputSpec> derived = parseDerived(name, value, section))
    return std::move(*derived);
  InputSpec input{
      .place = section.place(), .name = name, .columns = parseColumns(name, section, format)};
  section.read("hash", input.hash);
  parseListKeys(section, format, input);
  section.read("namespace", input.hashNamespace);
  section.read("missing", input.missing);
  if (const auto clip = section.find("clip"))
    input.clip = parseClip(*clip);
  section.read("transform", input.transform);
  if (const auto positive = section.find("positive"))
    for (const TomlValue &text : someItems(*positive))
      input.positive.push_back(
          text.isInteger() ? std::to_string(text.integer(std::numeric_limits<int64_t>::min()))
                           : text.text());
  // The reader drops the same sign from a label.
  for (std::string &text : input.positive)
    if (format == DataFormat::Libsvm && text.starts_with('+'))
      text.erase(0, 1);
  checkOneReading(input);
  return input;
}

std::string parseSeparator(const TomlValue &value) {
  std::string text = value.text();
  const bool isDoubled = text.size() == 2 && text[0] == text[1] && !llvm::isSpace(text[0]);
  if ((text.size() != 1 && !isDoubled) || llvm::isAlnum(text[0]) ||
      std::string_view("\"\r\n.+-\0", 7).find(text[0]) != std::string_view::npos)
    throw value.mustBe(
        "one ASCII character that is no quote, line end, letter or part of a number, "
        "or such a character twice, as in \"::\"");
  return text;
}

void parseQuoting(const TomlTable &section, DataSpec &data) {
  for (const auto &[key, mark] :
       {std::pair("quote", &data.quote), std::pair("escape", &data.escape)}) {
    const std::optional<TomlValue> value = section.find(key);
    if (!value)
      continue;
    checkFormat(*value, data.format == DataFormat::Csv, data.format);
    *mark = value->text();
    const bool suits = mark->size() == 1 && llvm::isPrint(mark->front()) &&
                       !llvm::isAlnum(mark->front()) &&
                       mark->find_first_of(" ,;|.+-" + data.separator) == std::string::npos;
    if (!suits && !mark->empty())
      throw value->mustBe("one punctuation mark that is no separator or part of a number, or \"\" "
                          "for none");
  }
}

void parseFormatKeys(const TomlTable &section, DataSpec &data) {
  const DataFormat format = data.format;
  if (const auto order = section.find("slot_order")) {
    data.slotOrder = order->choice<SlotOrder>();
    checkFormat(*order, format == DataFormat::Slots, format);
  }
  if (const auto separator = section.find("separator")) {
    checkFormat(*separator, format == DataFormat::Csv, format);
    data.separator = parseSeparator(*separator);
  }
  if (const auto decimal = section.find("decimal")) {
    checkFormat(*decimal, format == DataFormat::Csv, format);
    data.decimal = decimal->oneOf({".", ","});
  }
  if (const auto first = section.find("first_index")) {
    checkFormat(*first, format == DataFormat::Libsvm, format);
    data.firstIndex = first->integer(0, 1);
  }
  if (const auto columns = section.find("columns")) {
    checkFormat(*columns, hasFields(format) || format == DataFormat::Multislot, format);
    data.columns = parseFileColumns(*columns);
    if (format == DataFormat::Criteo && std::ssize(data.columns) != criteo::kFields)
      throw badInput(columns->place(), "'{}' has {} names, but a criteo row has {} fields",
                     columns->name(), data.columns.size(), criteo::kFields)
          .fix("remove it for the names label, I1 to I13 and C1 to C26, or set format = \"csv\"");
  } else if (format == DataFormat::Criteo) {
    data.columns = criteo::defaultColumns();
  }
}

} // namespace

std::vector<std::string> parsePatterns(const TomlValue &value,
                                       const std::filesystem::path &folder) {
  std::vector<std::string> patterns = value.words();
  for (std::string &pattern : patterns)
    pattern = patternIn(folder, pattern);
  return patterns;
}

DataSpec parseData(const TomlValue &value, const std::filesystem::path &folder) {
  const TomlTable section = value.section(
      {"format", "slot_order", "separator", "decimal", "quote", "escape", "first_index", "train",
       "valid", "test", "columns", "shard", "on_bad_row", "max_bad_fraction", "inputs"});
  DataSpec data{.place = section.place()};
  section.read("shard", data.shard);
  section.read("on_bad_row", data.onBadRow);
  section.read("max_bad_fraction", data.maxBadFraction, kUpToOne);
  section.read("format", data.format);
  parseFormatKeys(section, data);
  parseQuoting(section, data);
  if (const auto train = section.find("train"))
    data.train = parsePatterns(*train, folder);
  if (const auto valid = section.find("valid"))
    data.valid = parsePatterns(*valid, folder);
  if (const auto test = section.find("test"))
    data.test = parsePatterns(*test, folder);
  if (const auto inputs = section.find("inputs"))
    for (const auto &[name, entry] : inputs->entries())
      data.inputs.push_back(parseInput(name, entry, data.format));
  return data;
}

} // namespace shardc::ir::job
