#pragma once

#include "runtime/data/byte_source.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Bounds the memory that a quote which never closes can take.
inline constexpr size_t kMaxRecordBytes = size_t{1} << 20;

/// A line without its line end, or several lines that a quoted field joins.
struct Record {
  std::string_view text;
  int64_t line = 0; ///< Where it starts, counting from 1.
};

/// Cuts a text file into records without looking at their fields, and drops the blank ones.
class RecordReader {
public:
  /// A quote opens a field only at a record's start, or after one of `separators`. With none
  /// of those, the format has no quotes.
  RecordReader(std::string path, std::string separators);

  /// The text is valid until the next call. Empty at the end of the file.
  std::optional<Record> next();
  /// An estimate of the stored bytes that the records so far took.
  double storedBytesDone() const;

private:
  void refill();
  void detectLineEnd();
  std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  size_t findRecordEnd(std::string_view text);
  bool opensField(std::string_view before) const;
  bool isBlank(std::string_view text) const;
  [[noreturn]] void refuseUnfinishedRecord() const;

  ByteSource source_;
  std::string separators_;
  std::vector<char> buffer_;
  size_t begin_ = 0, end_ = 0;
  /// Most files have no quote at all, and then a record costs one memchr.
  bool bufferHasQuote_ = false;
  bool insideQuote_ = false;
  bool exhausted_ = false;
  char lineEnd_ = '\n';
  int64_t line_ = 1;
  int64_t bytesRead_ = 0;
};

} // namespace shardc::runtime
