#pragma once

#include "runtime/data/files/pinned_file.h"

namespace shardc::runtime {

enum class DataFileKind : uint8_t {
  Text,
  Gzip,
  /// Text in zstd, bzip2, xz or zip.
  Archive,
  Parquet,
  ArrowFile,
  ArrowStream,
};

constexpr bool isColumnar(DataFileKind kind) {
  return kind == DataFileKind::Parquet || kind == DataFileKind::ArrowFile ||
         kind == DataFileKind::ArrowStream;
}

/// Goes by the first bytes, and never by the name.
DataFileKind kindOf(PinnedFile &file);

} // namespace shardc::runtime
