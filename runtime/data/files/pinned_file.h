#pragma once

#include "runtime/data/files/data_record.h"
#include "runtime/data/files/file_kind.h"

namespace shardc::runtime {

/// The stored bytes of a data file of any format. With a pin, a read gives what the file held when
/// it was pinned, or throws an error that names it.
class PinnedFile {
public:
  /// `pin` must outlive this object. Without a pin, the file is read up to the length that it has
  /// now.
  explicit PinnedFile(std::string path, const FilePin *pin = nullptr);
  PinnedFile(const PinnedFile &) = delete;
  PinnedFile &operator=(const PinnedFile &) = delete;
  ~PinnedFile();

  /// Gives fewer than `count` bytes only at `size()`.
  size_t read(int64_t offset, char *into, size_t count);
  /// Up to `most` of the bytes that the file has gained.
  std::string readGrowth(size_t most) const;
  DataFileKind kind() const { return kind_; }
  int64_t size() const { return size_; }
  const std::string &path() const { return path_; }

  /// Pins the file, leaving `head` and `tail` empty. A text file of up to `mostChecked` bytes gets
  /// a checksum of them all.
  FilePin pin(int64_t mostChecked) const;
  /// Whether the file starts with the pinned bytes.
  bool holds(const FilePin &pin) const;

private:
  struct Status {
    int64_t size = 0;
    /// `identity` changes if the file is replaced, and `stamp` also if it is written.
    uint64_t identity = 0, stamp = 0;
  };

  void open();
  Status status(bool followsPath) const;
  size_t readUnchecked(int64_t offset, char *into, size_t count) const;
  uint64_t checksumOf(int64_t bytes, bool isSample) const;
  void verify(bool checksAll) const;
  void verifyIfWritten();

  std::string path_;
  const FilePin *pin_;
  int descriptor_ = -1;
  int64_t size_ = 0;
  DataFileKind kind_ = DataFileKind::Text;
  /// The file's status at the latest check.
  Status seen_;
};

} // namespace shardc::runtime
