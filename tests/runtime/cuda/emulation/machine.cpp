#include "tests/runtime/cuda/emulation/streams.h"

#include <ctime>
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

static thread_local std::optional<int> onlyGpu;
static thread_local int64_t sleepCount = 0;

void showOnly(int gpu) { onlyGpu = gpu; }
int64_t sleeps() { return sleepCount; }

static int visibleGpus() { return onlyGpu ? 1 : machine().gpus; }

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
  *count = visibleGpus();
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  if (gpu < 0 || gpu >= visibleGpus())
    return cudaErrorInvalidDevice;
  currentGpu() = onlyGpu.value_or(gpu);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
  *value = machine().capability;
  return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int gpu) {
  properties->totalGlobalMem = machine().bytesOfAGpu;
  return gpu < 0 || gpu >= visibleGpus() ? cudaErrorInvalidDevice : cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorInvalidConfiguration)
    return "invalid configuration argument";
  return status == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "an emulated error";
}

extern "C" {

void *__real_dlopen(const char *file, int flags);
int __real_nanosleep(const timespec *time, timespec *left);

int __wrap_nanosleep(const timespec *time, timespec *left) {
  ++sleepCount;
  return __real_nanosleep(time, left);
}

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
