#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

namespace shardc::runtime::cuda {

void check(cudaError_t status, std::string_view call);
/// For destructors: only warns, and not while another error is on its way.
void checkRelease(cudaError_t status, std::string_view call);
void warnOfRelease(std::string_view call, std::string_view cause);

struct Release {
  void operator()(cudaStream_t stream) const;
  void operator()(cudaEvent_t event) const;
  void operator()(cudaGraph_t graph) const;
  void operator()(cudaGraphExec_t graph) const;
};

template <typename Handle> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// A point in a stream's work.
class Event {
public:
  Event();

  cudaEvent_t get() const { return event_.get(); }
  /// Also true if the event was never recorded.
  bool hasPassed() const;

private:
  Owned<cudaEvent_t> event_;
};

class Stream {
public:
  Stream();

  cudaStream_t get() const { return stream_.get(); }
  void record(const Event &event) const;
  /// The point after all work so far. The next call moves the event.
  const Event &end() const;
  /// Holds the stream's later work back until the event, but not the host.
  void follow(const Event &event) const;

private:
  Owned<cudaStream_t> stream_;
  Event end_;
};

} // namespace shardc::runtime::cuda
