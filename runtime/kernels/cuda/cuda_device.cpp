#include "runtime/kernels/cuda/cuda_device.h"

#include "ir/support/text.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/kernels/cuda/gpu_offload.h"
#include "runtime/kernels/cuda/nccl_collective.h"

namespace shardc::runtime {

using cuda::check;

static std::string cudaVersionName(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

int countGpus() {
  constexpr const char *kPlace = "--device cuda";
  int driver = 0, count = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (driver == 0)
    throw badInput(kPlace, "this machine has no NVIDIA driver")
        .fix("install one (in a container, pass `--gpus all`), or use --device cpu");
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver)
    throw badInput(kPlace, "the NVIDIA driver supports CUDA {}, but shardc was built with CUDA {}",
                   cudaVersionName(driver), cudaVersionName(CUDART_VERSION))
        .fix("update the driver, or build shardc with an older CUDA Toolkit");
  if (status != cudaSuccess || count == 0)
    throw badInput(kPlace, "the NVIDIA driver shows no GPU: {}",
                   cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status))
        .fix("check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use --device cpu");
  return count;
}

static void selectGpu(int gpu) {
  constexpr int kLeastCapability = 8;
  if (const int count = countGpus(); gpu >= count)
    throw badInput("--devices", "a trainer needs GPU {}, but this machine shows {}", gpu,
                   counted(count, "GPU"))
        .fix(fmt::format("give --devices a number from 0 to {} for each trainer; trainers that "
                         "only talk to servers may share one",
                         count - 1));
  int capability = 0;
  check(cudaDeviceGetAttribute(&capability, cudaDevAttrComputeCapabilityMajor, gpu),
        "cudaDeviceGetAttribute");
  if (capability < kLeastCapability)
    throw badInput("--devices", "GPU {} has compute capability {}, and shardc needs {} or more",
                   gpu, capability, kLeastCapability)
        .fix("choose a GPU of the Ampere generation or later, or use --device cpu");
  check(cudaSetDevice(gpu), "cudaSetDevice");
}

namespace {

class CudaDevice final : public Device {
public:
  explicit CudaDevice(const CudaOptions &options)
      : host_(makeCpuDevice(options.threads)), queue_(options.tf32), shards_(queue_) {}

  Allocation allocate(size_t bytes) override { return queue_.allocate(bytes); }
  void upload(void *device, const void *host, size_t bytes) override {
    queue_.upload(device, host, bytes);
  }
  void download(void *host, const void *device, size_t bytes) override {
    queue_.download(host, device, bytes);
  }
  void copy(void *to, const void *from, size_t bytes) override { queue_.copy(to, from, bytes); }

  // Its kernels also need values in host memory, so they come from `offload`.
  Kernel makeKernel(const KernelSite &) override { return {}; }
  Device &host() override { return *host_; }
  std::unique_ptr<Offload> offload(const ir::Program &program, const CommKernelState &state,
                                   Workspace &workspace) override {
    return cuda::makeOffload({.device = *this, .queue = queue_, .shards = shards_}, program, state,
                             workspace);
  }

  std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) override {
    return cuda::openNccl(setup, queue_);
  }
  void fetchParameters() override { shards_.fetchAll(); }

private:
  std::unique_ptr<Device> host_;
  cuda::Queue queue_;
  cuda::GpuShards shards_;
};

} // namespace

std::unique_ptr<Device> makeCudaDevice(const CudaOptions &options) {
  selectGpu(options.gpu);
  return std::make_unique<CudaDevice>(options);
}

} // namespace shardc::runtime
