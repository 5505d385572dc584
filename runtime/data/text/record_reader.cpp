#include "runtime/data/text/record_reader.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <algorithm>
#include <cstring>

namespace shardc::runtime {

constexpr size_t kNone = std::string_view::npos;
/// Small enough to stay in the cache from the read to the last scan.
constexpr unsigned kChunkBytes = 128 << 10;
constexpr unsigned kLeastChunkBytes = 1 << 10;

RecordReader::RecordReader(std::string path, std::string separators, CsvDialect dialect,
                           const FilePin *pin)
    : source_(std::move(path), pin), separators_(std::move(separators)), dialect_(dialect) {
  buffer_.reserve(size_t{2} * kChunkBytes);
  if (separators_.empty())
    dialect_.quote = dialect_.escape = '\0';
}

void RecordReader::begin() {
  hasBegun_ = true;
  refill();
  if (unread().starts_with(kByteOrderMark))
    begin_ += kByteOrderMark.size();
  detectLineEnd();
}

SeekPoint RecordReader::point() const {
  // A point must follow a line end, which a file's last line may lack.
  if (!source_.canSeek() || line_ == 1 || lateBytes_)
    return {};
  return {.offset = bytesRead_ - std::ssize(unread()), .line = line_};
}

void RecordReader::seek(SeekPoint point) {
  begin_ = end_ = 0;
  exhausted_ = false;
  lateBytes_.reset();
  blankUntil_ = bytesRead_ = point.offset;
  line_ = std::max<int64_t>(point.line, 1);
  hasBegun_ = point.offset > 0;
  source_.seek(hasBegun_ ? point.offset - 1 : 0);
  if (hasBegun_ && (source_.read(&lineEnd_, 1) == 0 || (lineEnd_ != '\n' && lineEnd_ != '\r')))
    throw badInput(source_.path(), "this file has changed since its rows were counted")
        .fix("put it back as it was, or start the data again with --init-from");
}

/// Spreadsheets on a Mac can end lines with a lone carriage return.
void RecordReader::detectLineEnd() {
  const std::string_view text = unread();
  const size_t first = text.find_first_of("\r\n");
  const size_t after = text.find_first_not_of('\r', first);
  if (after != kNone && text[after] != '\n')
    lineEnd_ = '\r';
}

void RecordReader::noteMarks() {
  bufferHasQuote_ = dialect_.quote != '\0' && unread().find(dialect_.quote) != kNone;
  bufferHasEscape_ = dialect_.escape != '\0' && unread().find(dialect_.escape) != kNone;
}

void RecordReader::refill() {
  const size_t kept = end_ - begin_;
  std::memmove(buffer_.data(), buffer_.data() + begin_, kept);
  const auto wanted = static_cast<unsigned>(std::clamp<int64_t>(
      expectedEnd_ - bytesRead_, bytesRead_ > 0 ? kLeastChunkBytes : kChunkBytes, kChunkBytes));
  buffer_.resize(std::max(buffer_.size(), kept + wanted));
  const size_t count = source_.read(buffer_.data() + kept, wanted);
  begin_ = 0;
  end_ = kept + count;
  bytesRead_ += static_cast<int64_t>(count);
  exhausted_ = count < wanted;
  noteMarks();

  if (const size_t zero = unread().find('\0'); zero != kNone)
    throw badInput(fmt::format("{}:{}", source_.path(),
                               line_ + std::ranges::count(unread().substr(0, zero), lineEnd_)),
                   "this file has a NUL byte, so it is binary or UTF-16, not UTF-8 text")
        .fix(fmt::format("save it as {} in UTF-8, plain or in gzip, zstd, bzip2, xz or zip; or as "
                         "a Parquet or Arrow file that is not compressed again",
                         separators_.empty() ? "text" : "CSV"));
}

/// A file that is being written may have been pinned in the middle of a line.
void RecordReader::completeLastLine() {
  const std::string rest = source_.restOfLastLine(kMaxRecordBytes);
  buffer_.resize(std::max(buffer_.size(), end_ + rest.size()));
  std::ranges::copy(rest, buffer_.data() + end_);
  end_ += rest.size();
  bytesRead_ += std::ssize(rest);
  lateBytes_ = static_cast<uint32_t>(rest.size());
  noteMarks();
}

bool RecordReader::opensField(std::string_view before) const {
  for (; !before.empty(); before.remove_suffix(1)) {
    if (separators_.find(before.back()) != kNone)
      return !dialect_.isDoubled || before.substr(0, before.size() - 1).ends_with(before.back());
    if (before.back() != ' ' && before.back() != '\t')
      return false;
  }
  return true;
}

/// The first line end outside quotes, if `text` has one.
size_t RecordReader::findRecordEnd(std::string_view text) {
  insideQuote_ = false;
  if (bufferHasEscape_)
    return findEscapedRecordEnd(text);
  size_t end = text.find(lineEnd_);
  if (!bufferHasQuote_)
    return end;
  const char quote = dialect_.quote;
  for (size_t at = 0; (at = text.substr(0, end).find(quote, at)) != kNone; ++at) {
    if (!opensField(text.substr(0, at)))
      continue;
    at = text.find(quote, at + 1);
    while (at != kNone && text.substr(at + 1).starts_with(quote))
      at = text.find(quote, at + 2);
    insideQuote_ = at == kNone;
    if (insideQuote_)
      return kNone;
    if (at > end)
      end = text.find(lineEnd_, at);
  }
  return end;
}

size_t RecordReader::findEscapedRecordEnd(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == dialect_.escape)
      at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
    else if (c == lineEnd_ && !insideQuote_)
      return at;
    else if (c == dialect_.quote && insideQuote_ && text.substr(at + 1).starts_with(c))
      ++at;
    else if (c == dialect_.quote)
      insideQuote_ = !insideQuote_ && opensField(text.substr(0, at));
  }
  return kNone;
}

