#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/dense_vector.h"
#include "runtime/data/feature.h"
#include "runtime/data/statistics.h"
#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/libsvm.h"
#include "runtime/data/text/printed_list.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime {

/// Fills one feed from columns that hold any number of cells. Its errors have no place.
class ListFeed {
public:
  /// `firstColumn` is the index of the feed's first column in `dataset.wanted`. `fitted` is empty,
  /// or has an element for each of `scaleNames`.
  ListFeed(const Dataset &dataset, const Feed &feed, size_t firstColumn,
           std::vector<ColumnStatistics> fitted = {});

  void clear();
  /// Each cell must be followed by kPlainCellSlack readable bytes.
  void addRow(const CellLists &cells, DecimalMark mark);
  /// Adds a row whose one column is a list of numbers. False, after which the feed must be cleared,
  /// if the row needs `addRow`.
  template <typename T> bool addValues(std::span<const T> values);
  /// Appends the feed's only row to `bytes`.
  void encodeOnlyRow(std::string &bytes) const;
  /// Takes such a row off the front of `bytes`.
  void addEncodedRow(std::string_view &bytes);
  const void *values() const { return values_.data(); }
  /// The length of each row's list so far, for a ragged feed.
  const std::vector<int64_t> &lengths() const { return lengths_; }
  const std::string &name() const { return input_->name; }

  /// Visits each of a row's values before its transform, with its index in `scaleNames`.
  void measureRow(const CellLists &cells, DecimalMark mark,
                  llvm::function_ref<void(size_t scale, double value)> visit);

private:
  void addListValues(std::string_view cell, size_t column);
  /// The column's values that are kept, without the padding that they came with.
  std::span<const std::string_view> keptValuesOf(const CellLists &cells, size_t column,
                                                 DecimalMark mark);
  /// Calls `visit(feature, scale, cell)` for each value that is kept, with no cell for an absent
  /// slot's, and `pad()` for each padded position. Checks and returns their count.
  template <typename Visit, typename Pad>
  size_t forEachValue(const CellLists &cells, DecimalMark mark, const Visit &visit, const Pad &pad);
  /// Appends room for that many elements.
  char *extend(size_t elements);
  [[noreturn]] void refuseCount(size_t count) const;

  const ir::InputSpec *input_;
  size_t firstColumn_, width_, elementSize_;
  bool isRagged_, scalesByColumn_;
  /// Whether a column with no cell is an empty list, and not an absent slot.
  bool allowsNoCell_;
  /// Whether the feed is one cell, as a label is, and so needs no list handling.
  bool takesOneCell_ = false;
  std::vector<Feature> features_; ///< For each column.
  /// Set if the feed has one column, whose values are all read and fitted alike.
  std::optional<Feature> onlyFeature_;
  std::vector<ColumnStatistics> fitted_;
  /// A rule for each position, if rules differ within a column.
  std::vector<ir::CellRule> rules_;
  /// Whether a cell may be a list in brackets, and whether it can be nothing else.
  bool readsPrinted_, needsPrinted_;
  PrintedList printed_;
  std::vector<std::string_view> listValues_;
  std::optional<DenseVector> vector_;

  std::vector<char> values_;
  size_t used_ = 0;
  std::vector<int64_t> lengths_;
};

/// The names under which `standardize` keeps statistics: the feed's columns, or else the positions
/// of a column's several values, such as "dense[3]".
std::vector<std::string> scaleNames(const Feed &feed, const ir::InputSpec &input);

} // namespace shardc::runtime
