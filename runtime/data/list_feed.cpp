#include "runtime/data/list_feed.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/StringRef.h>

namespace shardc::runtime {

using OptionalCell = std::optional<std::string_view>;

static bool scalesByColumn(const Feed &feed, const ir::InputSpec &input) {
  return feed.width == (feed.isRagged ? 1 : std::ssize(input.columns));
}

std::vector<std::string> scaleNames(const Feed &feed, const ir::InputSpec &input) {
  if (scalesByColumn(feed, input))
    return input.columns;
  std::vector<std::string> names(feed.width);
  for (size_t place = 0; place < names.size(); ++place)
    names[place] = fmt::format("{}[{}]", input.name, place);
  return names;
}

ListFeed::ListFeed(const Dataset &dataset, const Feed &feed, size_t firstColumn,
                   std::vector<ColumnStatistics> fitted)
    : input_(&dataset.inputOf(feed)), firstColumn_(firstColumn), width_(feed.width),
      elementSize_(ir::sizeOf(feed.dtype)), isRagged_(feed.isRagged),
      scalesByColumn_(scalesByColumn(feed, *input_)), fitted_(std::move(fitted)) {
  for (size_t column = 0; column < input_->columns.size(); ++column)
    features_.emplace_back(*input_, column, feed);
}

void ListFeed::clear() {
  used_ = 0;
  lengths_.clear();
}

void ListFeed::refuseCount(size_t count) const {
  throw badInput("", "input '{}' takes {}{}, but gets {} from {}", input_->name,
                 isRagged_ ? "a multiple of " : "", counted(static_cast<int64_t>(width_), "value"),
                 count, quotedList(input_->columns))
      .note(input_->place, "the input's columns are set here")
      .fix("correct the row, or name the columns that hold this input's values");
}

template <typename Visit>
size_t ListFeed::forEachValue(const CellLists &cells, const Visit &visit) const {
  size_t count = 0;
  for (size_t column = 0; column < features_.size(); ++column) {
    const auto give = [&](OptionalCell cell) {
      visit(features_[column], scalesByColumn_ ? column : count % width_, cell);
      ++count;
    };
    if (cells.count(firstColumn_ + column) == 0)
      for (size_t left = features_.size() == 1 ? width_ : 1; left > 0; --left)
        give(std::nullopt);
    cells.forEach(firstColumn_ + column, [&](std::string_view cell) {
      if (input_->split.empty())
        give(cell);
      else
        for (llvm::StringRef piece, rest = cell; !rest.empty();) {
          std::tie(piece, rest) = rest.split(input_->split);
          if (piece = piece.trim(); !piece.empty())
            give(std::string_view(piece));
        }
    });
  }
  if (count != width_ && (!isRagged_ || count % width_ != 0))
    refuseCount(count);
  return count;
}

void ListFeed::addRow(const CellLists &cells, DecimalMark mark) {
  const auto store = [&](const Feature &feature, OptionalCell cell) {
    if (used_ == values_.size())
      values_.resize(2 * used_ + elementSize_);
    if (cell)
      feature.store(*cell, mark, &values_[used_]);
    else
      feature.storeAbsent(&values_[used_]);
    used_ += elementSize_;
  };
  const size_t count =
      forEachValue(cells, [&](const Feature &feature, size_t scale, OptionalCell cell) {
        if (fitted_.empty())
          store(feature, cell);
        else
          store(feature.fittedAs(fitted_[scale]), cell);
      });
  if (isRagged_)
    lengths_.push_back(static_cast<int64_t>(count / width_));
}

void ListFeed::measureRow(const CellLists &cells, DecimalMark mark,
                          llvm::function_ref<void(size_t, double)> visit) const {
  forEachValue(cells, [&](const Feature &feature, size_t scale, OptionalCell cell) {
    if (!cell)
      feature.checkMayBeAbsent();
    visit(scale, feature.untransformed(cell.value_or(""), mark));
  });
}

} // namespace shardc::runtime
