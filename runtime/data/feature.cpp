#include "runtime/data/feature.h"

#include "ir/support/enum_names.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/text/csv_fields.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

namespace shardc::runtime {

bool goesByColumn(const Feed &feed, const ir::InputSpec &input) {
  return feed.isRagged ? feed.width == 1
                       : input.maxLength.has_value() || feed.width == std::ssize(input.columns);
}

static Feature::Kind kindOf(const ir::InputSpec &input, ir::DType dtype, ir::CellReading reading) {
  if (reading == ir::CellReading::Unread)
    return Feature::Kind::Unread;
  if (input.hash && dtype == ir::DType::I64 && reading == ir::CellReading::ByEntry)
    return Feature::Kind::Hash;
  if (!input.positive.empty())
    return Feature::Kind::Positive;
  return dtype == ir::DType::I64 ? Feature::Kind::Integer : Feature::Kind::Number;
}

static int64_t wholeSetting(double value, std::string_view key, const ir::InputSpec &input) {
  if (value != std::trunc(value) || std::abs(value) >= 0x1p63)
    throw badInput(input.place, "input '{}' holds 64-bit integers, but its '{}' has {}", input.name,
                   key, value)
        .fix("give a whole number in that range");
  return static_cast<int64_t>(value);
}

Feature::Feature(const ir::InputSpec &input, size_t column, const Feed &feed)
    : dtype_(feed.dtype), isUnsigned_(feed.isUnsigned),
      isLabel_(feed.isLabel && !feed.hasLegacyChecks()),
      hasLegacyEncoding_(feed.hasLegacyEncoding()), hasLegacyChecks_(feed.hasLegacyChecks()),
      padsCells_(input.pad && !input.maxLength),
      seed_(hashSeed(input.hashNamespace.value_or(input.columns[column]))), input_(&input),
      column_(&input.columns[column]) {
  if (input.hash && dtype_ != ir::DType::I64 && feed.rules.empty())
    throw badInput(input.place, "input '{}' holds floats, but 'hash' gives ids", input.name)
        .fix("remove 'hash'");
  if (input.transform != ir::Transform::None && dtype_ != ir::DType::F32)
    throw badInput(input.place, "input '{}' holds integers, but 'transform' gives floats",
                   input.name)
        .fix("remove 'transform'");
  const bool hasRule = !feed.rules.empty() && goesByColumn(feed, input);
  apply(hasRule ? feed.rules[column * feed.width / input.columns.size()] : ir::CellRule());
}

void Feature::apply(ir::CellRule rule) {
  const ir::InputSpec &input = *input_;
  if (hasLegacyEncoding_ && dtype_ == ir::DType::F32 &&
      rule.reading == ir::CellReading::AsWritten &&
      (input.clip || input.transform != ir::Transform::None))
    rule = {};
  if (hasLegacyChecks_)
    rule.mustBeExact = rule.refusesNegative = false;
  rule_ = rule;
  kind_ = kindOf(input, dtype_, rule.reading);
  const bool isByEntry = rule.reading == ir::CellReading::ByEntry, clips = isByEntry && input.clip;
  transform_ = isByEntry ? input.transform : ir::Transform::None;
  adjusts_ = clips || transform_ != ir::Transform::None || rule.mustBeExact || rule.refusesNegative;
  low_ = clips ? input.clip->front() : -std::numeric_limits<double>::max();
  high_ = clips ? input.clip->back() : std::numeric_limits<double>::max();
  if (kind_ != Kind::Integer)
    return;
  lowestInteger_ = clips ? wholeSetting(low_, "clip", input) : std::numeric_limits<int64_t>::min();
  highestInteger_ =
      clips ? wholeSetting(high_, "clip", input) : std::numeric_limits<int64_t>::max();
  if (input.missing)
    wholeSetting(*input.missing, "missing", input);
}

void Feature::refuse(std::string_view cell, std::string_view cause, std::string fix) const {
  throw badInput("", "column '{}' holds {}, which {}", *column_, excerpt(cell), cause)
      .fix(std::move(fix));
}

void Feature::refuseNumber(std::string_view cell, DecimalMark mark) const {
  const std::string lower = llvm::StringRef(cell).lower();
  if (isAmbiguous(cell, mark))
    refuse(cell, "could have a decimal mark or a thousands separator",
           fmt::format("if it is the decimal mark, set decimal = \"{}\" under [data]; else save "
                       "numbers with no thousands separators",
                       mark == DecimalMark::Point ? ',' : '.'));
  if (meansNoValue(cell))
    refuse(cell, "is not a number",
           fmt::format("give input '{}' a value for such cells with missing = 0", input_->name));
  if (kind_ == Kind::Integer)
    refuse(cell, "is not a 64-bit integer written in full",
           fmt::format("correct the cell, or give input '{}' hash = true to make ids of any text",
                       input_->name));
  if (lower.ends_with("inf") || lower.ends_with("infinity"))
    refuse(cell, "is not a finite number", "correct the cell, or remove the row");
  refuse(cell, "is not a number",
         llvm::any_of(cell, llvm::isDigit)
             ? "write a plain, finite number, with no unit and no thousands separators"
             : fmt::format("correct the cell; if input '{}' is a label, list the texts that mean 1 "
                           "in positive = [...]",
                           input_->name));
}

bool Feature::isMissingLabel(std::string_view cell) const {
  const bool isOtherSign = cell == "-" && llvm::is_contained(input_->positive, "+");
  return isLabel_ && (cell.empty() || meansNoValue(cell)) && !isOtherSign;
}

/// The value of a cell that holds no number.
double Feature::missing(std::string_view cell, DecimalMark mark) const {
  if (input_->missing && (cell.empty() || meansNoValue(cell)))
    return *input_->missing;
  if (const std::optional<bool> flag = parseBoolean(cell); flag && !hasLegacyChecks_)
    return *flag ? 1 : 0;
  if (isMissingLabel(cell))
    throw badInput("", "the label in column '{}' is {}", *column_,
                   cell.empty() ? "empty" : "missing: " + excerpt(cell))
        .fix(R"(fill the cell, remove the row, or set on_bad_row = "skip" under [data])");
  if (!cell.empty())
    refuseNumber(cell, mark);
  throw badInput("", "column '{}' is empty", *column_)
      .fix(fmt::format("fill the cell, or give input '{}' a value for empty cells with missing = 0",
                       input_->name));
}

double Feature::untransformed(std::string_view cell, DecimalMark mark) const {
  const std::optional<double> parsed = cell.empty() ? std::nullopt : parseNumber(cell, mark);
  const double value = std::clamp(parsed ? *parsed : missing(cell, mark), low_, high_);
  if (!fitsFloat(value))
    refuse(cell, "is too large for a 32-bit float",
           fmt::format("correct the cell, or give input '{}' a clip = [low, high]", input_->name));
  return value;
}

/// Most inputs of log1p are small counts, and libm takes longer than parsing the cell does.
static double log1pOf(double value) {
  constexpr int kCounts = 4096;
  static const auto kOfCounts = [] {
    std::array<double, kCounts> values{};
    for (int count = 0; count < kCounts; ++count)
      values[count] = std::log1p(count);
    return values;
  }();
  if (!std::signbit(value) && value < kCounts)
    if (const auto count = static_cast<int>(value); count == value)
      return kOfCounts[count];
  return std::log1p(value);
}

double Feature::transformed(double value) const {
  switch (transform_) {
  case ir::Transform::Standardize:
    return deviation_ == 0 ? 0 : (value - mean_) / deviation_;
  case ir::Transform::Log1p:
    return log1pOf(value);
  case ir::Transform::None:
    break;
  }
  return value;
}

int64_t Feature::integer(std::string_view cell, DecimalMark mark) const {
  if (cell.empty())
    return static_cast<int64_t>(missing(cell, mark));
  if (const std::optional<uint64_t> bits = parseUnsigned(cell, mark)) {
    const auto value = static_cast<int64_t>(*bits);
    if (value < 0 && !isUnsigned_)
      refuse(
          cell, "is 2^63 or more, and only a hashed table has a row for that",
          fmt::format("give input '{}' hash = true, or set kind = \"hashed\" for its table under "
                      "[tables]",
                      input_->name));
    return value;
  }
  const std::optional<int64_t> value = parseInteger(cell, mark);
  return value ? *value : static_cast<int64_t>(missing(cell, mark));
}

void Feature::checkMayBeAbsent() const {
  if (!input_->missing && (kind_ == Kind::Positive || kind_ == Kind::Number || isLabel_))
    throw badInput("", "this row has no slot '{}'", *column_)
        .fix(kind_ == Kind::Positive || isLabel_
                 ? "add it to the row, or remove the row"
                 : fmt::format("add it to the row, or give input '{}' a value for absent slots "
                               "with missing = 0",
                               input_->name));
}

void Feature::storeAbsent(void *element) const {
  checkMayBeAbsent();
  if (kind_ == Kind::Unread || (input_->missing && kind_ != Kind::Hash))
    store("", DecimalMark::Point, element);
  else
    write(int64_t{0}, element);
}

void Feature::storePad(void *element) const {
  if (dtype_ == ir::DType::F32)
    write(static_cast<float>(input_->pad.value_or(0)), element);
  else
    write(static_cast<int64_t>(input_->pad.value_or(0)), element);
}

bool Feature::isPad(std::string_view cell, DecimalMark mark) const {
  if (!input_->pad || hasLegacyEncoding_ || parseNumber(cell, mark) != input_->pad)
    return false;
  // As text, "00" is another id than "0".
  return kind_ != Kind::Hash ||
         withoutZeroFraction(cell, mark) == std::to_string(static_cast<int64_t>(*input_->pad));
}

void Feature::checkId(std::string_view cell, double id) const {
  if (isRounded(id))
    refuse(cell, fmt::format("is an id that the floats of input '{}' would round", input_->name),
           fmt::format("give input '{}' hash = true, or number the ids from 0", input_->name));
  if (suitsId(id))
    return;
  const ir::Parameter *table = rule_.table;
  throw badInput("", "the negative id {} in column '{}' is outside {}", id, *column_,
                 table == nullptr ? "its table"
                                  : fmt::format("the table '{}', which has {}", table->name,
                                                counted(table->rows(), "row")))
      .fix(fmt::format("number the ids from 0, make {} the table's padding_id under [tables], or "
                       "give input '{}' hash = true",
                       id, input_->name));
}

bool Feature::isPositive(std::string_view cell, DecimalMark mark) const {
  checkUtf8(cell);
  const std::string_view label = withoutZeroFraction(cell, mark);
  if (llvm::any_of(input_->positive, [&](const std::string &listed) {
        return label == withoutZeroFraction(listed, mark);
      }))
    return true;
  const bool isMissing =
      isMissingLabel(cell) || (input_->missing && (cell.empty() || meansNoValue(cell)));
  return isMissing && missing(cell, mark) != 0;
}

void Feature::checkUtf8(std::string_view cell) const {
  // The same word in another encoding would silently be another id.
  if (!llvm::json::isUTF8(cell))
    refuse(cell, "is not UTF-8 text", "save the file as UTF-8");
}

void Feature::store(std::string_view cell, DecimalMark mark, void *element) const {
  switch (kind_) {
  case Kind::Number: {
    const double value = untransformed(cell, mark);
    checkId(cell, value);
    if (!storeNumber(value, element))
      refuse(cell, fmt::format("has no finite value after {}", nameOf(transform_)),
             fmt::format("correct the cell, or give input '{}' a clip = [low, high]{}",
                         input_->name,
                         transform_ == ir::Transform::Log1p ? " with low above -1" : ""));
    return;
  }
  case Kind::Integer: {
    const int64_t value = integer(cell, mark);
    checkId(cell, static_cast<double>(std::max(value, lowestInteger_)));
    storeInteger(value, element);
    return;
  }
  case Kind::Hash:
    checkUtf8(cell);
    storeHash(cell, mark, element);
    return;
  case Kind::Positive:
  case Kind::Unread: {
    const bool isOne = kind_ == Kind::Positive && isPositive(cell, mark);
    if (dtype_ == ir::DType::F32)
      write(isOne ? 1.0F : 0.0F, element);
    else
      write<int64_t>(isOne ? 1 : 0, element);
    return;
  }
  }
}

} // namespace shardc::runtime
