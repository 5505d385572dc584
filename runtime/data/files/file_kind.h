#pragma once

#include <cstdint>
#include <string_view>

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

/// `top` is a file's first 64 bytes, or all of them.
DataFileKind kindOfFile(std::string_view top);

} // namespace shardc::runtime
