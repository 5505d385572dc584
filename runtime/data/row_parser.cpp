#include "runtime/data/row_parser.h"

#include "ir/job/data_formats.h"
#include "ir/support/text.h"
#include "runtime/data/csv_fields.h"
#include "runtime/data/plain_cells.h"

#include <numeric>

namespace shardc::runtime {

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
    : dataset_(dataset), cells_(dataset.wanted.size()) {
  if (!ir::hasFields(dataset.spec.format))
    cutter_.emplace(dataset.spec, dataset.wanted);
  size_t firstColumn = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    std::vector<ColumnStatistics> fitted = fittedFor(feed, input, statistics);
    const size_t size = ir::sizeOf(feed.dtype), columns = input.columns.size();
    if (!input.offsetsOf.empty()) {
      offsets_.push_back({.input = inputs_.size()});
    } else if (cutter_ || feed.isRagged || input.maxLength) {
      listed_.push_back({.feed = ListFeed(dataset, feed, firstColumn, std::move(fitted)),
                         .input = inputs_.size(),
                         .isRagged = feed.isRagged});
    } else {
      fitted.resize(columns);
      for (size_t column = 0; column < columns; ++column)
        targets_.push_back({.feature = Feature(input, column, feed).fittedAs(fitted[column]),
                            .input = inputs_.size(),
                            .column = firstColumn + column,
                            .offset = column * size,
                            .stride = columns * size});
    }
    inputs_.resize(inputs_.size() + (feed.isRagged ? 2 : 1));
    firstColumn += columns;
  }
  linkLists();
  arrays_.resize(inputs_.size());
  for (const CsvLayout &layout : dataset.layouts)
    plans_.push_back(planFields(layout));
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
      listed_[findList(feed.name, feed)].partner = findList(feed.pairedWith, feed);
  }
}

std::vector<RowParser::FieldPlan> RowParser::planFields(const CsvLayout &layout) const {
  std::vector<FieldPlan> plans(layout.width);
  auto target = targets_.begin();
  for (size_t column = 0; column < layout.fieldOf.size(); ++column) {
    FieldPlan &plan = plans[layout.fieldOf[column]];
    if (target != targets_.end() && target->column == column)
      plan.targets.push_back(&*target++);
    else
      plan.listed.push_back(column);
  }
  for (FieldPlan &plan : plans) {
    if (!plan.listed.empty())
      continue;
    if (plan.targets.empty())
      plan.fastPath = FastPath::Unused;
    if (plan.targets.size() != 1)
      continue;
    const Feature::Kind kind = plan.targets.front()->feature.kind();
    if (kind == Feature::Kind::Hash)
      plan.fastPath = FastPath::Hash;
    if (kind == Feature::Kind::Integer)
      plan.fastPath = FastPath::Integer;
    if (kind == Feature::Kind::Number && static_cast<char>(layout.decimalMark) != layout.separator)
      plan.fastPath = FastPath::Decimal;
  }
  return plans;
}

void RowParser::reserve(size_t rows) {
  if (rows <= reservedRows_)
    return;
  reservedRows_ = rows;
  for (Target &target : targets_) {
    std::vector<char> &array = arrays_[target.input];
    array.resize(rows * target.stride);
    target.first = array.data() + target.offset;
    inputs_[target.input] = array.data();
  }
}

/// refuseRow finds what is wrong with the fields, and reports that in its place.
static Error malformedRow() { return internalError("a well-formed row was refused"); }

const char *RowParser::parseField(std::string_view rest, const FieldPlan &plan,
                                  const CsvLayout &layout, size_t index) {
  const Field field = firstField(rest, layout.separator, scratch_);
  if (field.end == nullptr)
    throw malformedRow();
  for (const Target *target : plan.targets)
    target->feature.store(field.text, layout.decimalMark, target->first + index * target->stride);
  std::string_view kept = field.text;
  if (!plan.listed.empty() &&
      rest.substr(0, field.end - rest.data()).find('"') != std::string_view::npos) {
    std::ranges::copy(field.text, &unquoted_[unquotedSize_]);
    kept = std::string_view(unquoted_).substr(unquotedSize_, field.text.size());
    unquotedSize_ += field.text.size();
  }
  for (const size_t column : plan.listed)
    cells_.add(column, kept);
  return field.end;
}

