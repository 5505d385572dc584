#include "tests/cuda/emulation/streams.h"

#include <string_view>

namespace shardc::test::emulated {

Machine &machine() {
  static Machine settings;
  return settings;
}

Counts &counts() {
  static Counts calls;
  return calls;
}

} // namespace shardc::test::emulated

using namespace shardc::test::emulated;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
cudaError_t cudaDriverGetVersion(int *version) {
  *version = machine().driverVersion;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  if (machine().driverVersion / 1000 < CUDART_VERSION / 1000)
    return cudaErrorInsufficientDriver;
  *count = machine().gpus;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  if (gpu < 0 || gpu >= machine().gpus)
    return cudaErrorInvalidDevice;
  currentGpu() = gpu;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
  *value = machine().capability;
  return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorInvalidValue;
}

const char *cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorInvalidConfiguration)
    return "invalid configuration argument";
  return status == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "an emulated error";
}

extern "C" {

void *__real_dlopen(const char *file, int flags);

/// cuBLAS and NCCL are in this program itself.
void *__wrap_dlopen(const char *file, int flags) {
  const std::string_view name = file == nullptr ? "" : file;
  if (!machine().missingLibrary.empty() && name.starts_with(machine().missingLibrary))
    return __real_dlopen("/a/library/that/is/not/installed", flags);
  const bool isEmulated = name.starts_with("libcublasLt.") || name.starts_with("libnccl.");
  return __real_dlopen(isEmulated ? nullptr : file, flags);
}

/// AddressSanitizer's stand-ins for stack frames belong to a thread, which a fiber does not.
const char *__asan_default_options() { return "detect_stack_use_after_return=0:detect_leaks=0"; }
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
