#pragma once

#include "ir/core/job.h"
#include "runtime/data/feed.h"
#include "runtime/data/statistics.h"
#include "runtime/data/text/cells.h"
#include "runtime/data/text/plain_cells.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <span>

namespace shardc::runtime {

/// Turns the cells of one column into elements of one input.
class Feature {
public:
  enum class Kind : uint8_t { Number, Integer, Hash, Positive, Unread };

  /// `input` must outlive the feature.
  Feature(const ir::InputSpec &input, size_t column, const Feed &feed);

  /// A copy that standardizes with these statistics.
  Feature fittedAs(const ColumnStatistics &fitted) const {
    Feature copy = *this;
    copy.mean_ = fitted.mean;
    copy.deviation_ = fitted.deviation;
    return copy;
  }

  /// A copy with another rule, for a column whose values differ in their rules.
  Feature withRule(ir::CellRule rule) const {
    Feature copy = *this;
    copy.apply(rule);
    return copy;
  }

  Kind kind() const { return kind_; }
  bool isStandardized() const { return transform_ == ir::Transform::Standardize; }
  /// Whether the cell equals a `pad` that the entry states.
  bool isPad(std::string_view cell, DecimalMark mark) const;

  /// Writes the cell's element. Its errors have no place, which the caller adds.
  void store(std::string_view cell, DecimalMark mark, void *element) const;
  /// Writes the element for a slot that a row lacks: `missing`, or else the id 0.
  void storeAbsent(void *element) const;
  void checkMayBeAbsent() const;
  /// The cell's value after `missing` and `clip`, but before the transform.
  double untransformed(std::string_view cell, DecimalMark mark) const;

  /// `storeNumber` and `storeInteger` take a parsed value that fits its type. `storeNumber` returns
  /// false where `store` would throw.
  bool storeNumber(double value, void *element) const {
    if (adjusts_) {
      value = transformed(std::clamp(value, low_, high_));
      if (!fitsFloat(value) || !suitsId(value))
        return false;
    }
    write(static_cast<float>(value), element);
    return true;
  }
  void storeInteger(int64_t value, void *element) const {
    write(std::clamp(value, lowestInteger_, highestInteger_), element);
  }

  /// Like `store`, but faster, for a cell that is followed by kPlainCellSlack readable bytes.
  [[gnu::always_inline]] void storeScanning(std::string_view cell, DecimalMark mark, void *element,
                                            bool isAscii = false) const {
    const char *const start = std::to_address(cell.begin()), *end = std::to_address(cell.end());
    if (kind_ == Kind::Number) {
      auto number = scanDecimal(start, static_cast<char>(mark));
      if (start == end && input_->missing)
        number = {.value = *input_->missing, .end = end};
      if (number.end == end && storeNumber(number.value, element))
        return;
    } else if (kind_ == Kind::Integer) {
      if (const auto number = scanDigits(start); number.end == end) {
        storeInteger(static_cast<int64_t>(number.value), element);
        return;
      }
    } else if (kind_ == Kind::Hash && isAscii) {
      storeHash(cell, mark, element);
      return;
    }
    store(cell, mark, element);
  }
  /// Writes the elements of numbers that a file holds as such, `stride` bytes apart. Gives how many
  /// it wrote before one that needs `store`.
  template <typename T>
  size_t storeValues(std::span<const T> values, char *first, size_t stride) const;
  template <typename T> bool isPadValue(T value) const;
  /// Writes `pad` as it is.
  void storePad(void *element) const;

  /// Hashes a cell that is known to be UTF-8.
  void storeHash(std::string_view cell, DecimalMark mark, void *element) const {
    if (padsCells_ && isPad(cell, mark))
      storePad(element);
    else
      write(hashCell(cell, mark, seed_), element);
  }

private:
  template <typename T> static void write(T value, void *element) {
    std::memcpy(element, &value, sizeof value);
  }
  static bool fitsFloat(double value) {
    return std::abs(value) <= std::numeric_limits<float>::max();
  }
  bool isRounded(double id) const {
    return rule_.mustBeExact && std::abs(id) > ir::kLargestExactFloat &&
           (static_cast<float>(id) != id || std::abs(id) >= 0x1p53);
  }
  bool suitsId(double id) const { return !isRounded(id) && (!rule_.refusesNegative || id > -1); }
  template <typename T> bool storeValue(T value, char *element) const;
  void apply(ir::CellRule rule);
  void checkId(std::string_view cell, double id) const;
  bool isMissingLabel(std::string_view cell) const;
  bool isPositive(std::string_view cell, DecimalMark mark) const;
  double transformed(double value) const;
  int64_t integer(std::string_view cell, DecimalMark mark) const;
  void checkUtf8(std::string_view cell) const;
  double missing(std::string_view cell, DecimalMark mark) const;
  [[noreturn]] void refuseNumber(std::string_view cell, DecimalMark mark) const;
  [[noreturn]] void refuse(std::string_view cell, std::string_view cause, std::string fix) const;

  Kind kind_ = Kind::Number;
  ir::DType dtype_;
  ir::CellRule rule_;
  ir::Transform transform_ = ir::Transform::None;
  bool adjusts_ = false, isUnsigned_, isLabel_, hasLegacyEncoding_, hasLegacyChecks_;
  /// Whether a cell that is no list can be padding.
  bool padsCells_;
  double low_ = 0, high_ = 0;
  int64_t lowestInteger_ = 0, highestInteger_ = 0;
  double mean_ = 0, deviation_ = 0;
  uint64_t seed_;
  const ir::InputSpec *input_;
  const std::string *column_;
};

/// Whether all of a column's values are read and fitted alike. If not, each position of the input
/// has its own rule and statistics.
bool goesByColumn(const Feed &feed, const ir::InputSpec &input);

} // namespace shardc::runtime
