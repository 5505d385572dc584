#include "runtime/kernels/cpu/cpu_device.h"

#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/net/collective/gloo_collective.h"

namespace shardc::runtime {

const cpu::Kernels &cpu::allKernels() {
  static const Kernels all = [] {
    Kernels kernels;
    for (const auto family :
         {deltaKernels, dropoutKernels, elementwiseKernels, pickKernels, lookupKernels, lossKernels,
          matmulKernels, optimizerKernels, randomKernels, segmentKernels, shapeKernels,
          stateKernels, tileKernels, viewKernels})
      kernels.merge(family());
    return kernels;
  }();
  return all;
}

namespace {

class CpuDevice final : public Device {
public:
  explicit CpuDevice(int threads) : pool_(threads) {}

  ir::DeviceKind kind() const override { return ir::DeviceKind::Cpu; }

  Kernel makeKernel(const KernelSite &site) override {
    const auto found = cpu::allKernels().find(site.op.op.name());
    if (found != cpu::allKernels().end())
      return found->second({.op = site.op, .state = site.state, .pool = pool_});
    return makeCommKernel(site);
  }

  std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) override {
    return openGloo(setup);
  }

  ThreadPool &hostThreads() override { return pool_; }

  Allocation allocate(size_t bytes) override { return allocateHost(bytes); }
  void copy(void *to, const void *from, size_t bytes) override { copyOnHost(to, from, bytes); }
  void startDownload(void *host, const void *from, size_t bytes) override {
    copy(host, from, bytes);
  }

  // Every kernel has finished when it returns, and the shards are the only copies.
  void finishDownloads() override {}
  void cancelDownloads() override {}
  void fetchParameters() override {}
  void beginRun(const ir::Program &) override {}
  void endRun() override {}

private:
  ThreadPool pool_;
};

} // namespace

std::unique_ptr<Device> makeCpuDevice(int threads) { return std::make_unique<CpuDevice>(threads); }

} // namespace shardc::runtime
