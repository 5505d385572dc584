#include "runtime/data/arrow/cell_text.h"

#include "runtime/data/text/csv_fields.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MathExtras.h>

#include <chrono>
#include <cmath>

namespace shardc::runtime {

using columnar::Type;

/// The shortest text that gives the value back, but all digits of a whole number, which may be an
/// id.
template <typename Float> static void appendFloat(Float value, std::string &text) {
  if (value == std::trunc(value) && std::abs(value) < 0x1p53)
    fmt::format_to(std::back_inserter(text), "{}", static_cast<double>(value));
  else if (!std::isnan(value))
    fmt::format_to(std::back_inserter(text), "{}", value);
}

/// Seconds since 1970 as a number, and otherwise the time in UTC. Neither depends on the unit.
static void appendTime(int64_t ticks, const columnar::Column &column, CellUse use,
                       std::string &text) {
  constexpr int64_t kDay = 86'400, kNanoseconds = 1'000'000'000;
  const int64_t seconds =
      llvm::divideFloorSigned(ticks, column.ticksPerSecond) * column.secondsPerTick;
  const int64_t nanoseconds =
      llvm::mod(ticks, column.ticksPerSecond) * (kNanoseconds / column.ticksPerSecond);
  const int64_t days = llvm::divideFloorSigned(seconds, kDay), inDay = llvm::mod(seconds, kDay);
  constexpr int64_t kFurthestDay = 10'000'000; // The calendar's years have 16 bits.
  const auto out = std::back_inserter(text);
  if (use == CellUse::Integer) {
    fmt::format_to(out, "{}", seconds);
  } else if (use == CellUse::Float || column.type == Type::Duration ||
             std::abs(days) > kFurthestDay) {
    appendFloat(static_cast<double>(seconds) + static_cast<double>(nanoseconds) / kNanoseconds,
                text);
  } else {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    fmt::format_to(out, "{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                   static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
    if (column.type == Type::Timestamp)
      fmt::format_to(out, " {:02}:{:02}:{:02}", inDay / 3600, inDay / 60 % 60, inDay % 60);
    if (nanoseconds != 0) {
      fmt::format_to(out, ".{:09}", nanoseconds);
      text.erase(text.find_last_not_of('0') + 1);
    }
  }
}

/// Arrow writes a small decimal as 1.5E-7, and a zero as 0E-10.
static std::string_view withoutExponent(std::string_view decimal, std::string &text) {
  constexpr int kMostDigits = 100;
  auto [mantissa, power] = llvm::StringRef(decimal).split('E');
  power.consume_front("+");
  int exponent = 0;
  if (power.getAsInteger(10, exponent) || std::abs(exponent) > kMostDigits)
    return decimal;
  const bool isNegative = mantissa.consume_front("-");
  text = mantissa;
  std::erase(text, '.');
  if (exponent < 0)
    text.insert(0, -exponent, '0');
  const size_t whole = std::max(exponent, 0) + 1;
  if (text.size() > whole)
    text.insert(whole, 1, '.');
  else if (text != "0")
    text.resize(whole, '0');
  if (isNegative)
    text.insert(0, 1, '-');
  return text;
}

static std::string_view spelled(std::string_view bytes, Type type, std::string &text) {
  if (type == Type::Decimal)
    return withoutExponent(bytes, text);
  // Some writers store text as bytes.
  if (type == Type::Text || (type == Type::Bytes && llvm::json::isUTF8(bytes)))
    return trimmed(bytes);
  text = llvm::toHex(bytes, /*LowerCase=*/true);
  if (type == Type::Uuid)
    for (const size_t dash : {8, 13, 18, 23})
      text.insert(dash, 1, '-');
  return text;
}

std::string_view TypedCells::textOf(int64_t value, std::string &scratch) const {
  if (constant != nullptr)
    return *constant;
  scratch.clear();
  if (cells.isNull(value))
    return scratch;
  const auto at = [&]<typename T>(T) { return static_cast<const T *>(cells.values)[value]; };
  switch (column->type) {
  case Type::Text:
  case Type::Bytes:
  case Type::Uuid:
  case Type::Decimal: {
    const char *const bytes = static_cast<const char *>(cells.values);
    const std::string_view text(bytes + cells.textOffsets[value],
                                bytes + cells.textOffsets[value + 1]);
    const bool isText = column->type == Type::Text || column->type == Type::Bytes;
    return isText && wanted->isVerbatim ? text : spelled(text, column->type, scratch);
  }
  case Type::Boolean:
    return wanted->booleans[at(int64_t{})];
  case Type::Integer:
    scratch = fmt::format_int(at(int64_t{})).c_str();
    break;
  case Type::Unsigned:
    scratch = fmt::format_int(at(uint64_t{})).c_str();
    break;
  case Type::Float:
    appendFloat(at(float{}), scratch);
    break;
  case Type::Double:
    appendFloat(at(double{}), scratch);
    break;
  case Type::Timestamp:
  case Type::Date:
  case Type::Duration:
    appendTime(at(int64_t{}), *column, wanted->use, scratch);
    break;
  case Type::Null:
  case Type::Unsupported:
    break;
  }
  return scratch;
}

void TypedCells::addRow(int64_t row, size_t index, CellLists &lists, std::string &scratch) const {
  if (column == nullptr && constant == nullptr)
    return;
  if (wanted->isVerbatim && column != nullptr && cells.listOffsets == nullptr &&
      (column->type == Type::Null || cells.isNull(row)))
    return;
  // A writer that has seen only nulls cannot know that they stand for lists.
  const bool isNullList = column != nullptr && column->type == Type::Null && wanted->takesList;
  if (cells.listOffsets == nullptr && !isNullList) {
    lists.addCopy(index, textOf(row, scratch));
    return;
  }
  lists.markAsList(index);
  if (cells.listOffsets == nullptr)
    return;
  for (int64_t value = cells.listOffsets[row]; value < cells.listOffsets[row + 1]; ++value)
    // As in CSV, an empty text is no item.
    if (const std::string_view text = textOf(value, scratch);
        !text.empty() || wanted->isVerbatim || cells.textOffsets == nullptr || cells.isNull(value))
      lists.addCopy(index, text);
}

} // namespace shardc::runtime
