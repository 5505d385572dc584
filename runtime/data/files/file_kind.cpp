#include "runtime/data/files/file_kind.h"

#include <algorithm>

namespace shardc::runtime {

DataFileKind kindOfFile(std::string_view top) {
  using namespace std::string_view_literals;
  // Some signatures are letters, with which a header could start too.
  const bool isBinary = std::ranges::any_of(top, [](unsigned char byte) {
    return byte < ' ' && "\t\n\r\x1F"sv.find(static_cast<char>(byte)) == std::string_view::npos;
  });
  if (top.starts_with("PAR1") && isBinary)
    return DataFileKind::Parquet;
  if (top.starts_with("ARROW1\0\0"sv))
    return DataFileKind::ArrowFile;
  if (top.starts_with("\xFF\xFF\xFF\xFF"))
    return DataFileKind::ArrowStream;
  if (top.starts_with("\x1F\x8B"))
    return DataFileKind::Gzip;
  const bool isZstd = top.starts_with("\x28\xB5\x2F\xFD") || top.starts_with("\x50\x2A\x4D\x18");
  const bool isBzip2 = top.starts_with("BZh") && (top.find("1AY&SY") == 4 || isBinary);
  if (isZstd || isBzip2 || top.starts_with("\xFD\x37zXZ") || top.starts_with("PK\x03\x04"))
    return DataFileKind::Archive;
  return DataFileKind::Text;
}

} // namespace shardc::runtime
