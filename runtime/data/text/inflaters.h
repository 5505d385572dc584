#pragma once

#include "runtime/data/files/pinned_file.h"

#include <memory>

namespace shardc::runtime {

/// The bytes inside a compressed file, from start to end.
class Inflater {
public:
  virtual ~Inflater() = default;

  /// Gives fewer than `size` bytes only at the end. Throws if the file is damaged or cut short.
  virtual size_t read(char *into, unsigned size) = 0;
  virtual int64_t storedBytesRead() const = 0;
};

/// Reads zstd, bzip2, xz, or a zip of one file. `file` must outlive the result.
std::unique_ptr<Inflater> openArchive(PinnedFile &file);
/// libarchive reads gzip too, but does not check its CRC.
std::unique_ptr<Inflater> openGzip(PinnedFile &file);

} // namespace shardc::runtime
