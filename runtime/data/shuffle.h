#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

namespace shardc::runtime {

/// What is drawn. The values are words in ASCII, which keep draws from one seed apart.
enum class Draw : uint64_t {
  Rows = 0x73687566666C65,        ///< "shuffle"
  Blocks = 0x626C6F636B73,        ///< "blocks"
  Start = 0x7374617274,           ///< "start"
  Negatives = 0x6E65676174697665, ///< "negative"
};

/// Names one sequence of random numbers.
struct DrawKey {
  Draw what = Draw::Rows;
  uint64_t seed = 0, epoch = 0;
  /// A window, a section or a row.
  uint64_t part = 0;
  /// A set of files, plus 2^32 times a lane.
  uint64_t reader = 0;
};

/// Words `4 * index` to `4 * index + 3` of the sequence.
std::array<uint64_t, 4> drawWords(const DrawKey &key, uint64_t index);

inline uint64_t scaledBelow(uint64_t word, uint64_t limit) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(word) * limit >> 64);
}

/// Puts the items in an order that depends only on their count and the key. It is Fisher-Yates by
/// hand, since std::shuffle's order differs between standard libraries.
template <typename T> void shuffle(std::span<T> items, const DrawKey &key) {
  std::array<uint64_t, 4> words{};
  for (size_t i = 0; i < items.size(); ++i) {
    if (i % words.size() == 0)
      words = drawWords(key, i / words.size());
    std::swap(items[i], items[scaledBelow(words[i % words.size()], i + 1)]);
  }
}

} // namespace shardc::runtime
