#include "runtime/data/text/csv_layout.h"

#include "ir/core/data_formats.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/csv_header.h"
#include "runtime/data/text/record_reader.h"

#include <algorithm>
#include <span>
#include <utility>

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
  CsvDialect dialect;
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

Sample readSample(const std::string &path, std::string_view separators, CsvDialect dialect,
                  const FilePin *pin) {
  RecordReader reader(path, std::string(separators), dialect, pin);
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

/// Whether a line of one field is rather a row that was cut short, or has another separator.
bool couldBeDamagedRow(const std::string &text, size_t width) {
  return parseNumber(trimmed(text), DecimalMark::Point) ||
         std::ranges::any_of(kSeparators, [&](char separator) {
           return std::cmp_equal(std::ranges::count(text, separator) + 1, width);
         });
}

Guess guess(std::vector<Line> lines, CsvDialect dialect, const std::vector<std::string> &columns,
            const std::vector<WantedColumn> &wanted) {
  for (Line &line : lines)
    line.fields = splitFields(line.text, dialect).value_or(std::vector<std::string>());
  Guess result{.dialect = dialect, .lines = std::move(lines)};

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
    const bool declaresSeparator = line.text == fmt::format("sep={}", dialect.separator);
    return declaresSeparator || (line.fields.size() == 1 && columns.size() > 1);
  });
  const std::vector<std::string> &fields = result.first().fields;
  if (fields.size() >= columns.size() && isEmptyFrom(fields, columns.size()))
    result.columnsFound = wanted.size();
  return result;
}

/// The separator that finds the most columns wins, then the one that gives the most fields.
Guess bestGuess(const std::vector<Line> &lines, std::string_view separators, CsvDialect dialect,
                const std::vector<std::string> &columns, const std::vector<WantedColumn> &wanted) {
  const auto merit = [](const Guess &candidate) {
    return std::tuple(candidate.columnsFound, candidate.hasHeader && candidate.columnsFound > 0,
                      candidate.first().fields.size());
  };
  const auto guessWith = [&](char separator) {
    dialect.separator = separator;
    return guess(lines, dialect, columns, wanted);
  };
  Guess best = guessWith(separators.front());
  for (const char separator : separators.substr(1))
    if (Guess other = guessWith(separator); merit(other) > merit(best))
      best = std::move(other);
  return best;
}

/// The lines with as many fields as the first, if that has several.
ptrdiff_t countFitting(const Guess &top) {
  const size_t width = top.first().fields.size();
  return std::ranges::count_if(
      top.lines, [&](const Line &line) { return width > 1 && line.fields.size() == width; });
}

/// Gives `dialect` its separator.
CsvDialect findSeparator(const std::vector<Line> &lines, CsvDialect dialect,
                         const std::vector<std::string> &columns,
                         const std::vector<WantedColumn> &wanted) {
  const Guess usual = bestGuess(lines, kSeparators, dialect, columns, wanted);
  const bool findsAll = usual.columnsFound == wanted.size();
  // The titles and genres of MovieLens hold the usual separators too.
  if (lines.back().text.find("::") != std::string::npos ||
      lines.front().text.find("::") != std::string::npos) {
    CsvDialect doubled = dialect;
    doubled.isDoubled = true;
    const Guess colons = bestGuess(lines, ":", doubled, columns, wanted);
    if (colons.columnsFound == wanted.size() &&
        countFitting(colons) > (findsAll ? countFitting(usual) : 0))
      return colons.dialect;
  }
  if (findsAll || usual.first().fields.size() > 1)
    return usual.dialect;
  const Guess rare = bestGuess(lines, kRareSeparators, dialect, columns, wanted);
  return rare.columnsFound == wanted.size() ? rare.dialect : usual.dialect;
}

CsvDialect statedDialect(const ir::DataSpec &spec) {
  // An empty string's first character is NUL.
  return {.separator = spec.separator[0],
          .isDoubled = spec.separator.size() == 2,
          .quote = spec.quote[0],
          .escape = spec.escape == spec.quote ? '\0' : spec.escape[0]};
}

/// With no header below it, a line that could be a damaged row is no title. It is a bad row.
void keepDamagedRows(Guess &top, size_t width) {
  for (size_t line = 0; line < top.titles && !top.hasHeader; ++line)
    if (const std::string &text = top.lines[line].text;
        !text.starts_with("sep=") && couldBeDamagedRow(text, width))
      top.titles = line;
}

