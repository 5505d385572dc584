#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace shardc::ir {

/// XXH3 with 64 bits and no seed. The checksum finds damage, not forgery. Little of a mapped file
/// stays in memory, and `onBytes` gets the size of each part that has been read.
uint64_t checksumOf(std::string_view bytes, llvm::function_ref<void(int64_t)> onBytes = {});

/// `checksumOf` for bytes that come in several parts.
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
