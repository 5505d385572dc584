#include "runtime/data/row_parser.h"

#include "ir/core/data_formats.h"
#include "ir/support/text.h"
#include "runtime/simd/digits.h"

#include <numeric>

namespace shardc::runtime {

static constexpr size_t kManyColumns = 4;

/// Empty unless the feed is standardized.
static std::vector<ColumnStatistics> fittedFor(const Feed &feed, const ir::InputSpec &input,
                                               const Statistics &statistics) {
  if (input.transform != ir::Transform::Standardize)
    return {};
  const auto fitted = statistics.find(input.name);
  if (fitted == statistics.end() ||
      !std::ranges::equal(fitted->second, scaleNames(feed, input), {}, &ColumnStatistics::column))
    throw badInput(input.place, "input '{}' is standardized, but training did not fit its columns",
                   input.name)
        .fix("give it the columns and the transform that it was trained with");
  return fitted->second;
}

RowParser::RowParser(const Dataset &dataset, const Statistics &statistics)
    : dataset_(dataset),
      checksUnreadParts_(llvm::none_of(dataset.feeds, std::mem_fn(&Feed::hasLegacyChecks))),
      cells_(dataset.wanted.size()) {
  if (!ir::hasFields(dataset.spec.format))
    tokenizer_.emplace(dataset.spec, dataset.wanted, checksUnreadParts_);
  size_t firstColumn = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    std::vector<ColumnStatistics> fitted = fittedFor(feed, input, statistics);
    const size_t size = ir::sizeOf(feed.dtype), columns = input.columns.size();
    if (!input.offsetsOf.empty()) {
      offsets_.push_back({.input = inputs_.size()});
    } else if (tokenizer_ || feed.isRagged || input.maxLength) {
      listed_.push_back({.feed = ListFeed(dataset, feed, firstColumn, std::move(fitted)),
                         .input = inputs_.size(),
                         .isRagged = feed.isRagged});
      for (size_t column = 0; column < columns; ++column)
        listedColumns_.push_back(firstColumn + column);
    } else {
      fitted.resize(columns);
      FixedInput &fixed = fixed_.emplace_back();
      for (size_t column = 0; column < columns; ++column)
        fixed.targets.push_back({.feature = Feature(input, column, feed).fittedAs(fitted[column]),
                                 .input = inputs_.size(),
                                 .column = firstColumn + column,
                                 .offset = column * size,
                                 .stride = columns * size});
      fixed.isManyIntegers = columns >= kManyColumns && !input.clip &&
                             std::ranges::all_of(fixed.targets, [](const Target &target) {
                               return target.feature.kind() == Feature::Kind::Integer;
                             });
    }
    inputs_.resize(inputs_.size() + (feed.isRagged ? 2 : 1));
    firstColumn += columns;
  }
  linkLists();
  arrays_.resize(inputs_.size());
  reserve(1);
}

size_t RowParser::findList(const std::string &name, const Feed &user) const {
  const auto list = std::ranges::find_if(listed_, [&](const ListedInput &input) {
    return input.isRagged && input.feed.name() == name;
  });
  if (list == listed_.end())
    throw badInput(dataset_.inputOf(user).place,
                   "input '{}' goes with '{}', which is no flat list that the model reads",
                   user.name, name)
        .fix("name the input that holds the lists end to end");
  return list - listed_.begin();
}

void RowParser::linkLists() {
  auto offsets = offsets_.begin();
  for (const Feed &feed : dataset_.feeds) {
    if (const std::string &list = dataset_.inputOf(feed).offsetsOf; !list.empty())
      (offsets++)->list = findList(list, feed);
    if (!feed.pairedWith.empty())
      pairs_.emplace_back(findList(feed.name, feed), findList(feed.pairedWith, feed));
  }
}

void RowParser::reserve(size_t rows) {
  if (rows <= reservedRows_)
    return;
  reservedRows_ = rows;
  for (FixedInput &fixed : fixed_)
    for (Target &target : fixed.targets) {
      std::vector<char> &array = arrays_[target.input];
      array.resize(rows * target.stride);
      target.first = array.data() + target.offset;
      inputs_[target.input] = array.data();
    }
}

/// Stores `count` cells at once if each is one to eight digits, as most ids are.
template <typename CellAt>
static bool storeShortIntegers(size_t count, const CellAt &cellAt, char *elements) {
  auto *words = reinterpret_cast<uint64_t *>(elements);
  for (size_t index = 0; index < count; ++index) {
    const std::string_view cell = cellAt(index);
    if (cell.size() - 1 >= sizeof(uint64_t))
      return false;
    // The shift pads with leading zeros.
    words[index] = digitsAt(std::to_address(cell.begin())) << (64 - 8 * cell.size());
  }
  return simd::joinDigits(words, static_cast<int64_t>(count));
}

