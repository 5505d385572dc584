// All GPUs share one range of addresses, which is unreadable between their tasks. AddressSanitizer
// guards the gaps between allocations, and those that were freed.
#include "tests/runtime/cuda/emulation/memory.h"

#include "tests/runtime/cuda/emulation/streams.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace shardc::test::emulated {
namespace {

constexpr size_t kGpuAlignment = 256, kGuardBytes = 4096, kAddressSpace = size_t{16} << 30;
constexpr int kPinned = -1;

struct Block {
  size_t bytes;
  int gpu;
};

struct Memory {
  std::byte *base = static_cast<std::byte *>(::mmap(
      nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t top = 0;
  int accesses = 0;
  std::map<const std::byte *, Block> blocks;

  bool holds(const void *start, size_t bytes, int gpu) const {
    const auto *first = static_cast<const std::byte *>(start);
    const auto after = blocks.upper_bound(first);
    if (after == blocks.begin())
      return false;
    const auto &[begin, block] = *std::prev(after);
    return block.gpu == gpu && first + bytes <= begin + block.bytes;
  }

  size_t freeOn(int gpu) const {
    size_t bytes = machine().bytesOfAGpu;
    for (const auto &[start, block] : blocks)
      bytes -= block.gpu == gpu ? block.bytes : 0;
    return bytes;
  }
};

Memory &memory() {
  static Memory all;
  return all;
}

/// As floats these are NaNs. The rest of a large block is left, to save time.
void scribbleOn(void *start, size_t bytes) {
  std::memset(start, 0xff, std::min<size_t>(bytes, 1 << 20));
}

Block takeBlock(const void *start) {
  const auto block = memory().blocks.extract(static_cast<const std::byte *>(start));
  if (!block)
    misuse("memory is freed that is not allocated");
  return block.mapped();
}

} // namespace

GpuAccess::GpuAccess() {
  if (memory().accesses++ == 0 &&
      ::mprotect(memory().base, kAddressSpace, PROT_READ | PROT_WRITE) != 0)
    misuse("its memory cannot be mapped");
}

GpuAccess::~GpuAccess() {
  if (--memory().accesses == 0)
    ::mprotect(memory().base, kAddressSpace, PROT_NONE);
}

void expectOnGpu(const void *start, size_t bytes, std::string_view what) {
  if (!memory().holds(start, bytes, currentGpu()))
    misuse(std::string(what) + " is not within an allocation on this GPU");
}

void expectNoHostPointers(const void *arguments, size_t bytes) {
  // Sizes are smaller, and pairs of floats larger.
  constexpr uintptr_t kLeastAddress = uintptr_t{1} << 40, kAddressLimit = uintptr_t{1} << 48;
  std::vector<uintptr_t> words(bytes / sizeof(uintptr_t));
  std::memcpy(words.data(), arguments, words.size() * sizeof(uintptr_t));
  for (const uintptr_t word : words)
    if (word >= kLeastAddress && word < kAddressLimit &&
        word - reinterpret_cast<uintptr_t>(memory().base) >= kAddressSpace)
      misuse("a kernel is given a pointer to host memory");
}

} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaMalloc(void **made, size_t bytes) {
  const auto lock = lockForBlockingCall();
  Memory &all = memory();
  if (bytes > all.freeOn(currentGpu()) || all.top + bytes + 2 * kGuardBytes > kAddressSpace)
    return cudaErrorMemoryAllocation;
  ++counts().allocations;
  const size_t span = kGuardBytes + (bytes + kGpuAlignment - 1) / kGpuAlignment * kGpuAlignment;
  std::byte *start = all.base + all.top + kGuardBytes;
  ASAN_POISON_MEMORY_REGION(start - kGuardBytes, kGuardBytes);
  ASAN_POISON_MEMORY_REGION(start + bytes, span - bytes);
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  all.top += span;
  all.blocks[start] = {.bytes = bytes, .gpu = currentGpu()};
  const GpuAccess access;
  scribbleOn(start, bytes);
  *made = start;
  return cudaSuccess;
}

cudaError_t cudaFree(void *start) {
  auto lock = lockMachine();
  finishGpu(lock);
  ASAN_POISON_MEMORY_REGION(start, takeBlock(start).bytes);
  if (std::ranges::all_of(memory().blocks,
                          [](const auto &block) { return block.second.gpu == kPinned; }))
    memory().top = 0;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **made, size_t bytes, unsigned) {
  const auto lock = lockForBlockingCall();
  ++counts().allocations;
  auto *start = new std::byte[bytes];
  scribbleOn(start, bytes);
  memory().blocks[start] = {.bytes = bytes, .gpu = kPinned};
  *made = start;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void *start) {
  auto lock = lockMachine();
  finishGpu(lock);
  takeBlock(start);
  delete[] static_cast<std::byte *>(start);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
  const auto lock = lockMachine();
  *free = memory().freeOn(currentGpu());
  *total = machine().bytesOfAGpu;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *start, int value, size_t bytes, cudaStream_t stream) {
  const auto lock = lockMachine();
  expectOnGpu(start, bytes, "what cudaMemsetAsync fills");
  Stream::of(stream).addWork([=] { std::memset(start, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t handle) {
  auto lock = lockMachine();
  if (kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToHost)
    return cudaErrorInvalidMemcpyDirection;
  const bool isUpload = kind == cudaMemcpyHostToDevice;
  ++(isUpload ? counts().uploads : counts().downloads);
  counts().uploadedBytes += isUpload ? static_cast<int64_t>(bytes) : 0;
  expectOnGpu(isUpload ? to : from, bytes, "the GPU's end of a copy");
  Stream &stream = Stream::of(handle);
  stream.addWork([=] { std::memcpy(to, from, bytes); });
  if (!memory().holds(isUpload ? from : to, bytes, kPinned))
    finish(stream, stream.added, lock);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
