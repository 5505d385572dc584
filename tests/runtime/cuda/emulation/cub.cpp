#include "tests/runtime/cuda/emulation/memory.h"
#include "tests/runtime/cuda/emulation/streams.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace shardc::test::emulated {

constexpr uint32_t kRubbish = 0xa5a5a5a5;

/// Follows CUB's way with scratch memory, which `work` finds filled with rubbish.
static cudaError_t launchWithScratch(void *scratch, size_t &scratchBytes, size_t needed,
                                     std::initializer_list<const uint32_t *> arrays, int count,
                                     cudaStream_t stream, const std::function<void()> &work) {
  if (scratch == nullptr) {
    scratchBytes = needed;
    return cudaSuccess;
  }
  if (scratchBytes < needed)
    return cudaErrorInvalidValue;
  const auto lock = lockForBlockingCall();
  expectOnGpu(scratch, needed, "CUB's scratch memory");
  for (const uint32_t *array : arrays)
    expectOnGpu(array, count * sizeof(uint32_t), "an array of CUB's");
  Stream::of(stream).launch([=] {
    std::memset(scratch, static_cast<uint8_t>(kRubbish), needed);
    work();
  });
  return cudaSuccess;
}

} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-identifier-naming)
cudaError_t cub::DeviceRadixSort::SortPairs(void *scratch, size_t &scratchBytes,
                                            const uint32_t *keys, uint32_t *sortedKeys,
                                            const uint32_t *values, uint32_t *sortedValues,
                                            int count, int begin_bit, int end_bit,
                                            cudaStream_t stream) {
  if (begin_bit != 0 || end_bit < 1 || end_bit > 32)
    misuse("a sort has an odd range of bits");
  const auto sort = [=] {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int index) { return std::pair(keys[index], index); });
    for (int index = 0; index < count; ++index) {
      if (uint64_t{keys[index]} >> end_bit != 0)
        misuse("a key has bits that the sort ignores");
      sortedKeys[index] = keys[order[index]];
      sortedValues[index] = values[order[index]];
    }
  };
  return launchWithScratch(scratch, scratchBytes, size_t{8} * count + size_t{64} * end_bit,
                           {keys, sortedKeys, values, sortedValues}, count, stream, sort);
}

cudaError_t cub::DeviceSelect::UniqueByKey(void *scratch, size_t &scratchBytes,
                                           const uint32_t *keys, const uint32_t *values,
                                           uint32_t *keptKeys, uint32_t *keptValues, uint32_t *kept,
                                           int count, cudaStream_t stream) {
  const auto select = [=] {
    std::fill_n(keptKeys, count, kRubbish);
    std::fill_n(keptValues, count, kRubbish);
    *kept = 0;
    for (int index = 0; index < count; ++index)
      if (index == 0 || keys[index] != keys[index - 1]) {
        keptKeys[*kept] = keys[index];
        keptValues[(*kept)++] = values[index];
      }
  };
  return launchWithScratch(scratch, scratchBytes, 1024 + count / 8,
                           {keys, values, keptKeys, keptValues}, count, stream, select);
}
// NOLINTEND(readability-identifier-naming)