/// Null, with nothing stored, if the field needs parseField. Otherwise the field's end.
inline const char *RowParser::parsePlainField(const char *at, const char *end,
                                              const FieldPlan &plan, char separator,
                                              DecimalMark mark, size_t index) {
  const auto endsField = [&](const char *stop) {
    return stop != nullptr && (*stop == separator || stop == end);
  };
  if (plan.fastPath == FastPath::Unused) {
    const char *stop = scanPlainText(at, separator);
    return endsField(stop) ? stop : nullptr;
  }
  if (plan.fastPath == FastPath::None)
    return nullptr;
  const Target &target = *plan.targets.front();
  char *element = target.first + index * target.stride;
  if (plan.fastPath == FastPath::Integer) {
    const auto number = scanDigits(at);
    if (!endsField(number.end))
      return nullptr;
    target.feature.storeInteger(static_cast<int64_t>(number.value), element);
    return number.end;
  }
  if (plan.fastPath == FastPath::Decimal) {
    if (endsField(at))
      return target.feature.storeMissing(element) ? at : nullptr;
    const auto number = scanDecimal(at, static_cast<char>(mark));
    const bool stored = endsField(number.end) && target.feature.storeNumber(number.value, element);
    return stored ? number.end : nullptr;
  }
  const char *stop = scanPlainText(at, separator);
  if (!endsField(stop))
    return nullptr;
  target.feature.storeHash({at, stop}, mark, element);
  return stop;
}

void RowParser::parseRow(std::string_view text, uint32_t file, size_t index) {
  const CsvLayout &layout = dataset_.layouts[file];
  // Copies, which the compiler need not load again after each store.
  const char separator = layout.separator;
  const DecimalMark mark = layout.decimalMark;
  const char *at = text.data();
  const char *const end = at + text.size();
  for (const FieldPlan &plan : plans_[file]) {
    if (at > end)
      throw malformedRow();
    const char *stop = parsePlainField(at, end, plan, separator, mark, index);
    at = (stop != nullptr ? stop : parseField({at, end}, plan, layout, index)) + 1;
  }
  if (at <= end)
    throw malformedRow();
}

void RowParser::parseWithLists(std::string_view text, uint32_t file, size_t index) {
  if (cutter_) {
    cutter_->cut(text, cells_);
  } else {
    cells_.clear();
    unquotedSize_ = 0;
    // With room for the whole row, no cell moves. Old digits may follow one, so a scan runs
    // further.
    unquoted_.resize(std::max(unquoted_.size(), text.size() + 2 * kPlainCellSlack));
    parseRow(text, file, index);
  }
  for (ListedInput &input : listed_) {
    input.feed.addRow(cells_, dataset_.layouts[file].decimalMark);
    if (input.partner)
      checkPartner(input);
  }
}

void RowParser::checkPartner(const ListedInput &input) const {
  const ListFeed &own = input.feed, &other = listed_[*input.partner].feed;
  if (own.lengths().back() != other.lengths().back())
    throw badInput("", "input '{}' gets {}, but '{}' gets {}, and the model pairs them", own.name(),
                   counted(own.lengths().back(), "value"), other.name(), other.lengths().back())
        .fix("give both lists the same length in each row, and the same max_length");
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
  constexpr size_t kRowsAhead = 4, kCacheLine = 64;
  reserve(rows.size());
  for (ListedInput &input : listed_)
    input.feed.clear();
  for (size_t index = 0; index < rows.size(); ++index) {
    // Shuffled rows lie all over a window that is larger than the cache.
    if (index + kRowsAhead < rows.size()) {
      const std::string_view later = buffer.textOf(rows[index + kRowsAhead]);
      for (size_t offset = 0; offset < later.size(); offset += kCacheLine)
        __builtin_prefetch(&later[offset]);
    }
    const Row &row = rows[index];
    try {
      if (listed_.empty() && !cutter_)
        parseRow(buffer.textOf(row), row.file, index);
      else
        parseWithLists(buffer.textOf(row), row.file, index);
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
