#include "runtime/kernels/cpu/cpu_device.h"

#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/net/collective/gloo_collective.h"
#include "runtime/simd/matmul.h"

namespace shardc::runtime {

const cpu::Kernels &cpu::allKernels() {
  static const Kernels all = [] {
    Kernels kernels;
    for (const auto family :
         {deltaKernels, dropoutKernels, elementwiseKernels, pickKernels, keyKernels, lookupKernels,
          lossKernels, matmulKernels, optimizerKernels, randomKernels, rowwiseKernels,
          segmentKernels, shapeKernels, stateKernels, tileKernels, viewKernels})
      kernels.merge(family());
    return kernels;
  }();
  return all;
}

namespace {

class CpuDevice final : public Device {
public:
  CpuDevice(int threads, simd::Multiplier multiplier) : pool_(threads), multiplier_(multiplier) {}

  ir::DeviceKind kind() const override { return ir::DeviceKind::Cpu; }

  Kernel makeKernel(const KernelSite &site) override {
    const auto found = cpu::allKernels().find(site.op.op.name());
    if (found != cpu::allKernels().end())
      return found->second(
          {.op = site.op, .state = site.state, .pool = pool_, .multiplier = multiplier_});
    return makeCommKernel(site);
  }

  std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) override {
    return openGloo(setup);
  }

  ThreadPool &hostThreads() override { return pool_; }

  Allocation allocate(size_t bytes) override { return allocateHost(bytes); }
  PinnedBatch pin(size_t bytes) override {
    return {.memory = allocateHost(bytes), .capacity = bytes};
  }
  void copy(void *to, const void *from, size_t bytes) override { copyOnHost(to, from, bytes); }
  void startDownload(void *host, const void *from, size_t bytes) override {
    copy(host, from, bytes);
  }

  // Every kernel has finished when it returns, and the shards are the only copies.
  void finishDownloads() override {}
  void cancelDownloads() override {}
  void fetchParameters() override {}
  void beginRun(const ir::Program &, PinnedBatch *) override {}
  void endRun() override {}

private:
  ThreadPool pool_;
  simd::Multiplier multiplier_;
};

} // namespace

std::unique_ptr<Device> makeCpuDevice(int threads, Precision precision) {
  const simd::Multiplier multiplier =
      precision == Precision::Bf16 ? simd::multipliers().back() : simd::Multiplier::F32;
  if (precision == Precision::Bf16 && multiplier == simd::Multiplier::F32)
    throw badInput("--precision bf16", "this processor lacks the instructions for it, AVX-512 BF16")
        .fix("leave the flag out, to multiply in f32");
  return std::make_unique<CpuDevice>(threads, multiplier);
}

} // namespace shardc::runtime
