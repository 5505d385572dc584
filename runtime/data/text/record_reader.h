#pragma once

#include "runtime/data/text/byte_source.h"
#include "runtime/data/text/csv_fields.h"

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Bounds the memory that a quote which never closes can take.
inline constexpr size_t kMaxRecordBytes = size_t{1} << 20;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// A line without its line end, or several lines that a quoted field joins.
struct Record {
  std::string_view text;
  int64_t line = 0; ///< Where it starts, counting from 1.
  /// The bytes at its end that were written after the file was pinned.
  uint32_t lateBytes = 0;
  /// Whether the record has nothing but spaces, quotes and separators.
  bool isBlank = false;
  bool hasSeveralLines = false;
  /// Whether the record is the file's last, and had no line end when the file was pinned.
  bool isUnended = false;
};

/// Splits a text file into records without looking at their fields.
class RecordReader {
public:
  /// A quote opens a field only at a record's start, or after one of `separators`, which stand in
  /// for the dialect's own. If `separators` is empty, the format has no quotes.
  RecordReader(std::string path, std::string separators, CsvDialect dialect = {},
               const FilePin *pin = nullptr);
  RecordReader(std::string path, CsvDialect dialect, const FilePin *pin = nullptr)
      : RecordReader(std::move(path), std::string(1, dialect.separator), dialect, pin) {}

  /// Drops blank records. The text is valid until the next call. Empty at the end of the file.
  std::optional<Record> next();
  std::optional<Record> nextOrBlank();
  /// Whether `next` would find no more. Invalidates the current record's text.
  bool onlyBlanksFollow();
  /// The next record's byte and line, where a plain file allows. Otherwise the file's start.
  SeekPoint point() const;
  /// Goes on from a `point` of a plain file.
  void seek(SeekPoint point);
  /// Reads little beyond this byte, since the caller will stop there.
  void expectEnd(int64_t offset) { expectedEnd_ = offset; }
  /// An estimate of the stored bytes that the records so far took.
  double storedBytesDone() const;

private:
  void begin();
  void refill();
  void completeLastLine();
  void noteMarks();
  void detectLineEnd();
  std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  size_t findRecordEnd(std::string_view text);
  size_t findEscapedRecordEnd(std::string_view text);
  bool opensField(std::string_view before) const;
  bool isFiller(char c) const;
  bool isBlank(std::string_view text) const;
  Record take(std::string_view text, bool isUnended);
  [[noreturn]] void refuseUnfinishedRecord() const;

  ByteSource source_;
  std::string separators_;
  CsvDialect dialect_;
  std::vector<char> buffer_;
  size_t begin_ = 0, end_ = 0;
  /// Most files have no quote or escape at all, and then a record costs one memchr.
  bool bufferHasQuote_ = false, bufferHasEscape_ = false;
  bool insideQuote_ = false;
  bool hasBegun_ = false, exhausted_ = false;
  /// Set once the rest of a last line without a line end has been looked for.
  std::optional<uint32_t> lateBytes_;
  char lineEnd_ = '\n';
  int64_t line_ = 1;
  int64_t bytesRead_ = 0, expectedEnd_ = std::numeric_limits<int64_t>::max();
  /// How far into the text `onlyBlanksFollow` has looked.
  int64_t blankUntil_ = 0;
};

} // namespace shardc::runtime
