#include "runtime/data/text/json_lines.h"

#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/text/record_reader.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <simdjson.h>

namespace shardc::runtime {

namespace json = simdjson::ondemand;
static_assert(kPlainCellSlack >= simdjson::SIMDJSON_PADDING);

bool looksLikeJson(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('{') && line.ends_with('}') && line.find("\":") != std::string_view::npos;
}

/// Python writes NaN for a missing float, which JSON itself does not allow.
static JsonType typeOfToken(std::string_view token) {
  if (token == "null" || token == "NaN")
    return JsonType::Null;
  if (token.starts_with('"'))
    return JsonType::Text;
  if (token.starts_with('['))
    return JsonType::List;
  return token.starts_with('{') ? JsonType::Object : JsonType::Number;
}

static bool isBareValue(std::string_view token) {
  const auto isOfNumber = [](char c) {
    return llvm::isDigit(c) || c == '.' || c == '-' || c == '+' || c == 'e' || c == 'E';
  };
  return (!token.empty() && llvm::isDigit(token.back()) && llvm::all_of(token, isOfNumber)) ||
         token == "true" || token == "false" || token == "Infinity" || token == "-Infinity";
}

/// A number stays text, so that it means what it would in CSV however long it is.
struct JsonTokenizer::Parser {
  template <typename Visit> void forEachField(std::string_view line, const Visit &visit) {
    try {
      json::document document = parser.iterate(std::to_address(line.begin()), line.size(),
                                               line.size() + simdjson::SIMDJSON_PADDING);
      for (json::field field : document.get_object()) {
        const std::string_view key = field.unescaped_key();
        visit(key, field.value());
      }
      if (document.current_location().error() == simdjson::SUCCESS)
        throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
    } catch (const simdjson::simdjson_error &error) {
      if (error.error() == simdjson::UTF8_ERROR)
        throw badInput("", "this line is not UTF-8 text").fix("save the file as UTF-8");
      throw badInput("", "this line is not one whole JSON object: {}", excerpt(line))
          .fix("write an object on each line, as pandas' to_json does with lines=True; or set "
               "`format` under [data] to that of the file");
    }
  }

  static void addValues(json::value value, std::span<const size_t> columns,
                        const std::vector<WantedColumn> &wanted, CellLists &cells, int depth) {
    constexpr int kDeepest = 8;
    std::string_view text = trimmed(value.raw_json_token());
    const JsonType type = typeOfToken(text);
    if (type == JsonType::Object || depth > kDeepest)
      throw badInput("", "column '{}' holds {}, which is no number, text or list of them",
                     wanted[columns.front()].name,
                     depth > kDeepest ? "lists nested over 8 deep" : "an object")
          .fix("give each value that the model reads a key of its own");
    if (type == JsonType::List) {
      for (const json::value item : value.get_array())
        addValues(item, columns, wanted, cells, depth + 1);
      return;
    }
    if (type == JsonType::Number && !isBareValue(text))
      throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
    const std::string_view whole = type == JsonType::Text ? value.get_string().value() : text;
    text = trimmed(whole);
    for (const size_t column : columns)
      if (type == JsonType::Text && wanted[column].isVerbatim)
        cells.addCopy(column, whole);
      else if (type == JsonType::Null)
        cells.addCopy(column, "");
      else if (type == JsonType::Number && (text == "true" || text == "false"))
        cells.addCopy(column, wanted[column].booleans[text == "true" ? 1 : 0]);
      else if (type == JsonType::Number)
        cells.add(column, text);
      else if (!text.empty() || depth == 0)
        cells.addCopy(column, text);
  }

