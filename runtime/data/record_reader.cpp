#include "runtime/data/record_reader.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <algorithm>
#include <cstring>

namespace shardc::runtime {

constexpr size_t kNone = std::string_view::npos;
/// Small enough to stay in the cache from the read to the last scan.
constexpr unsigned kChunkBytes = 128 << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

RecordReader::RecordReader(std::string path, std::string separators)
    : source_(std::move(path)), separators_(std::move(separators)),
      buffer_(size_t{2} * kChunkBytes) {
  refill();
  if (unread().starts_with(kByteOrderMark))
    begin_ += kByteOrderMark.size();
  detectLineEnd();
}

/// Spreadsheets on a Mac can end lines with a lone carriage return.
void RecordReader::detectLineEnd() {
  const std::string_view text = unread();
  const size_t first = text.find_first_of("\r\n");
  const size_t after = text.find_first_not_of('\r', first);
  if (after != kNone && text[after] != '\n')
    lineEnd_ = '\r';
}

void RecordReader::refill() {
  const size_t kept = end_ - begin_;
  std::memmove(buffer_.data(), buffer_.data() + begin_, kept);
  buffer_.resize(std::max(buffer_.size(), kept + kChunkBytes));
  const size_t count = source_.read(buffer_.data() + kept, kChunkBytes);
  begin_ = 0;
  end_ = kept + count;
  bytesRead_ += static_cast<int64_t>(count);
  exhausted_ = count < kChunkBytes;
  bufferHasQuote_ = !separators_.empty() && unread().find('"') != kNone;

  if (const size_t zero = unread().find('\0'); zero != kNone)
    throw badInput(fmt::format("{}:{}", source_.path(),
                               line_ + std::ranges::count(unread().substr(0, zero), lineEnd_)),
                   "this file has a NUL byte, so it is binary or UTF-16, not UTF-8 text")
        .fix(fmt::format("save it as {} in UTF-8, either plain or gzipped",
                         separators_.empty() ? "text" : "CSV"));
}

bool RecordReader::opensField(std::string_view before) const {
  for (; !before.empty(); before.remove_suffix(1)) {
    if (separators_.find(before.back()) != kNone)
      return true;
    if (before.back() != ' ' && before.back() != '\t')
      return false;
  }
  return true;
}

/// The first line end outside quotes, if `text` has one.
size_t RecordReader::findRecordEnd(std::string_view text) {
  insideQuote_ = false;
  size_t end = text.find(lineEnd_);
  if (!bufferHasQuote_)
    return end;
  for (size_t at = 0; (at = text.substr(0, end).find('"', at)) != kNone; ++at) {
    if (!opensField(text.substr(0, at)))
      continue;
    at = text.find('"', at + 1);
    while (at != kNone && text.substr(at).starts_with("\"\""))
      at = text.find('"', at + 2);
    insideQuote_ = at == kNone;
    if (insideQuote_)
      return kNone;
    if (at > end)
      end = text.find(lineEnd_, at);
  }
  return end;
}

bool RecordReader::isBlank(std::string_view text) const {
  // A lone "" is how a file of one column writes an empty cell, where "","" is an empty row.
  return text != "\"\"" && std::ranges::all_of(text, [&](char c) {
           return c == ' ' || c == '\t' || c == '\r' || (c == '"' && bufferHasQuote_) ||
                  std::ranges::count(separators_, c) != 0;
         });
}

void RecordReader::refuseUnfinishedRecord() const {
  const std::string place = fmt::format("{}:{}", source_.path(), line_);
  if (insideQuote_)
    throw badInput(place, "a quote opens in this row, and does not close {}",
                   exhausted_ ? "before the file ends" : "within " + byteSize(kMaxRecordBytes))
        .fix("close it; inside a quoted field, write a quote twice");
  throw badInput(place, "this row is longer than the limit of {}", byteSize(kMaxRecordBytes))
      .fix("check that this is a text file, with a line for each row");
}

std::optional<Record> RecordReader::next() {
  while (begin_ < end_ || !exhausted_) {
    std::string_view text = unread();
    const size_t end = findRecordEnd(text);
    text = text.substr(0, end);
    if (text.size() > kMaxRecordBytes || (insideQuote_ && exhausted_))
      refuseUnfinishedRecord();
    if (end == kNone && !exhausted_) {
      refill();
      continue;
    }
    const int64_t line = line_++;
    if (bufferHasQuote_)
      for (size_t at = 0; (at = text.find(lineEnd_, at)) != kNone; ++at)
        ++line_;
    begin_ = std::min(begin_ + text.size() + 1, end_);
    while (text.ends_with('\r'))
      text.remove_suffix(1);
    if (!isBlank(text))
      return Record{.text = text, .line = line};
  }
  return std::nullopt;
}

double RecordReader::storedBytesDone() const {
  if (bytesRead_ == 0)
    return 0;
  const double waiting = static_cast<double>(end_ - begin_) / static_cast<double>(bytesRead_);
  return static_cast<double>(source_.storedBytesRead()) * (1 - waiting);
}

} // namespace shardc::runtime
