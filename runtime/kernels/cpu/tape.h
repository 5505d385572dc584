#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

namespace shardc::runtime::cpu {

/// The loops that one tile ran, with their addresses and sizes worked out. Further tiles replay
/// them, since on a small tile finding an op's operands takes longer than its loop.
class Tape {
public:
  /// Runs the loop, and records it unless `tape` is null. It must capture a call's locals by value.
  template <typename Loop> static void run(Tape *tape, const Loop &loop) {
    loop();
    if (tape != nullptr)
      tape->record(loop);
  }

  template <typename Loop> void record(const Loop &loop) {
    append<Player>([](const std::byte *&next) { take<Loop>(next)(); });
    append(loop);
  }

  void replay() const {
    for (const std::byte *next = bytes_.data(), *end = next + size(); next != end;) {
      // The loops drive a long tape out of the cache.
      __builtin_prefetch(next + std::min<ptrdiff_t>(end - next, 448));
      __builtin_prefetch(next + std::min<ptrdiff_t>(end - next, 512));
      take<Player>(next)(next);
    }
  }

  size_t size() const { return bytes_.size(); }
  void clear() { bytes_.clear(); }

private:
  using Player = void (*)(const std::byte *&next);
  template <typename T> using BytesOf = std::array<std::byte, sizeof(T)>;

  template <typename T> void append(const T &item) {
    const auto bytes = std::bit_cast<BytesOf<T>>(item);
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }

  template <typename T> static T take(const std::byte *&next) {
    BytesOf<T> bytes;
    std::memcpy(bytes.data(), next, sizeof(T));
    next += sizeof(T);
    return std::bit_cast<T>(bytes);
  }

  std::vector<std::byte> bytes_;
};

} // namespace shardc::runtime::cpu
