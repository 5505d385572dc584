#include "runtime/data/shuffle.h"

#include <Random123/philox.h>

#include <utility>

namespace shardc::runtime {

/// "shuffle" in ASCII, which keeps these draws apart from others made from the same seed.
constexpr uint64_t kShuffleStream = 0x73687566666C65;

// Fisher-Yates by hand, since std::shuffle's order differs between standard libraries.
void shuffle(std::span<Row> rows, uint64_t seed, uint64_t epoch, uint64_t window, uint64_t reader) {
  using Philox = r123::Philox4x64;
  constexpr size_t kDrawsPerCall = 4;
  const Philox::key_type key{{seed, kShuffleStream}};
  Philox::ctr_type draws{};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i % kDrawsPerCall == 0)
      draws = Philox()({{i / kDrawsPerCall, window, epoch, reader}}, key);
    const __uint128_t scaled = static_cast<__uint128_t>(draws[i % kDrawsPerCall]) * (i + 1);
    std::swap(rows[i], rows[static_cast<size_t>(scaled >> 64)]);
  }
}

} // namespace shardc::runtime
