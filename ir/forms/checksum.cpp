#include "ir/forms/checksum.h"

#include "ir/support/mapped_pages.h"

#include <xxhash.h>

#include <new>

namespace shardc::ir {

uint64_t checksumOf(std::string_view bytes, llvm::function_ref<void(int64_t)> onBytes) {
  RunningChecksum checksum;
  walkInParts(bytes, [&](std::string_view part) {
    checksum.add(part);
    if (onBytes)
      onBytes(std::ssize(part));
  });
  return checksum.value();
}

RunningChecksum::RunningChecksum() : state_(XXH3_createState(), XXH3_freeState) {
  if (state_ == nullptr)
    throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(state_.get()); }

} // namespace shardc::ir