/// Criteo's label and counts, where no input reads them.
std::vector<size_t> findUnreadNumbers(const ir::DataSpec &spec,
                                      const std::vector<std::string> &names,
                                      const CsvLayout &layout) {
  std::vector<size_t> fields;
  if (spec.format != ir::DataFormat::Criteo || std::ssize(spec.columns) != ir::criteo::kFields)
    return fields;
  const auto numbers = std::span(spec.columns).first(1 + ir::criteo::kCounts);
  for (size_t field = 0; field < std::min(names.size(), layout.width); ++field)
    if (std::ranges::count(numbers, names[field]) > 0 &&
        std::ranges::count(layout.fieldOf, field) == 0)
      fields.push_back(field);
  return fields;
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

std::optional<DecimalMark> markShownIn(const Guess &top, size_t width,
                                       llvm::ArrayRef<size_t> fields) {
  std::optional<DecimalMark> mark;
  for (const Line &row : top.rows()) {
    for (size_t i = 0; i < fields.size() && row.fields.size() == width; ++i) {
      const std::string &cell = row.fields[fields[i]];
      if (couldGroupThousands(cell) || !parseNumber(cell, DecimalMark::Point))
        continue;
      if (cell.find('.') != std::string::npos)
        return DecimalMark::Point;
      if (cell.find(',') != std::string::npos)
        mark = DecimalMark::Comma;
    }
  }
  return mark;
}

/// The mark changes the hash of an id such as "2,0", so a reader of a few columns must find the one
/// that all of the job's columns show.
DecimalMark findDecimalMark(const Guess &top, const CsvLayout &layout, const ir::DataSpec &spec,
                            const std::vector<std::string> &names,
                            const std::vector<WantedColumn> &wanted) {
  std::vector<size_t> fields;
  for (const auto [column, field] : llvm::zip_equal(wanted, layout.fieldOf))
    if (column.numeric)
      fields.push_back(field);
  if (const std::optional<DecimalMark> mark = markShownIn(top, layout.width, fields))
    return *mark;
  std::vector<WantedColumn> numbers;
  for (const ir::InputSpec &entry : spec.inputs)
    if (!entry.hash && entry.positive.empty() && entry.split.empty() && !entry.isSampled())
      for (const std::string &column : entry.columns)
        numbers.push_back({.name = column});
  fields.clear();
  for (const std::vector<size_t> &found : matchColumns(names, numbers))
    if (!found.empty() && found.front() < layout.width)
      fields.push_back(found.front());
  return markShownIn(top, layout.width, fields).value_or(DecimalMark::Point);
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
  const auto fields = splitFields(record, layout.dialect());
  if (!fields)
    throw badInput(place, "text follows a closing quote in {}", excerpt(record))
        .fix(adviceOnQuotes(record, layout.dialect(),
                            "put quotes around the whole field, and write each quote inside it "
                            "twice"));
  if (fields->size() == layout.width)
    return;
  const Error error = badInput(place, "this row has {}, but {} {}: {}",
                               counted(static_cast<int64_t>(fields->size()), "field"),
                               layout.header.empty() ? "data.columns names" : "the header has",
                               layout.width, excerpt(record));
  if (seemsEscaped(record, layout.dialect()))
    throw error.fix(adviceOnQuotes(record, layout.dialect(), ""));
  const std::string separator(layout.dialect().separatorSize(), layout.separator);
  if (fields->size() > layout.width)
    throw error.fix(fmt::format("put quotes around any cell that holds {}, and name every column",
                                layout.separator == '\t' ? "a tab" : excerpt(separator)));
  throw error.fix(layout.header.empty()
                      ? "complete or remove the row; a file with fewer columns needs a header"
                      : "complete or remove the row; an empty cell still needs its separator");
}

CsvLayout readCsvLayout(const std::string &path, const ir::DataSpec &spec,
                        const std::vector<WantedColumn> &wanted, const FilePin *pin) {
  CsvDialect dialect = statedDialect(spec);
  const std::string_view separators =
      spec.separator.empty() ? kSeparators : std::string_view(spec.separator).substr(0, 1);
  const std::vector<Line> lines = readSample(path, separators, dialect, pin).lines;
  if (lines.empty())
    return {};
  const std::vector<std::string> columns = columnsOf(spec, lines.front(), wanted);
  if (spec.separator.empty())
    dialect = findSeparator(lines, dialect, columns, wanted);
  // Where records end depends a little on the separator, so read them again as a reader will.
  const Sample sample = readSample(path, {&dialect.separator, 1}, dialect, pin);
  if (sample.lines.empty())
    return {};
  Guess top = guess(sample.lines, dialect, columns, wanted);
  keepDamagedRows(top, columns.size());

  CsvLayout layout{.separator = dialect.separator,
                   .isDoubled = dialect.isDoubled,
                   .quote = dialect.quote,
                   .escape = dialect.escape};
  if (const size_t above = top.lines.size() - top.rows().size(); above > 0)
    layout.topLines = top.lines[above - 1].number;
  if (top.hasHeader) {
    if (top.first().fields.empty())
      checkFields(top.first().text, layout, placeOf(path, top.first()));
    refuseBuriedHeader(path, top, wanted);
    layout.header = top.first().text;
    layout.fieldOf = findInHeader(top.first().fields, wanted, placeOf(path, top.first()));
  } else {
    layout.fieldOf = findInColumns(columns, wanted);
  }
  const std::vector<std::string> &names = top.hasHeader ? top.first().fields : columns;
  layout.width = rowWidth(top, names);
  layout.unreadNumbers = findUnreadNumbers(spec, names, layout);
  layout.decimalMark = spec.decimal.empty() ? findDecimalMark(top, layout, spec, names, wanted)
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
