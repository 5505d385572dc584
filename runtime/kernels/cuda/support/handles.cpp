#include "runtime/kernels/cuda/support/handles.h"

#include "ir/support/error.h"

#include <exception>

namespace shardc::runtime::cuda {

void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess)
    throw failure("", "{} failed: {}", call, cudaGetErrorString(status))
        .fix(status == cudaErrorMemoryAllocation
                 ? "stop what else uses the GPU's memory, which `nvidia-smi` lists"
                 : "check the GPU with `nvidia-smi`; if it is healthy, report this as a bug");
}

void warnOfRelease(std::string_view call, std::string_view cause) {
  if (std::uncaught_exceptions() == 0)
    warn("", fmt::format("{} failed: {}", call, cause));
}

void checkRelease(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess)
    warnOfRelease(call, cudaGetErrorString(status));
}

void Release::operator()(cudaStream_t stream) const {
  checkRelease(cudaStreamDestroy(stream), "cudaStreamDestroy");
}
void Release::operator()(cudaEvent_t event) const {
  checkRelease(cudaEventDestroy(event), "cudaEventDestroy");
}
void Release::operator()(cudaGraph_t graph) const {
  checkRelease(cudaGraphDestroy(graph), "cudaGraphDestroy");
}
void Release::operator()(cudaGraphExec_t graph) const {
  checkRelease(cudaGraphExecDestroy(graph), "cudaGraphExecDestroy");
}

Event::Event() {
  cudaEvent_t event = nullptr;
  // A waiting host sleeps, since roles share cores.
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
        "cudaEventCreateWithFlags");
  event_.reset(event);
}

bool Event::hasPassed() const {
  const cudaError_t status = cudaEventQuery(get());
  if (status == cudaErrorNotReady)
    return false;
  check(status, "work on the GPU");
  return true;
}

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  stream_.reset(stream);
}

void Stream::record(const Event &event) const {
  check(cudaEventRecord(event.get(), get()), "cudaEventRecord");
}

const Event &Stream::end() const {
  record(end_);
  return end_;
}

void Stream::follow(const Event &event) const {
  check(cudaStreamWaitEvent(get(), event.get(), 0), "cudaStreamWaitEvent");
}

} // namespace shardc::runtime::cuda
