// Blocks run one by one, shuffled. A thread runs until it ends or waits, and only a wait takes a
// fiber.
#include "tests/runtime/cuda/emulation/threads.h"

#include "tests/runtime/cuda/emulation/fiber.h"
#include "tests/runtime/cuda/emulation/memory.h"
#include "tests/runtime/cuda/emulation/streams.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace shardc::test::emulated {
namespace {

constexpr unsigned kLanes = 32, kMostThreads = 1024;

/// Threads that wait, each with its context on its own stack.
struct Waiters {
  std::array<Context *, kMostThreads> contexts;
  unsigned count = 0;

  void push(Context *context) { contexts[count++] = context; }
  Context &pop() { return *contexts[--count]; }
};

struct Warp {
  Waiters waiters;
  /// A lane may reach the next shuffle before the others have read this one.
  std::array<std::array<uint64_t, kLanes>, 2> values;
  unsigned shuffles = 0;
};

class BlockRunner {
public:
  static BlockRunner &get() {
    static BlockRunner runner;
    return runner;
  }

  void run(const std::function<void()> &thread) {
    thread_ = &thread;
    started_ = ended_ = 0;
    while (ended_ < threads()) {
      if (ready_.count > 0)
        switchFiber(scheduler_, ready_.pop());
      else if (started_ == threads())
        misuse("some threads wait at a barrier or a shuffle that the others never reach");
      else if (idle_.count > 0)
        switchFiber(scheduler_, idle_.pop());
      else
        startFiber(scheduler_, [] { get().work(); });
    }
  }

  void syncThreads() { meet(atBarrier_, threads()); }

  uint64_t shuffle(uint64_t value, unsigned source) {
    const unsigned thread = position().thread.x;
    Warp &warp = warps_[thread / kLanes];
    auto &values = warp.values[warp.shuffles % 2];
    values[thread % kLanes] = value;
    warp.shuffles += warp.waiters.count + 1 == kLanes ? 1 : 0;
    meet(warp.waiters, kLanes);
    return values[source % kLanes];
  }

private:
  static unsigned threads() { return position().blockSize.x; }

  /// Never returns, but AddressSanitizer would try to clear the thread's stack if it could tell.
  void work() {
    Position &now = position();
    while (thread_ != nullptr) {
      for (; started_ < threads() && ready_.count == 0; ++ended_) {
        // Both orders, so that a race shows whichever thread should have come first.
        now.thread.x = now.block.x % 2 == 0 ? started_ : threads() - 1 - started_;
        ++started_;
        (*thread_)();
      }
      suspend(idle_);
    }
  }

  void suspend(Waiters &among) {
    Context self;
    among.push(&self);
    switchFiber(self, scheduler_);
  }

  void meet(Waiters &waiters, unsigned all) {
    if (waiters.count + 1 == all) {
      while (waiters.count > 0)
        ready_.push(&waiters.pop());
      return;
    }
    const unsigned thread = position().thread.x;
    suspend(waiters);
    position().thread.x = thread;
  }

  const std::function<void()> *thread_ = nullptr;
  unsigned started_ = 0, ended_ = 0;
  Context scheduler_{};
  Waiters ready_{}, idle_{}, atBarrier_{};
  std::array<Warp, kMostThreads / kLanes> warps_{};
};

bool isWithinLimits(dim3 grid, dim3 block, size_t argumentBytes) {
  constexpr unsigned kMostAlongX = 0x7fffffff, kMostAlongY = 65535, kMostArgumentBytes = 4096;
  return block.x >= 1 && block.x <= kMostThreads && grid.x >= 1 && grid.x <= kMostAlongX &&
         grid.y >= 1 && grid.y <= kMostAlongY && argumentBytes <= kMostArgumentBytes;
}

} // namespace

Position &position() {
  static Position now;
  return now;
}

cudaError_t launchGrid(const cudaLaunchConfig_t &config, const void *arguments, size_t bytes,
                       std::function<void()> thread) {
  const auto lock = lockForBlockingCall();
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (!isWithinLimits(grid, block, bytes))
    return cudaErrorInvalidConfiguration;
  if (block.y != 1 || block.z != 1 || grid.z != 1 || config.dynamicSmemBytes != 0)
    misuse("a launch has dimensions or dynamic shared memory that this emulation lacks");
  expectNoHostPointers(arguments, bytes);
  Stream::of(config.stream).launch([=, thread = std::move(thread)] {
    std::vector<unsigned> blocks(size_t{grid.x} * grid.y);
    std::iota(blocks.begin(), blocks.end(), 0);
    if (machine().blockOrder != 0)
      std::ranges::shuffle(blocks, std::minstd_rand(machine().blockOrder));
    for (const unsigned number : blocks) {
      position() = {.thread = {},
                    .block = {number % grid.x, number / grid.x, 0},
                    .blockSize = block,
                    .gridSize = grid};
      BlockRunner::get().run(thread);
    }
  });
  return cudaSuccess;
}

void syncThreads(int line) {
  if (const std::optional<size_t> removed = machine().removedBarrier) {
    static std::vector<int> lines;
    if (std::ranges::find(lines, line) == lines.end())
      lines.push_back(line);
    if (*removed < lines.size() && lines[*removed] == line)
      return;
  }
  BlockRunner::get().syncThreads();
}

uint64_t shuffle(unsigned mask, uint64_t value, unsigned source) {
  if (mask != ~0U)
    misuse("a shuffle is of part of a warp, which this emulation lacks");
  return BlockRunner::get().shuffle(value, source);
}

} // namespace shardc::test::emulated
