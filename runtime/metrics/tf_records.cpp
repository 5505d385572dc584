#include "runtime/metrics/tf_records.h"

#include <llvm/Support/EndianStream.h>

#include <bit>
#include <cstdint>
#include <optional>

namespace shardc::runtime {

constexpr size_t kLengthBytes = sizeof(uint64_t), kChecksumBytes = sizeof(uint32_t),
                 kFramingBytes = kLengthBytes + 2 * kChecksumBytes;

// zlib and LLVM have only the CRC of another polynomial.
static uint32_t maskedCrc32c(std::string_view bytes) {
  constexpr uint32_t kCastagnoli = 0x82f63b78, kMask = 0xa282ead8;
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit)
      crc = (crc >> 1) ^ ((crc & 1) * kCastagnoli);
  }
  return std::rotr(~crc, 15) + kMask;
}

std::string toTfRecord(std::string_view content) {
  std::string record;
  llvm::raw_string_ostream stream(record);
  llvm::support::endian::Writer numbers(stream, llvm::endianness::little);
  numbers.write<uint64_t>(content.size());
  numbers.write(maskedCrc32c(record));
  stream << content;
  numbers.write(maskedCrc32c(content));
  return record;
}

/// Whether the first `size` bytes are followed by their checksum.
static bool hasChecksumAfter(std::string_view bytes, size_t size) {
  return llvm::support::endian::read32le(&bytes[size]) == maskedCrc32c(bytes.substr(0, size));
}

static std::optional<std::string_view> firstContentOf(std::string_view bytes) {
  const uint64_t length = llvm::support::endian::read64le(&bytes.front());
  const std::string_view rest = bytes.substr(kLengthBytes + kChecksumBytes);
  if (length > bytes.size() - kFramingBytes || !hasChecksumAfter(bytes, kLengthBytes) ||
      !hasChecksumAfter(rest, length))
    return std::nullopt;
  return rest.substr(0, length);
}

std::vector<std::string_view> contentsOfTfRecords(std::string_view bytes) {
  std::vector<std::string_view> contents;
  while (bytes.size() >= kFramingBytes) {
    const std::optional<std::string_view> content = firstContentOf(bytes);
    if (content)
      contents.push_back(*content);
    bytes.remove_prefix(content ? content->size() + kFramingBytes : 1);
  }
  return contents;
}

} // namespace shardc::runtime
