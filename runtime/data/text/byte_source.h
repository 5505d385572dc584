#pragma once

#include "runtime/data/files/pinned_file.h"

#include <memory>

namespace shardc::runtime {

class Inflater;

/// A file's bytes from start to end, inflated if it is compressed.
class ByteSource {
public:
  /// See PinnedFile for `pin`.
  explicit ByteSource(std::string path, const FilePin *pin = nullptr);
  ~ByteSource();

  /// Gives fewer than `size` bytes only at the end of the file.
  size_t read(char *into, unsigned size);
  bool canSeek() const { return !inflater_; }
  void seek(int64_t offset) { offset_ = offset; }
  /// How far the reads have come, in bytes of the file as it is stored.
  int64_t storedBytesRead() const;
  /// Up to `most` bytes from the end. Empty for a compressed file, whose end cannot be sought.
  std::string lastBytes(size_t most);
  /// What a plain file's last line has gained since it was pinned, up to `most` bytes.
  std::string restOfLastLine(size_t most) const;
  const std::string &path() const { return file_.path(); }

private:
  PinnedFile file_;
  /// In the inflated bytes.
  int64_t offset_ = 0;
  /// Null for a plain file.
  std::unique_ptr<Inflater> inflater_;
};

} // namespace shardc::runtime
