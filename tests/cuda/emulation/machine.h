#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

/// Stands in for the CUDA runtime, cuBLAS and NCCL, under the back end's own source.
///
/// Streams do nothing until the host waits for them, and then only what that wait needs, so a
/// missing wait gives a wrong result. A misuse ends the process with a message.
namespace shardc::test::emulated {

/// What a test may set, while no GPU is open.
struct Machine {
  int gpus = 8;
  int driverVersion = CUDART_VERSION;
  int capability = 9;
  size_t bytesOfAGpu = size_t{1} << 30;
  /// The start of the name of a library that cannot be loaded.
  std::string missingLibrary;
  /// NCCL's links break after this many of a rank's calls.
  std::optional<int64_t> callsBeforeLinksBreak;

  /// As if removed from the source: the waits of one stream for another. A GPU's streams are
  /// numbered as they are made.
  std::optional<std::pair<int, int>> removedWaits;
  /// The same for a `__syncthreads`. They are numbered as they are first reached.
  std::optional<size_t> removedBarrier;
};

/// Calls so far, on all GPUs.
struct Counts {
  int64_t allocations = 0, uploads = 0, downloads = 0, graphLaunches = 0;
  /// Kernels and products that were launched one by one, and all that have run.
  int64_t directLaunches = 0, kernelsRun = 0;
  int64_t productsWithBiasAndRelu = 0, productsInTf32 = 0;
  /// Waits of the host for the last work that it had queued on a stream.
  int64_t stalls = 0;
};

Machine &machine();
Counts &counts();

} // namespace shardc::test::emulated