static void checkUnreadNumber(std::string_view cell, size_t field) {
  const char *const start = std::to_address(cell.begin());
  if (cell.empty() || scanDigits(start).end == start + cell.size() ||
      parseNumber(cell, DecimalMark::Point) || meansNoValue(cell))
    return;
  throw badInput("", "field {} holds {}, where a criteo row has a number", field + 1, excerpt(cell))
      .fix("correct the row; for other columns between tabs, set format = \"csv\"");
}

void RowParser::parseFields(std::string_view text, const CsvLayout &layout, size_t index) {
  // Copies, which the compiler need not load again after each store.
  const std::span<const std::string_view> fields = fields_.split(text, layout);
  const std::span<const size_t> fieldOf = layout.fieldOf;
  const DecimalMark mark = layout.decimalMark;
  const bool isAscii = fields_.isAscii();
  for (const FixedInput &fixed : fixed_) {
    if (fixed.isManyIntegers) {
      const Target &first = fixed.targets.front();
      const auto cellAt = [fields, own = fieldOf.subspan(first.column)](size_t column) {
        return fields[own[column]];
      };
      if (storeShortIntegers(fixed.targets.size(), cellAt, first.first + index * first.stride))
        continue;
    }
    for (const Target &target : fixed.targets)
      target.feature.storeScanning(fields[fieldOf[target.column]], mark,
                                   target.first + index * target.stride, isAscii);
  }
  if (checksUnreadParts_)
    for (const size_t field : layout.unreadNumbers)
      checkUnreadNumber(fields[field], field);
  if (listed_.empty())
    return;
  cells_.clear();
  for (const size_t column : listedColumns_)
    cells_.add(column, fields[fieldOf[column]]);
}

static void checkSameLength(const ListFeed &own, const ListFeed &other) {
  if (own.lengths().back() != other.lengths().back())
    throw badInput("", "input '{}' gets {}, but '{}' gets {}, and the model pairs them", own.name(),
                   counted(own.lengths().back(), "value"), other.name(), other.lengths().back())
        .fix("give both lists the same length in each row, and the same max_length");
}

void RowParser::parseRow(std::string_view text, const CsvLayout &layout, size_t index) {
  if (tokenizer_)
    tokenizer_->tokenize(text, cells_);
  else
    parseFields(text, layout, index);
  for (ListedInput &input : listed_)
    input.feed.addRow(cells_, layout.decimalMark);
  for (const auto &[first, second] : pairs_)
    checkSameLength(listed_[first].feed, listed_[second].feed);
}

void RowParser::finishLists() {
  for (const ListedInput &list : listed_) {
    inputs_[list.input] = list.feed.values();
    if (list.isRagged)
      inputs_[list.input + 1] = list.feed.lengths().data();
  }
  for (OffsetsInput &offsets : offsets_) {
    const std::vector<int64_t> &lengths = listed_[offsets.list].feed.lengths();
    offsets.starts.resize(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), offsets.starts.begin(), int64_t{0});
    inputs_[offsets.input] = offsets.starts.data();
  }
}

const std::vector<const void *> &RowParser::parse(const RowBuffer &buffer,
                                                  std::span<const Row> rows) {
  constexpr size_t kRowsAhead = 8, kCacheLine = 64;
  reserve(rows.size());
  for (ListedInput &input : listed_)
    input.feed.clear();
  for (size_t index = 0; index < rows.size(); ++index) {
    // Shuffled rows lie all over a window that is larger than the cache.
    if (index + kRowsAhead < rows.size()) {
      const std::string_view later = buffer.textOf(rows[index + kRowsAhead]);
      for (size_t offset = 0; offset < later.size(); offset += kCacheLine)
        __builtin_prefetch(&later[offset]);
      __builtin_prefetch(std::to_address(later.end()));
    }
    const Row &row = rows[index];
    try {
      parseRow(buffer.textOf(row), dataset_.layouts[row.file], index);
    } catch (const Error &error) {
      refuseRow(dataset_, row, buffer.textOf(row), error);
    }
  }
  finishLists();
  return inputs_;
}

void refuseSlotRow(const ir::DataSpec &spec, const std::string &place, const Error &error) {
  if (spec.format == ir::DataFormat::Multislot)
    throw error.at(place).note(spec.place,
                               "the slots are read in the order " + quotedList(spec.columns));
  throw error.at(place);
}

void refuseRow(const Dataset &dataset, const Row &row, std::string_view text, const Error &error) {
  const CsvLayout &layout = dataset.layouts[row.file];
  const std::string place = dataset.placeOf(row.file, row.line);
  if (!ir::hasFields(dataset.spec.format))
    refuseSlotRow(dataset.spec, place, error);
  checkFields(text, layout, place);
  if (layout.header.empty() && row.line == layout.firstLine)
    throw error.at(place).note(dataset.spec.place,
                               "data.columns is set, so the first line is a "
                               "row unless it repeats those names or has a single field");
  throw error.at(place);
}

} // namespace shardc::runtime
