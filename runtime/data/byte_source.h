#pragma once

#include <cstdint>
#include <string>

struct gzFile_s; // NOLINT(readability-identifier-naming): the name is zlib's.

namespace shardc::runtime {

/// A file's bytes from start to end, inflated if it is gzipped.
class ByteSource {
public:
  explicit ByteSource(std::string path);
  ByteSource(const ByteSource &) = delete;
  ByteSource &operator=(const ByteSource &) = delete;
  ~ByteSource();

  /// Gives fewer than `size` bytes only at the end of the file.
  size_t read(char *into, unsigned size);
  /// How far the reads have come, in bytes of the file as it is stored.
  int64_t storedBytesRead() const;
  const std::string &path() const { return path_; }

private:
  std::string path_;
  gzFile_s *file_ = nullptr;
};

} // namespace shardc::runtime
