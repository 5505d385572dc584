#include "runtime/net/doorbell.h"

#include <linux/futex.h>
#include <llvm/Support/DJB.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <limits>

namespace shardc::runtime {

Doorbell::WakeMask Doorbell::maskOf(Peer from, std::string_view edge) {
  return WakeMask{1} << (llvm::djbHash(edge) + from.index) % std::numeric_limits<WakeMask>::digits;
}

void Doorbell::ring(WakeMask mask) {
  ++rings_;
  if (sleepers_ > 0)
    ::syscall(SYS_futex, &rings_, FUTEX_WAKE_BITSET, std::numeric_limits<int>::max(), nullptr,
              nullptr, mask);
}

void Doorbell::sleep(uint32_t seen, WakeMask mask, std::chrono::steady_clock::time_point deadline) {
  const std::chrono::nanoseconds sinceBoot = deadline.time_since_epoch();
  const timespec until{.tv_sec = sinceBoot.count() / std::nano::den,
                       .tv_nsec = sinceBoot.count() % std::nano::den};
  ++sleepers_;
  ::syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET, seen, &until, nullptr, mask);
  --sleepers_;
}

} // namespace shardc::runtime
