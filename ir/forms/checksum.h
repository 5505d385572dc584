#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace shardc::ir {

/// XXH3 with 64 bits and no seed. It finds damage, not forgery.
/// It keeps little of a mapped file in memory, and tells `onBytes` of each part that it has read.
uint64_t checksumOf(std::string_view bytes, llvm::function_ref<void(int64_t)> onBytes = {});

/// `checksumOf` for bytes that come in pieces.
class RunningChecksum {
public:
  RunningChecksum();

  void add(std::string_view bytes);
  uint64_t value() const;

private:
  std::shared_ptr<XXH3_state_s> state_;
};

struct FileDigest {
  int64_t size = 0;
  uint64_t checksum = 0;
};

} // namespace shardc::ir
