#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>

namespace shardc::runtime {

/// Where a possible padding value occurs in a column's lists.
struct PaddingPositions {
  int64_t filler = 0;
  bool atStart = false, atEnd = false, between = false;
};

/// What one column of a data file holds.
struct ColumnSurvey {
  static constexpr size_t kMostTexts = 256;

  std::string name;
  /// What separates a list's values in a CSV cell, or empty.
  std::string split;
  /// A character in a text column that would separate a list's values, if the cells are lists at
  /// all.
  std::string likelySplit;
  /// Whether the file holds lists as such, which need no `split`.
  bool hasListType = false;
  /// These describe all values that are not missing. True and False count as 1 and 0.
  bool isNumeric = true, isWhole = true;
  double least = std::numeric_limits<double>::infinity(), most = -least;
  /// Whether some row has no value, or a word such as NA.
  bool hasGaps = false;
  bool hasZero = false;
  /// The fewest and the most values in a row that has any.
  int64_t shortest = std::numeric_limits<int64_t>::max(), longest = 0;
  /// How often each text comes, until `kMostTexts` distinct ones have been seen.
  std::map<std::string, int64_t, std::less<>> texts;
  std::array<PaddingPositions, 2> fillers{{{.filler = 0}, {.filler = -1}}};

  bool isList() const { return hasListType || !split.empty() || shortest < longest; }
};

/// Gathers a column's survey, value by value.
class ColumnTally {
public:
  explicit ColumnTally(std::string name, std::string split = "")
      : column_{.name = std::move(name), .split = std::move(split)} {}

  /// Adds a CSV cell, split at the separator that the tally was constructed with.
  void addCell(std::string_view cell);
  void addValue(std::string_view text);
  bool hasValueInRow() const { return inRow_ > 0; }
  void endRow();

  /// The list separator that the cells so far call for.
  std::string splitFound() const;
  ColumnSurvey finish(int64_t rows) const;

private:
  /// List separators, in the order in which they are tried. All but the first also occur in prose.
  static constexpr std::string_view kMarks = "|;,^ ";

  bool addPrintedList(std::string_view cell);
  void noteMarks(std::string_view cell);
  void noteFiller(double number);

  ColumnSurvey column_;
  int64_t inRow_ = 0, rowsWithValue_ = 0;
  /// For each filler, its run at the end of the row so far.
  std::array<int64_t, 2> runs_{};
  bool hasPrintedList_ = false;
  /// For each mark, whether a cell that is no number has it, and whether it leaves some text.
  std::array<bool, kMarks.size()> hasMark_{}, leavesText_{};
};

} // namespace shardc::runtime
