#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/data/dense_vector.h"
#include "runtime/data/feature.h"
#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/libsvm.h"
#include "runtime/data/text/printed_list.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime {

/// Fills one feed from columns that hold any number of cells. Its errors have no place.
class ListFeed {
public:
  /// `firstColumn` is the place of the feed's columns among the wanted ones. `fitted` has an
  /// element for each of `scaleNames`, or none.
  ListFeed(const Dataset &dataset, const Feed &feed, size_t firstColumn,
           std::vector<ColumnStatistics> fitted = {});

  void clear();
  /// The cells must have the slack of plain_cells.h behind them.
  void addRow(const CellLists &cells, DecimalMark mark);
  const void *values() const { return values_.data(); }
  /// Of a ragged feed, for each row so far.
  const std::vector<int64_t> &lengths() const { return lengths_; }
  const std::string &name() const { return input_->name; }

  /// Gives each of a row's values before its transform, with its place in `scaleNames`.
  void measureRow(const CellLists &cells, DecimalMark mark,
                  llvm::function_ref<void(size_t scale, double value)> visit);

private:
  void addSlices(std::string_view cell, size_t column);
  /// The column's values that are kept, without the padding that they came with.
  std::span<const std::string_view> slicesOf(const CellLists &cells, size_t column,
                                             DecimalMark mark);
  /// Calls `visit(feature, scale, cell)` for each value that is kept, with no cell for an absent
  /// slot's, and `pad()` for each place of padding. Gives their number, which it checks.
  template <typename Visit, typename Pad>
  size_t forEachValue(const CellLists &cells, DecimalMark mark, const Visit &visit, const Pad &pad);
  /// Room for that many more elements.
  char *extend(size_t elements);
  [[noreturn]] void refuseCount(size_t count) const;

  const ir::InputSpec *input_;
  size_t firstColumn_, width_, elementSize_;
  bool isRagged_, scalesByColumn_;
  /// Whether a column with no cell is an empty list, and not an absent slot.
  bool allowsNoCell_;
  /// As a label does, which then needs none of the work on lists.
  bool takesOneCell_ = false;
  std::vector<Feature> features_; ///< For each column.
  std::vector<ColumnStatistics> fitted_;
  /// For each place, if they differ within a column.
  std::vector<ir::CellRule> rules_;
  /// Whether a cell may be a list in brackets, and whether it can be nothing else.
  bool readsPrinted_, needsPrinted_;
  PrintedList printed_;
  std::vector<std::string_view> slices_;
  std::optional<DenseVector> vector_;

  std::vector<char> values_;
  size_t used_ = 0;
  std::vector<int64_t> lengths_;
};

/// What `standardize` fits apart: the feed's columns, or else the places that a column's several
/// values take, such as "dense[3]".
std::vector<std::string> scaleNames(const Feed &feed, const ir::InputSpec &input);

} // namespace shardc::runtime
