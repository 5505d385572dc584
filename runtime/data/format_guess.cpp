#include "runtime/data/format_guess.h"

#include "ir/job/data_formats.h"
#include "runtime/data/record_reader.h"
#include "runtime/data/slot_lines.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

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
         llvm::all_of(wordsOfLine(line), [](llvm::StringRef word) { return word.contains(':'); });
}

/// There are fewer slots than values.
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

ir::DataSpec guessFormat(const std::string &path) {
  constexpr size_t kLines = 100;
  std::vector<std::string> lines;
  RecordReader records(path, "");
  for (auto record = records.next(); record && lines.size() < kLines; record = records.next())
    lines.emplace_back(record->text);
  if (lines.empty())
    return {};
  const auto someLineHas = [&](llvm::StringRef letters) {
    return llvm::any_of(lines, [&](llvm::StringRef line) {
      return line.find_first_of(letters) != llvm::StringRef::npos;
    });
  };
  if (llvm::all_of(lines, isCriteoLine))
    return {.format = ir::DataFormat::Criteo, .separator = "\t"};
  if (someLineHas(":") && llvm::all_of(lines, isLibsvmLine))
    return {.format = ir::DataFormat::Libsvm};
  if (llvm::all_of(lines, isSlotsLine))
    return {.format = ir::DataFormat::Slots, .slotOrder = guessSlotOrder(lines)};
  const size_t slots = countedSlots(lines.front()).size();
  if (slots > 0 && llvm::all_of(lines, [&](const std::string &line) {
        return countedSlots(line).size() == slots;
      }))
    return {.format = ir::DataFormat::Multislot};
  return {.separator = !someLineHas(",;\t") && llvm::is_contained(lines.front(), ' ') &&
                               !llvm::is_contained(lines.front(), '|')
                           ? " "
                           : ""};
}

} // namespace shardc::runtime