  json::parser parser;
};

JsonTokenizer::JsonTokenizer(const std::vector<WantedColumn> &wanted)
    : wanted_(wanted), parser_(std::make_unique<Parser>()) {
  for (const auto [index, column] : llvm::enumerate(wanted))
    columnsByKey_[column.name].push_back(index);
}

JsonTokenizer::~JsonTokenizer() = default;

void JsonTokenizer::tokenize(std::string_view line, const CsvLayout &layout, CellLists &cells) {
  cells.clear();
  isFound_.assign(wanted_.size(), false);
  parser_->forEachField(line, [&](std::string_view key, json::value value) {
    const auto found = columnsByKey_.find(key);
    const JsonType type = typeOfToken(trimmed(value.raw_json_token()));
    if (found == columnsByKey_.end() || type == JsonType::Null)
      return;
    for (const size_t column : found->second) {
      if (isFound_[column])
        throw badInput("", "this line has the key '{}' twice", key).fix("remove one of them");
      isFound_[column] = true;
      if (type == JsonType::List && !wanted_[column].takesList)
        throw listForOneValue("", wanted_[column]);
      if (type == JsonType::List)
        cells.markAsList(column);
    }
    Parser::addValues(value, found->second, wanted_, cells, 0);
  });
  addAbsentCells(layout, cells);
}

void JsonTokenizer::addAbsentCells(const CsvLayout &layout, CellLists &cells) {
  for (const auto &[column, cell] : layout.partitionCells)
    if (!isFound_[column]) {
      isFound_[column] = true;
      cells.addCopy(column, cell);
    }
  for (size_t column = 0; column < wanted_.size(); ++column) {
    if (isFound_[column] || wanted_[column].isVerbatim)
      continue;
    if (wanted_[column].takesList && !std::ranges::binary_search(layout.scalars, column))
      cells.markAsList(column);
    else
      cells.addCopy(column, "");
  }
}

void JsonTokenizer::forEachKey(std::string_view line,
                               llvm::function_ref<void(std::string_view, JsonType)> visit) {
  parser_->forEachField(line, [&](std::string_view key, json::value value) {
    visit(key, typeOfToken(trimmed(value.raw_json_token())));
  });
}

std::vector<JsonKey>
readJsonKeys(const std::string &path, const FilePin *pin,
             llvm::function_ref<bool(const llvm::StringMap<JsonType> &, int64_t)> hasEnough) {
  constexpr size_t kMostKeys = 100'000;
  const std::vector<WantedColumn> none;
  JsonTokenizer tokenizer(none);
  RecordReader records(path, "", {}, pin);
  std::vector<JsonKey> keys;
  llvm::StringMap<JsonType> types;
  std::string padded;
  int64_t lines = 0;
  while (const std::optional<Record> record = records.next()) {
    padded.assign(record->text).append(kPlainCellSlack, '\n');
    try {
      tokenizer.forEachKey({padded.data(), record->text.size()},
                           [&](std::string_view key, JsonType type) {
                             const auto [known, isNew] = types.try_emplace(key, type);
                             if (isNew)
                               keys.push_back({.name = std::string(key)});
                             if (known->second == JsonType::Null)
                               known->second = type;
                           });
    } catch (const Error &error) {
      if (lines == 0 && !trimmed(record->text).starts_with("{\""))
        throw error.at(fmt::format("{}:{}", path, record->line));
    }
    if (keys.size() > kMostKeys)
      throw badInput(path, "this file has more than {} keys", kMostKeys)
          .fix("give all lines the same keys, with the ids among their values");
    if (hasEnough(types, ++lines))
      break;
  }
  for (JsonKey &key : keys)
    key.type = types[key.name];
  return keys;
}

CsvLayout readJsonLayout(const std::string &path, const std::vector<WantedColumn> &wanted,
                         const FilePin *pin) {
  CsvLayout layout;
  const std::optional<Record> first = RecordReader(path, "", {}, pin).next();
  if (!first)
    return layout;
  layout.firstLine = first->line;
  const std::vector<JsonKey> keys =
      readJsonKeys(path, pin, [&](const llvm::StringMap<JsonType> &types, int64_t) {
        return llvm::all_of(wanted, [&](const WantedColumn &column) {
          return types.lookup(column.name) != JsonType::Null;
        });
      });
  std::vector<std::string> names;
  llvm::StringMap<JsonType> types;
  for (const JsonKey &key : keys) {
    names.push_back(key.name);
    types[key.name] = key.type;
  }
  for (const auto [index, column] : llvm::enumerate(wanted)) {
    if (!types.contains(column.name) && !column.hasMissing)
      throw badInput(fmt::format("{}:{}", path, layout.firstLine),
                     "neither this line nor any other has the key '{}'", column.name)
          .note(column.place, column.whoReads())
          .fix(suggest(column.name, names));
    if (const JsonType type = types.lookup(column.name);
        type == JsonType::Number || type == JsonType::Text)
      layout.scalars.push_back(index);
  }
  return layout;
}

} // namespace shardc::runtime
