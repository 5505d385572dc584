#include "runtime/data/list_feed.h"

#include "ir/core/data_formats.h"
#include "ir/support/error.h"
#include "ir/support/packing.h"
#include "ir/support/text.h"
#include "runtime/data/text/csv_fields.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <utility>

namespace shardc::runtime {

using OptionalCell = std::optional<std::string_view>;

std::vector<std::string> scaleNames(const Feed &feed, const ir::InputSpec &input) {
  if (goesByColumn(feed, input))
    return input.columns;
  std::vector<std::string> names(feed.width);
  for (size_t index = 0; index < names.size(); ++index)
    names[index] = fmt::format("{}[{}]", input.name, index);
  return names;
}

ListFeed::ListFeed(const Dataset &dataset, const Feed &feed, size_t firstColumn,
                   std::vector<ColumnStatistics> fitted)
    : input_(&dataset.inputOf(feed)), firstColumn_(firstColumn), width_(feed.width),
      elementSize_(ir::sizeOf(feed.dtype)), isRagged_(feed.isRagged),
      scalesByColumn_(goesByColumn(feed, *input_)),
      allowsNoCell_(isRagged_ ? dataset.spec.format == ir::DataFormat::Libsvm
                              : input_->maxLength.has_value()),
      fitted_(std::move(fitted)),
      rules_(scalesByColumn_ ? std::vector<ir::CellRule>() : feed.rules),
      readsPrinted_(ir::isTabular(dataset.spec.format) && !feed.hasLegacyChecks() &&
                    !(feed.hasLegacyEncoding() && input_->hash)),
      needsPrinted_(ir::isTabular(dataset.spec.format) && input_->maxLength &&
                    input_->split.empty()) {
  // An item's name may be in brackets, unless the job says that its column holds lists.
  const bool isName = feed.isSide && !input_->maxLength;
  readsPrinted_ = (readsPrinted_ && !isName) || needsPrinted_;
  for (size_t column = 0; column < input_->columns.size(); ++column)
    features_.emplace_back(*input_, column, feed);
  takesOneCell_ = width_ == 1 && !isRagged_ && features_.size() == 1 && input_->split.empty() &&
                  !needsPrinted_ && !input_->pad && fitted_.empty();
  if (features_.size() == 1 && rules_.empty() && fitted_.size() <= 1)
    onlyFeature_ =
        fitted_.empty() ? features_.front() : features_.front().fittedAs(fitted_.front());
  if (dataset.spec.format == ir::DataFormat::Libsvm &&
      input_->columns.front() == ir::libsvm::kFeatures)
    vector_.emplace(dataset.spec, *input_, feed, fitted_);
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
      .fix(isRagged_ ? "correct the row, or name the columns that hold this input's values"
                     : "correct the row, name the columns that hold this input's values, or set "
                       "max_length to truncate and pad a list");
}

void ListFeed::addListValues(std::string_view cell, size_t column) {
  if (readsPrinted_ && PrintedList::mayBe(cell) && printed_.read(cell, input_->split, listValues_))
    return;
  if (needsPrinted_ && !cell.empty())
    throw badInput("",
                   "column '{}' holds {}, which is no list in brackets, and '{}' has no 'split'",
                   input_->columns[column], excerpt(cell), input_->name)
        .fix("say what stands between a cell's values, as in split = \"|\"");
  if (input_->split.empty()) {
    if (!needsPrinted_)
      listValues_.push_back(cell);
    return;
  }
  for (llvm::StringRef text, rest = cell; !rest.empty();) {
    std::tie(text, rest) = rest.split(input_->split);
    if (text = text.trim(); !text.empty())
      listValues_.push_back(text);
  }
}

template <typename T, typename IsPad>
static std::span<const T> keptOf(std::span<const T> values, const ir::InputSpec &input,
                                 const IsPad &isPad) {
  if (!input.maxLength)
    return values;
  const bool isLeft = input.padSide == ir::PadSide::Left;
  while (!values.empty() && isPad(isLeft ? values.front() : values.back()))
    values = values.subspan(isLeft ? 1 : 0, values.size() - 1);
  return values.last(std::min<size_t>(values.size(), *input.maxLength));
}

std::span<const std::string_view> ListFeed::keptValuesOf(const CellLists &cells, size_t column,
                                                         DecimalMark mark) {
  listValues_.clear();
  cells.forEach(firstColumn_ + column, [&](std::string_view cell) {
    if (cells.isList(firstColumn_ + column))
      listValues_.push_back(cell);
    else
      addListValues(cell, column);
  });
  return keptOf(std::span<const std::string_view>(listValues_), *input_,
                [&](std::string_view text) { return features_[column].isPad(text, mark); });
}

template <typename Visit, typename Pad>
size_t ListFeed::forEachValue(const CellLists &cells, DecimalMark mark, const Visit &visit,
                              const Pad &pad) {
  size_t count = 0;
  for (size_t column = 0; column < features_.size(); ++column) {
    const auto give = [&](OptionalCell cell) {
      const size_t scale = scalesByColumn_ ? column : count % width_;
      if (rules_.empty())
        visit(features_[column], scale, cell);
      else
        visit(features_[column].withRule(rules_[scale]), scale, cell);
      ++count;
    };
    if (cells.count(firstColumn_ + column) == 0 && !allowsNoCell_ &&
        !cells.isList(firstColumn_ + column))
      for (size_t left = features_.size() == 1 ? width_ : 1; left > 0; --left)
        give(std::nullopt);
    const std::span<const std::string_view> texts = keptValuesOf(cells, column, mark);
    size_t padding = input_->maxLength && !isRagged_ ? *input_->maxLength - texts.size() : 0;
    const auto fill = [&] {
      for (; padding > 0; --padding, ++count)
        pad();
    };
    if (input_->padSide == ir::PadSide::Left)
      fill();
    llvm::for_each(texts, give);
    fill();
  }
  if (count != width_ && (!isRagged_ || count % width_ != 0))
    refuseCount(count);
  return count;
}

inline char *ListFeed::extend(size_t elements) {
  const size_t start = std::exchange(used_, used_ + elements * elementSize_);
  if (used_ > values_.size())
    values_.resize(2 * used_);
  return values_.data() + start;
}

void ListFeed::addRow(const CellLists &cells, DecimalMark mark) {
  if (vector_) {
    vector_->write(cells.pairs, extend(width_));
    return;
  }
  if (takesOneCell_ && cells.count(firstColumn_) == 1) {
    cells.forEach(firstColumn_, [&](std::string_view cell) {
      features_.front().storeScanning(cell, mark, extend(1));
    });
    return;
  }
  const auto store = [&](const Feature &feature, OptionalCell cell) {
    if (cell)
      feature.storeScanning(*cell, mark, extend(1));
    else
      feature.storeAbsent(extend(1));
  };
  const size_t count = forEachValue(
      cells, mark,
      [&](const Feature &feature, size_t scale, OptionalCell cell) {
        if (fitted_.empty())
          store(feature, cell);
        else
          store(feature.fittedAs(fitted_[scale]), cell);
      },
      [&] { features_.front().storePad(extend(1)); });
  if (isRagged_)
    lengths_.push_back(static_cast<int64_t>(count / width_));
}

template <typename T> bool ListFeed::addValues(std::span<const T> values) {
  if (!onlyFeature_)
    return false;
  values = keptOf(values, *input_, [&](T value) { return onlyFeature_->isPadValue(value); });
  const size_t count = input_->maxLength && !isRagged_ ? *input_->maxLength : values.size();
  if (count != width_ && (!isRagged_ || count % width_ != 0))
    return false;
  char *const row = extend(count);
  const size_t padding = count - values.size();
  const bool isLeft = input_->padSide == ir::PadSide::Left;
  for (size_t index = 0; index < padding; ++index)
    onlyFeature_->storePad(row + (isLeft ? index : values.size() + index) * elementSize_);
  return onlyFeature_->storeValues(values, row + (isLeft ? padding : 0) * elementSize_,
                                   elementSize_) == values.size();
}

template bool ListFeed::addValues(std::span<const int64_t>);
template bool ListFeed::addValues(std::span<const uint64_t>);
template bool ListFeed::addValues(std::span<const float>);
template bool ListFeed::addValues(std::span<const double>);

void ListFeed::encodeOnlyRow(std::string &bytes) const {
  if (isRagged_)
    packing::write(bytes, used_ / elementSize_);
  bytes.append(values_.data(), used_);
}

void ListFeed::addEncodedRow(std::string_view &bytes) {
  size_t count = width_;
  if (isRagged_) {
    count = packing::Reader(bytes).read<size_t>();
    bytes.remove_prefix(sizeof count);
    lengths_.push_back(static_cast<int64_t>(count / width_));
  }
  bytes.remove_prefix(bytes.copy(extend(count), count * elementSize_));
}

void ListFeed::measureRow(const CellLists &cells, DecimalMark mark,
                          llvm::function_ref<void(size_t, double)> visit) {
  if (vector_) {
    vector_->measure(cells.pairs, visit);
    return;
  }
  forEachValue(
      cells, mark,
      [&](const Feature &feature, size_t scale, OptionalCell cell) {
        if (!feature.isStandardized())
          return;
        if (!cell)
          feature.checkMayBeAbsent();
        visit(scale, feature.untransformed(cell.value_or(""), mark));
      },
      [] {});
}

} // namespace shardc::runtime
