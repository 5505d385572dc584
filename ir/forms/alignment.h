#pragma once

#include "ir/support/bytes.h"
#include "ir/support/mapped_pages.h"

#include <bit>
#include <cstdint>

namespace shardc::ir {

static_assert(std::endian::native == std::endian::little, "tensors are mapped as they are stored");

/// `bytes` itself if it starts at a multiple of `alignment`, which is at most 8, and else a copy.
inline Bytes aligned(const Bytes &bytes, size_t alignment) {
  if (bytes.empty() || reinterpret_cast<uintptr_t>(bytes.view().data()) % alignment == 0)
    return bytes;
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t) + 1);
  char *out = reinterpret_cast<char *>(words.data());
  walkInParts(bytes.view(), [&](std::string_view part) { out += part.copy(out, part.size()); });
  return Bytes::own(std::move(words)).slice(0, bytes.size());
}

} // namespace shardc::ir
