#include "runtime/kernels/cuda/gpu_offload.h"

#include "runtime/executor/executor.h"
#include "runtime/kernels/comm/collective_kernels.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"
#include "runtime/kernels/cuda/placement.h"

namespace shardc::runtime::cuda {
namespace {

class GpuOffload final : public Offload {
public:
  GpuOffload(const Gpu &gpu, const ir::Program &program, const CommKernelState &state,
             Workspace &workspace)
      : gpu_(gpu), program_(program), state_(state), host_(workspace),
        values_(program, workspace, gpu.device, gpu.queue), sides_(placeOps(state.plan, program)) {}
  ~GpuOffload() override { gpu_.queue.dropDownloads(); }

  Kernel makeKernel(const ir::OpView &op) override {
    if (op.op.is("open_collective"))
      return gpu_.device.host().makeKernel({.op = op, .state = state_, .device = gpu_.device});
    if (sides_[&op.op - program_.ops.data()] == Side::Host)
      return onHost(op);
    return collectiveKernels().contains(op.op.name()) ? communicating(op) : onGpu(op);
  }

  void beginRun() override {
    gpu_.queue.beginRun(&program_);
    values_.beginRun();
  }
  void endRun() override { gpu_.queue.flush(); }

  void startFetch(ir::ValueId value, void *host) override {
    const Tensor &tensor = host_[value];
    if (values_.isOnHost(value))
      gpu_.device.host().download(host, tensor.data, tensor.bytes());
    else
      gpu_.queue.startDownload(host, values_.onGpu(value).data, tensor.bytes());
  }

  void finishFetches() override {
    if (strayOnGpu_)
      gpu_.queue.startDownload(&stray_, strayOnGpu_.get(), sizeof stray_);
    gpu_.queue.finishDownloads();
    if (stray_ != 0)
      throw notAProbability("", stray_);
  }

private:
  bool hasElements(ir::ValueId value) const {
    return program_.typeOf(value).kind != ir::TypeKind::Token;
  }

  Kernel hostKernelOf(const ir::OpView &op) const {
    return gpu_.device.host().makeKernel({.op = op, .state = state_, .device = gpu_.device.host()});
  }

  Kernel onHost(const ir::OpView &op) {
    Kernel kernel = hostKernelOf(op);
    if (!kernel)
      return kernel;
    ir::Values read = op.op.operands;
    // A view reads no floats, but may read lengths or ids.
    std::erase_if(read, [&, isView = op.op.def->storage == ir::Storage::View](ir::ValueId value) {
      return !hasElements(value) || (isView && program_.typeOf(value).dtype == ir::DType::F32);
    });
    return [this, read, kernel = std::move(kernel)](const Call &call) mutable {
      bool mustWait = false;
      for (const ir::ValueId operand : read)
        mustWait |= values_.startDownload(operand);
      if (mustWait)
        gpu_.queue.finishDownloads();
      kernel(call);
    };
  }

  Kernel onGpu(const ir::OpView &op) {
    const auto found = allGpuKernels().find(op.op.name());
    if (found == allGpuKernels().end())
      return {};
    GpuKernel kernel = found->second({.op = op,
                                      .state = state_,
                                      .queue = gpu_.queue,
                                      .shards = gpu_.shards,
                                      .stray = strayOnGpu_});
    // Such a result has a place on the host too, which only its host kernel knows.
    Kernel pointOnHost = op.op.def->storage == ir::Storage::External ? hostKernelOf(op) : Kernel();
    return [this, kernel = std::move(kernel),
            pointOnHost = std::move(pointOnHost)](const Call &call) mutable {
      if (pointOnHost)
        pointOnHost(call);
      else
        for (const ir::ValueId result : call.op().op.results)
          values_.makeOnGpu(result);
      kernel(GpuCall(call, values_, gpu_.queue));
    };
  }

  /// These kernels are the host's, run on the GPU's workspace.
  Kernel communicating(const ir::OpView &op) {
    Kernel kernel =
        gpu_.device.host().makeKernel({.op = op, .state = state_, .device = gpu_.device});
    return [this, kernel = std::move(kernel)](const Call &call) mutable {
      const ir::Op &own = call.op().op;
      for (const ir::ValueId operand : own.operands)
        if (hasElements(operand))
          values_.onGpu(operand);
      for (const ir::ValueId result : own.results)
        values_.gpuWorkspace().prepare(result);
      kernel(Call(call.op(), values_.gpuWorkspace(), state_));
      for (const ir::ValueId result : own.results)
        if (hasElements(result))
          values_.adoptFromGpu(result);
    };
  }

  Gpu gpu_;
  const ir::Program &program_;
  const CommKernelState &state_;
  Workspace &host_;
  Values values_;
  std::vector<Side> sides_;
  Allocation strayOnGpu_;
  float stray_ = 0;
};

} // namespace

std::unique_ptr<Offload> makeOffload(const Gpu &gpu, const ir::Program &program,
                                     const CommKernelState &state, Workspace &workspace) {
  return std::make_unique<GpuOffload>(gpu, program, state, workspace);
}

} // namespace shardc::runtime::cuda
