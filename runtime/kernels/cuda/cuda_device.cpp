#include "runtime/kernels/cuda/cuda_device.h"

#include "ir/core/devices.h"
#include "ir/core/fusion.h"
#include "ir/core/producer_chains.h"
#include "ir/support/text.h"
#include "runtime/executor/instruction.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"
#include "runtime/kernels/cuda/support/nccl_collective.h"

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

static void checkHasGpu(int gpu) {
  if (const int count = countGpus(); gpu >= count)
    throw badInput("--devices", "a trainer needs GPU {}, but this machine shows {}", gpu,
                   counted(count, "GPU"))
        .fix(fmt::format("give --devices a number from 0 to {} for each trainer; trainers that "
                         "only talk to servers may share one",
                         count - 1));
}

int64_t memoryOfGpu(int gpu) {
  checkHasGpu(gpu);
  // Unlike cudaMemGetInfo, this makes no context on the GPU.
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "cudaGetDeviceProperties");
  return static_cast<int64_t>(properties.totalGlobalMem);
}

static void selectGpu(int gpu) {
  constexpr int kLeastCapability = 8;
  checkHasGpu(gpu);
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
      : host_(makeCpuDevice(options.threads)), queue_(options.tf32), shards_(queue_),
        precision_(options.precision) {}

  ir::DeviceKind kind() const override { return ir::DeviceKind::Cuda; }

  Kernel makeKernel(const KernelSite &site) override {
    return site.op.op.is(ir::kFuseProducers) ? makeFusion(site) : makeOne(site, {});
  }

  std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) override {
    return cuda::openNccl(setup, queue_);
  }

  ThreadPool &hostThreads() override { return host_->hostThreads(); }

  Allocation allocate(size_t bytes) override { return queue_.allocate(bytes); }
  PinnedBatch pin(size_t bytes) override { return queue_.pin(bytes); }
  void copy(void *to, const void *from, size_t bytes) override { queue_.copy(to, from, bytes); }
  void startDownload(void *host, const void *from, size_t bytes) override {
    queue_.startDownload(host, from, bytes);
  }

  void beginRun(const ir::Program &program, PinnedBatch *batch) override {
    queue_.beginRun(&program, batch);
  }
  void endRun() override {
    queue_.flush();
    if (strayOnGpu_)
      queue_.startDownload(&stray_, strayOnGpu_.get(), sizeof stray_);
  }
  void finishDownloads() override {
    queue_.finishDownloads();
    if (stray_ != 0)
      throw notAProbability("", stray_);
  }
  void cancelDownloads() override { queue_.cancelDownloads(); }
  void fetchParameters() override { shards_.fetchAll(); }

private:
  Kernel makeOne(const KernelSite &site, const cuda::FusedCommands &fused) {
    const ir::Op &op = site.op.op;
    const auto found = cuda::allGpuKernels().find(op.name());
    // A view only passes a pointer on, so the host's kernel serves either memory.
    if ((op.def->storage == ir::Storage::View && found == cuda::allGpuKernels().end()) ||
        (op.device == ir::DeviceKind::Cpu && !ir::isCopy(op)))
      return host_->makeKernel(site);
    if (found == cuda::allGpuKernels().end())
      return makeCommKernel(site);
    cuda::GpuKernel kernel = found->second({.op = site.op,
                                            .state = site.state,
                                            .queue = queue_,
                                            .shards = shards_,
                                            .stray = strayOnGpu_,
                                            .precision = precision_,
                                            .narrowed = narrowed_});
    return [this, fused, kernel = std::move(kernel)](const Call &call) mutable {
      kernel(cuda::GpuCall(call, queue_, fused));
    };
  }

  /// The fused ops run one by one on the host, but only the last queues commands.
  Kernel makeFusion(const KernelSite &site) {
    const llvm::ArrayRef<ir::Op> ops = ir::opsFusedBy(site.op.program, site.op.op);
    cuda::FusedCommands fused;
    for (const ir::Op &op : ops.drop_back()) {
      const ir::ValueId *viewed = ir::viewedOperand(op);
      fused[op.results.front()] =
          viewed != nullptr ? fused.at(*viewed) : std::make_shared<cuda::Producer>();
    }
    std::vector<Instruction> instructions;
    for (const ir::Op &op : ops) {
      const ir::OpView view{.module = site.op.module, .program = site.op.program, .op = op};
      instructions.emplace_back(
          view, makeOne({.op = view, .state = site.state, .device = site.device}, fused));
    }
    return [&state = site.state, instructions = std::move(instructions)](const Call &call) mutable {
      for (Instruction &instruction : instructions)
        instruction.run(call.workspace(), state);
    };
  }

  std::unique_ptr<Device> host_;
  cuda::Queue queue_;
  cuda::GpuShards shards_;
  Precision precision_;
  std::array<cuda::Scratch, 2> narrowed_;
  /// A prediction that is no probability, as a `bce` recorded it; else 0.
  Allocation strayOnGpu_;
  float stray_ = 0;
};

} // namespace

std::unique_ptr<Device> makeCudaDevice(const CudaOptions &options) {
  selectGpu(options.gpu);
  return std::make_unique<CudaDevice>(options);
}

} // namespace shardc::runtime
