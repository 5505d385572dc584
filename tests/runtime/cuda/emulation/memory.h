#pragma once

#include <cstddef>
#include <string_view>

namespace shardc::test::emulated {

/// GPU memory can be touched only while one of these lives.
class GpuAccess {
public:
  GpuAccess();
  GpuAccess(const GpuAccess &) = delete;
  GpuAccess &operator=(const GpuAccess &) = delete;
  ~GpuAccess();
};

/// A misuse unless the bytes lie within one allocation on the calling thread's GPU.
void expectOnGpu(const void *start, size_t bytes, std::string_view what);
/// A misuse if any word of a kernel's arguments is an address outside GPU memory.
void expectNoHostPointers(const void *arguments, size_t bytes);

} // namespace shardc::test::emulated
