#include "runtime/data/csv_layout.h"

#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/csv_fields.h"
#include "runtime/data/csv_header.h"
#include "runtime/data/record_reader.h"

#include <algorithm>
#include <span>

namespace shardc::runtime {
namespace {

constexpr std::string_view kSeparators = ",;\t|";
/// Common inside cells, so these count only where they find every column and the others do not.
constexpr std::string_view kRareSeparators = " :^~\x01\x1F";
constexpr size_t kSampleLines = 1000;
constexpr size_t kSampleBytes = size_t{1} << 20;

struct Line {
  std::string text;
  int64_t number = 0;
  std::vector<std::string> fields; ///< None if its quotes are malformed.
};

/// The top of a file, on the assumption that it has one separator.
struct Guess {
  char separator = ',';
  std::vector<Line> lines;
  size_t titles = 0;
  bool hasHeader = false;
  size_t columnsFound = 0;

  /// The header, or else the first row.
  const Line &first() const { return lines[titles]; }
  std::span<const Line> rows() const {
    return std::span(lines).subspan(titles + (hasHeader ? 1 : 0));
  }
};

struct Sample {
  std::vector<Line> lines;
  bool isWholeFile = false;
};

Sample readSample(const std::string &path, std::string_view separators) {
  RecordReader reader(path, std::string(separators));
  Sample sample;
  try {
    for (size_t bytes = 0; sample.lines.size() < kSampleLines && bytes < kSampleBytes;) {
      const std::optional<Record> record = reader.next();
      sample.isWholeFile = !record;
      if (!record)
        break;
      sample.lines.push_back({.text = std::string(record->text), .number = record->line});
      bytes += record->text.size();
    }
  } catch (const Error &) {
    // A quote may seem unclosed only because it follows a separator that the file does not use.
    if (separators.size() == 1 || sample.lines.empty())
      throw;
  }
  return sample;
}

bool isEmptyFrom(const std::vector<std::string> &fields, size_t start) {
  return std::ranges::all_of(std::span(fields).subspan(std::min(start, fields.size())),
                             &std::string::empty);
}

/// The number of lines above the first that is no title; 0 if they all look like one.
template <typename IsTitle> size_t countTitles(const std::vector<Line> &lines, IsTitle isTitle) {
  const auto first = std::ranges::find_if_not(lines, isTitle);
  return first == lines.end() ? 0 : first - lines.begin();
}

Guess guess(std::vector<Line> lines, char separator, const std::vector<std::string> &columns,
            const std::vector<WantedColumn> &wanted) {
  for (Line &line : lines)
    line.fields = splitFields(line.text, separator).value_or(std::vector<std::string>());
  Guess result{.separator = separator, .lines = std::move(lines)};

  // A spreadsheet pads a title with separators. With no header below it, that could be a row.
  result.titles = countTitles(result.lines, [](const Line &line) {
    return !line.fields.empty() && isEmptyFrom(line.fields, 1);
  });
  result.hasHeader = columns.empty() || looksLikeHeader(result.first().fields, columns, wanted);
  if (result.hasHeader) {
    result.columnsFound = countWanted(result.first().fields, wanted);
    return result;
  }
  result.titles = countTitles(result.lines, [&](const Line &line) {
    const bool declaresSeparator = line.text == fmt::format("sep={}", separator);
    return declaresSeparator || (line.fields.size() == 1 && columns.size() > 1);
  });
  const std::vector<std::string> &fields = result.first().fields;
  if (fields.size() >= columns.size() && isEmptyFrom(fields, columns.size()))
    result.columnsFound = wanted.size();
  return result;
}

/// The separator that finds the most columns wins, then the one that gives the most fields.
Guess bestGuess(const std::vector<Line> &lines, std::string_view separators,
                const std::vector<std::string> &columns, const std::vector<WantedColumn> &wanted) {
  const auto merit = [](const Guess &candidate) {
    return std::tuple(candidate.columnsFound, candidate.hasHeader && candidate.columnsFound > 0,
                      candidate.first().fields.size());
  };
  Guess best = guess(lines, separators.front(), columns, wanted);
  for (const char separator : separators.substr(1))
    if (Guess other = guess(lines, separator, columns, wanted); merit(other) > merit(best))
      best = std::move(other);
  return best;
}

char findSeparator(const std::vector<Line> &lines, const std::vector<std::string> &columns,
                   const std::vector<WantedColumn> &wanted) {
  const Guess usual = bestGuess(lines, kSeparators, columns, wanted);
  if (usual.columnsFound == wanted.size() || usual.first().fields.size() > 1)
    return usual.separator;
  const Guess rare = bestGuess(lines, kRareSeparators, columns, wanted);
  return rare.columnsFound == wanted.size() ? rare.separator : usual.separator;
}

/// The rows that Criteo gives to be scored lack the first field.
std::vector<std::string> columnsOf(const ir::DataSpec &spec, const Line &first,
                                   const std::vector<WantedColumn> &wanted) {
  const bool lacksLabel = spec.format == ir::DataFormat::Criteo &&
                          std::ranges::count(first.text, '\t') + 2 == std::ssize(spec.columns) &&
                          countWanted({spec.columns.front()}, wanted) == 0;
  return {spec.columns.begin() + (lacksLabel ? 1 : 0), spec.columns.end()};
}

/// Some programs end every row with a separator but not the header, or the other way round.
size_t rowWidth(const Guess &top, const std::vector<std::string> &names) {
  if (top.rows().empty())
    return names.size();
  const size_t width = top.rows().front().fields.size();
  const bool allAgree = std::ranges::all_of(top.rows(), [&](const Line &row) {
    return row.fields.size() == width && isEmptyFrom(row.fields, names.size());
  });
  return allAgree && isEmptyFrom(names, width) ? width : names.size();
}

DecimalMark findDecimalMark(const Guess &top, const CsvLayout &layout,
                            const std::vector<WantedColumn> &wanted) {
  bool showsComma = false;
  for (const Line &row : top.rows()) {
    for (size_t i = 0; i < wanted.size() && row.fields.size() == layout.width; ++i) {
      const std::string &cell = row.fields[layout.fieldOf[i]];
      if (!wanted[i].numeric || couldGroupThousands(cell) || !parseNumber(cell, DecimalMark::Point))
        continue;
      if (cell.find('.') != std::string::npos)
        return DecimalMark::Point;
      showsComma |= cell.find(',') != std::string::npos;
    }
  }
  return showsComma ? DecimalMark::Comma : DecimalMark::Point;
}

std::string placeOf(const std::string &path, const Line &line) {
  return fmt::format("{}:{}", path, line.number);
}

void refuseBuriedHeader(const std::string &path, const Guess &top,
                        const std::vector<WantedColumn> &wanted) {
  if (top.columnsFound == wanted.size())
    return;
  for (const Line &line : top.rows())
    if (countWanted(line.fields, wanted) == wanted.size())
      throw badInput(placeOf(path, top.first()),
                     "this line is above the header, but has several fields, so it is no title")
          .note(placeOf(path, line), "the header is here")
          .fix("remove the lines above the header");
}

void printNotes(const std::string &path, const Guess &top, bool jobHasColumns) {
  if (top.titles > 0)
    remark(placeOf(path, top.lines.front()),
           fmt::format("skipping a title of {}: {}",
                       counted(static_cast<int64_t>(top.titles), "line"),
                       excerpt(top.lines.front().text)));
  if (top.hasHeader && jobHasColumns)
    remark(placeOf(path, top.first()), "this line is a header, and is used in place of "
                                       "data.columns");
}

} // namespace

void checkFields(std::string_view record, const CsvLayout &layout, const std::string &place) {
  const auto fields = splitFields(record, layout.separator);
  if (!fields)
    throw badInput(place, "text follows a closing quote in {}", excerpt(record))
        .fix("put quotes around the whole field, and write each quote inside it twice");
  if (fields->size() == layout.width)
    return;
  const Error error = badInput(place, "this row has {}, but {} {}: {}",
                               counted(static_cast<int64_t>(fields->size()), "field"),
                               layout.header.empty() ? "data.columns names" : "the header has",
                               layout.width, excerpt(record));
  if (fields->size() > layout.width)
    throw error.fix(
        fmt::format("put quotes around any cell that holds {}, and name every column",
                    layout.separator == '\t' ? "a tab" : excerpt({&layout.separator, 1})));
  throw error.fix(layout.header.empty()
                      ? "complete or remove the row; a file with fewer columns needs a header"
                      : "complete or remove the row; an empty cell still needs its separator");
}

CsvLayout readCsvLayout(const std::string &path, const ir::DataSpec &spec,
                        const std::vector<WantedColumn> &wanted) {
  const std::string_view separators = spec.separator.empty() ? kSeparators : spec.separator;
  const std::vector<Line> lines = readSample(path, separators).lines;
  if (lines.empty())
    return {};
  const std::vector<std::string> columns = columnsOf(spec, lines.front(), wanted);
  const char separator =
      spec.separator.empty() ? findSeparator(lines, columns, wanted) : spec.separator.front();
  // Where records end depends a little on the separator, so cut them again as a reader will.
  const Sample sample = readSample(path, {&separator, 1});
  if (sample.lines.empty())
    return {};
  const Guess top = guess(sample.lines, separator, columns, wanted);

  CsvLayout layout{.separator = separator};
  if (top.hasHeader) {
    if (top.first().fields.empty())
      checkFields(top.first().text, layout, placeOf(path, top.first()));
    refuseBuriedHeader(path, top, wanted);
    layout.header = top.first().text;
    layout.fieldOf = findInHeader(top.first().fields, wanted, placeOf(path, top.first()));
  } else {
    layout.fieldOf = findInColumns(columns, wanted);
  }
  layout.width = rowWidth(top, top.hasHeader ? top.first().fields : columns);
  layout.decimalMark = spec.decimal.empty() ? findDecimalMark(top, layout, wanted)
                                            : static_cast<DecimalMark>(spec.decimal.front());
  if (!top.rows().empty()) {
    const Line &row = top.rows().front();
    layout.firstLine = row.number;
    const auto fits = [&](const Line &line) { return line.fields.size() == layout.width; };
    if (spec.onBadRow == ir::OnBadRow::Error || std::ranges::none_of(top.rows(), fits))
      checkFields(row.text, layout, placeOf(path, row));
  } else if (!sample.isWholeFile) {
    layout.firstLine = top.first().number + 1;
  }
  printNotes(path, top, !columns.empty());
  return layout;
}

} // namespace shardc::runtime
