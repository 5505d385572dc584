#include "runtime/data/text/format_guess.h"

#include "ir/core/data_formats.h"
#include "ir/support/error.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/json_lines.h"
#include "runtime/data/text/record_reader.h"
#include "runtime/data/text/slot_lines.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <set>

namespace shardc::runtime {

using LineWords = std::vector<std::string_view>;

static LineWords wordsOfLine(std::string_view line) {
  LineWords words;
  for (auto word = takeWord(line); !word.empty(); word = takeWord(line))
    words.push_back(word);
  return words;
}

std::vector<LineWords> countedSlots(std::string_view line) {
  const LineWords words = wordsOfLine(line);
  std::vector<LineWords> slots;
  for (llvm::ArrayRef rest(words); !rest.empty();) {
    size_t count = 0;
    if (llvm::StringRef(rest.front()).getAsInteger(10, count) || count == 0 || count >= rest.size())
      return {};
    slots.push_back(rest.slice(1, count).vec());
    rest = rest.drop_front(count + 1);
  }
  return slots;
}

static bool isCriteoLine(llvm::StringRef line) {
  llvm::SmallVector<llvm::StringRef> fields;
  line.split(fields, '\t');
  const auto isId = [](llvm::StringRef field) {
    return field.empty() || (field.size() == 8 && llvm::all_of(field, llvm::isHexDigit));
  };
  return fields.size() == ir::criteo::kFields && (fields[0] == "0" || fields[0] == "1") &&
         llvm::all_of(llvm::ArrayRef(fields).take_back(ir::criteo::kIds), isId);
}

static bool isLibsvmLine(std::string_view line) {
  const LineWords words = wordsOfLine(line.substr(0, line.find('#')));
  const auto isPair = [](std::string_view word) {
    const std::optional<SlotValue> pair = splitSlotWord(word, ir::SlotOrder::SlotValue);
    return pair && (pair->slot == ir::libsvm::kQuery || llvm::all_of(pair->slot, llvm::isDigit)) &&
           parseNumber(pair->value, DecimalMark::Point);
  };
  return words.empty() || (parseNumber(words.front(), DecimalMark::Point) &&
                           llvm::all_of(llvm::drop_begin(words), isPair));
}

static bool isSlotsLine(llvm::StringRef line) {
  return line.find_first_of(",;") == llvm::StringRef::npos &&
         (!line.contains("::") || line.count("::") * 4 < line.count(':')) &&
         llvm::all_of(wordsOfLine(line), [](llvm::StringRef word) { return word.contains(':'); });
}

/// Takes the side of the colon with fewer distinct texts for the slot's name.
static ir::SlotOrder guessSlotOrder(const std::vector<std::string> &lines) {
  std::set<std::string_view> before, after;
  for (const std::string &line : lines)
    for (const std::string_view word : wordsOfLine(line)) {
      before.insert(splitSlotWord(word, ir::SlotOrder::SlotValue)->slot);
      after.insert(splitSlotWord(word, ir::SlotOrder::ValueSlot)->slot);
    }
  const auto hasNames = [](const std::set<std::string_view> &texts) {
    return llvm::none_of(texts, [](auto text) { return parseNumber(text, DecimalMark::Point); });
  };
  const bool slotIsFirst =
      hasNames(before) != hasNames(after) ? hasNames(before) : before.size() <= after.size();
  return slotIsFirst ? ir::SlotOrder::SlotValue : ir::SlotOrder::ValueSlot;
}

namespace {

/// How well a dialect splits the top of a file into fields.
struct DialectFit {
  CsvDialect dialect;
  int64_t records = 0;
  /// The records with the commonest number of fields, if that is more than one.
  int64_t fitting = 0;
  /// Whether a field has a comma that is no decimal mark.
  bool leavesCommas = false;
};

} // namespace

static DialectFit fitOf(const std::string &path, CsvDialect dialect) {
  constexpr int64_t kTopLines = 1000;
  constexpr size_t kTopBytes = size_t{1} << 20;
  DialectFit fit{.dialect = dialect};
  std::map<size_t, int64_t> widths;
  try {
    RecordReader records(path, dialect);
    size_t bytes = 0;
    for (auto record = records.next(); record && record->line <= kTopLines && bytes < kTopBytes;
         record = records.next()) {
      ++fit.records;
      bytes += record->text.size();
      const auto fields = splitFields(record->text, dialect).value_or(std::vector<std::string>());
      if (fields.size() > 1)
        fit.fitting = std::max(fit.fitting, ++widths[fields.size()]);
      fit.leavesCommas |= llvm::any_of(fields, [](const std::string &field) {
        return llvm::is_contained(field, ',') && !parseNumber(field, DecimalMark::Comma);
      });
    }
  } catch (const Error &) {
    // A quote that never closes counts against the dialect. The survey reports any other damage.
    ++fit.records;
  }
  return fit;
}

/// Tries the ways of quoting with one separator.
static DialectFit bestQuotingOf(const std::string &path, CsvDialect dialect, bool startsUnquoted) {
  DialectFit best = fitOf(path, dialect);
  dialect.escape = '\\';
  if (const DialectFit escaped = fitOf(path, dialect); escaped.fitting > best.fitting)
    best = escaped;
  dialect.quote = dialect.escape = '\0';
  if (const DialectFit bare = fitOf(path, dialect);
      startsUnquoted && bare.fitting == bare.records && bare.fitting > best.fitting)
    best = bare;
  return best;
}

/// The field separator gives most lines the same number of fields, which a list separator does not.
static ir::DataSpec guessDialect(const std::string &path, const std::string &firstLine) {
  const auto fitWith = [&](char separator) {
    return bestQuotingOf(path, {.separator = separator, .isDoubled = separator == ':'},
                         !llvm::is_contained(firstLine, '"'));
  };
  DialectFit best;
  for (const char separator : std::string_view("\t:;,|")) {
    const DialectFit fit = fitWith(separator);
    const bool breaksTie = separator == ',' && best.dialect.separator == ';' && best.leavesCommas;
    if (fit.fitting + (breaksTie ? 1 : 0) > best.fitting)
      best = fit;
  }
  // These are common inside cells, so they count only where no other separator does.
  for (const char separator : std::string_view("\x01\x1F^~ "))
    if (best.fitting * 2 <= best.records)
      best = std::ranges::max(best, fitWith(separator), {}, &DialectFit::fitting);
  const auto textOf = [](char mark) { return mark == '\0' ? "" : std::string(1, mark); };
  return {.separator = std::string(best.dialect.separatorSize(), best.dialect.separator),
          .quote = textOf(best.dialect.quote),
          .escape = textOf(best.dialect.escape)};
}

ir::DataSpec guessFormat(const std::string &path) {
  constexpr size_t kLines = 100;
  std::vector<std::string> lines;
  RecordReader records(path, "");
  for (auto record = records.next(); record && lines.size() < kLines; record = records.next())
    lines.emplace_back(record->text);
  if (lines.empty())
    return {};
  const bool hasColon =
      llvm::any_of(lines, [](llvm::StringRef line) { return line.contains(':'); });
  if (looksLikeJson(lines.front()))
    return {.format = ir::DataFormat::Jsonl};
  if (llvm::all_of(lines, isCriteoLine))
    return {.format = ir::DataFormat::Criteo, .separator = "\t"};
  if (hasColon && llvm::all_of(lines, isLibsvmLine))
    return {.format = ir::DataFormat::Libsvm};
  if (llvm::all_of(lines, isSlotsLine))
    return {.format = ir::DataFormat::Slots, .slotOrder = guessSlotOrder(lines)};
  const size_t slots = countedSlots(lines.front()).size();
  if (slots > 0 && llvm::all_of(lines, [&](const std::string &line) {
        return countedSlots(line).size() == slots;
      }))
    return {.format = ir::DataFormat::Multislot};
  return guessDialect(path, lines.front());
}

} // namespace shardc::runtime
