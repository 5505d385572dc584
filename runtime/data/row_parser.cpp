#include "runtime/data/row_parser.h"

#include "ir/support/text.h"
#include "runtime/data/odd_rows.h"
#include "runtime/simd/digits.h"

#include <numeric>

namespace shardc::runtime {

RowParser::RowParser(const Dataset &dataset, const Statistics &statistics)
    : dataset_(dataset),
      checksUnreadParts_(llvm::none_of(dataset.feeds, std::mem_fn(&Feed::hasLegacyChecks))),
      feeds_(dataset, statistics), arrays_(feeds_.inputs), inputs_(feeds_.inputs),
      listedCells_(dataset.wanted.size()), cells_(dataset, checksUnreadParts_) {
  reserve(1);
}

void RowParser::reserve(size_t rows) {
  if (rows <= reservedRows_)
    return;
  reservedRows_ = rows;
  const auto resize = [&](size_t input, size_t rowBytes) {
    arrays_[input].resize(rows * rowBytes);
    inputs_[input] = arrays_[input].data();
  };
  for (const FixedFeed &fixed : feeds_.fixed)
    resize(fixed.input, fixed.rowBytes());
  for (const OffsetsFeed &offsets : feeds_.offsets)
    resize(offsets.input, sizeof(int64_t));
  for (const SampledFeed &sampled : feeds_.sampled)
    resize(sampled.input, sampled.rowBytes);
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
  for (const FixedFeed &fixed : feeds_.fixed) {
    const std::span<const Feature> features = fixed.features;
    const size_t elementSize = fixed.elementSize;
    char *const elements = rowOf(fixed, index);
    const auto cellAt = [fields, own = fieldOf.subspan(fixed.firstColumn)](size_t column) {
      return fields[own[column]];
    };
    if (fixed.isManyIntegers && storeShortIntegers(features.size(), cellAt, elements))
      continue;
    for (size_t column = 0; column < features.size(); ++column)
      features[column].storeScanning(cellAt(column), mark, elements + column * elementSize,
                                     isAscii);
  }
  if (checksUnreadParts_)
    for (const size_t field : layout.unreadNumbers)
      checkUnreadNumber(fields[field], field);
  if (feeds_.listed.empty())
    return;
  listedCells_.clear();
  for (ListedFeed &list : feeds_.listed) {
    for (size_t column = list.firstColumn; column < list.firstColumn + list.columns; ++column)
      listedCells_.add(column, fields[fieldOf[column]]);
    list.feed.addRow(listedCells_, mark);
  }
}

void RowParser::parseCells(const CellLists &cells, DecimalMark mark, size_t index) {
  for (const FixedFeed &fixed : feeds_.fixed)
    for (const auto [column, feature] : llvm::enumerate(fixed.features))
      feature.storeScanning(cells.front(fixed.firstColumn + column), mark,
                            rowOf(fixed, index) + column * fixed.elementSize);
  for (ListedFeed &list : feeds_.listed)
    list.feed.addRow(cells, mark);
}

void RowParser::copyEncoded(std::string_view bytes, size_t index) {
  for (const FixedFeed &fixed : feeds_.fixed) {
    std::memcpy(rowOf(fixed, index), bytes.data(), fixed.rowBytes());
    bytes.remove_prefix(fixed.rowBytes());
  }
  for (ListedFeed &list : feeds_.listed)
    list.feed.addEncodedRow(bytes);
}

static void checkSameLength(const ListFeed &own, const ListFeed &other) {
  if (own.lengths().back() != other.lengths().back())
    throw badInput("", "input '{}' gets {}, but '{}' gets {}, and the model pairs them", own.name(),
                   counted(own.lengths().back(), "value"), other.name(), other.lengths().back())
        .fix("give both lists the same length in each row, and the same max_length");
}

void RowParser::parseRow(const Row &row, std::string_view text, size_t index) {
  const CsvLayout &layout = dataset_.layouts[row.file];
  if (row.isEncoded)
    copyEncoded(text, index);
  else if (layout.width > 0 && layout.partitionCells.empty())
    parseFields(text, layout, index);
  else
    parseCells(cells_.of(row, text), layout.decimalMark, index);
  for (const auto &[first, second] : feeds_.pairs)
    checkSameLength(feeds_.listed[first].feed, feeds_.listed[second].feed);
}

void RowParser::finishLists() {
  for (const ListedFeed &list : feeds_.listed) {
    inputs_[list.input] = list.feed.values();
    if (list.isRagged)
      inputs_[list.input + 1] = list.feed.lengths().data();
  }
  for (const OffsetsFeed &offsets : feeds_.offsets) {
    const std::vector<int64_t> &lengths = feeds_.listed[offsets.list].feed.lengths();
    std::exclusive_scan(lengths.begin(), lengths.end(),
                        reinterpret_cast<int64_t *>(arrays_[offsets.input].data()), int64_t{0});
  }
}

const std::vector<const void *> &RowParser::parse(const RowBuffer &buffer,
                                                  std::span<const Row> rows) {
  reserve(rows.size());
  for (ListedFeed &list : feeds_.listed)
    list.feed.clear();
  for (size_t index = 0; index < rows.size(); ++index) {
    const Row &row = rows[index];
    if (row.isTotals)
      throw totalsError(dataset_.placeOf(row.file, row.line), buffer.textOf(row));
    try {
      parseRow(row, buffer.textOf(row), index);
    } catch (const Error &error) {
      refuseRow(dataset_, row, buffer.textOf(row), error);
    }
  }
  finishLists();
  return inputs_;
}

} // namespace shardc::runtime
