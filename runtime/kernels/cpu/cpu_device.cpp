#include "runtime/kernels/cpu/cpu_device.h"

#include "runtime/executor/offload.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/net/collective/gloo_collective.h"

#include <algorithm>

namespace shardc::runtime {

const cpu::Kernels &cpu::allKernels() {
  static const Kernels all = [] {
    Kernels kernels;
    for (const auto family :
         {deltaKernels, pacingKernels, dropoutKernels, elementwiseKernels, pickKernels,
          lookupKernels, lossKernels, matmulKernels, optimizerKernels, segmentKernels, shapeKernels,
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

  Allocation allocate(size_t bytes) override { return allocateHost(bytes); }
  void upload(void *device, const void *host, size_t bytes) override { copy(device, host, bytes); }
  void download(void *host, const void *device, size_t bytes) override {
    copy(host, device, bytes);
  }
  void copy(void *to, const void *from, size_t bytes) override {
    std::copy_n(static_cast<const char *>(from), bytes, static_cast<char *>(to));
  }

  Kernel makeKernel(const KernelSite &site) override {
    const auto found = cpu::allKernels().find(site.op.op.name());
    if (found != cpu::allKernels().end())
      return found->second({.op = site.op, .state = site.state, .pool = pool_});
    return makeCommKernel(site);
  }

  Device &host() override { return *this; }
  std::unique_ptr<Offload> offload(const ir::Program &, const CommKernelState &,
                                   Workspace &) override {
    return nullptr;
  }

  std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) override {
    return openGloo(setup);
  }
  void fetchParameters() override {}

private:
  ThreadPool pool_;
};

} // namespace

std::unique_ptr<Device> makeCpuDevice(int threads) { return std::make_unique<CpuDevice>(threads); }

} // namespace shardc::runtime