bool RecordReader::isFiller(char c) const {
  return c == ' ' || c == '\t' || c == '\r' || c == dialect_.quote ||
         std::ranges::count(separators_, c) != 0;
}

bool RecordReader::isBlank(std::string_view text) const {
  // A lone "" is how a file of one column writes an empty cell, where "","" is an empty row.
  return std::ranges::all_of(text, [&](char c) { return isFiller(c); }) &&
         (text.size() != 2 || text[0] != dialect_.quote || text[1] != dialect_.quote);
}

void RecordReader::refuseUnfinishedRecord() const {
  const std::string place = fmt::format("{}:{}", source_.path(), line_);
  if (insideQuote_)
    throw badInput(place, "a quote opens in this row, and does not close {}",
                   exhausted_ ? "before the file ends" : "within " + byteSize(kMaxRecordBytes))
        .fix(adviceOnQuotes(unread().substr(0, unread().find(lineEnd_)), dialect_,
                            "close it, and write a quote inside a quoted field twice"));
  throw badInput(place, "this row is longer than the limit of {}", byteSize(kMaxRecordBytes))
      .fix("check that this is a text file, with a line for each row");
}

Record RecordReader::take(std::string_view text, bool isUnended) {
  const int64_t line = line_++;
  if (bufferHasQuote_ || bufferHasEscape_)
    for (size_t at = 0; (at = text.find(lineEnd_, at)) != kNone; ++at)
      ++line_;
  begin_ = std::min(begin_ + text.size() + 1, end_);
  while (text.ends_with('\r'))
    text.remove_suffix(1);
  const uint32_t late = lateBytes_.value_or(0);
  return {.text = text,
          .line = line,
          .lateBytes = late,
          .isBlank = isBlank(text.substr(0, text.size() - late)),
          .hasSeveralLines = line_ > line + 1,
          .isUnended = isUnended};
}

std::optional<Record> RecordReader::nextOrBlank() {
  if (!hasBegun_)
    begin();
  while (begin_ < end_ || !exhausted_) {
    const size_t end = findRecordEnd(unread());
    const std::string_view text = unread().substr(0, end);
    if (text.size() > kMaxRecordBytes || (insideQuote_ && lateBytes_))
      refuseUnfinishedRecord();
    if (end != kNone || lateBytes_)
      return take(text, /*isUnended=*/end == kNone);
    if (exhausted_)
      completeLastLine();
    else
      refill();
  }
  return std::nullopt;
}

std::optional<Record> RecordReader::next() {
  std::optional<Record> record = nextOrBlank();
  while (record && record->isBlank)
    record = nextOrBlank();
  return record;
}

bool RecordReader::onlyBlanksFollow() {
  for (;; refill()) {
    blankUntil_ = std::max(blankUntil_, bytesRead_ - std::ssize(unread()));
    for (; blankUntil_ < bytesRead_; ++blankUntil_)
      if (const char c = buffer_[end_ - (bytesRead_ - blankUntil_)]; c != '\n' && !isFiller(c))
        return false;
    if (exhausted_ || unread().size() > kMaxRecordBytes)
      return exhausted_;
  }
}

double RecordReader::storedBytesDone() const {
  if (bytesRead_ == 0)
    return 0;
  const double waiting = static_cast<double>(end_ - begin_) / static_cast<double>(bytesRead_);
  return static_cast<double>(source_.storedBytesRead()) * (1 - waiting);
}

} // namespace shardc::runtime
