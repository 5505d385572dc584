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
  /// NCCL refuses a rank's call after this many.
  std::optional<int64_t> callsBeforeRefusal;
  /// The products for which cuBLAS's heuristic finds no algorithm, beside those of a large batch.
  enum class Refusal : uint8_t { None, Epilogues, All } refusal = Refusal::None;
  /// Allocations and launches block until the GPU is idle, as CUDA's may. That hides missing waits.
  bool callsBlock = false;
  /// Seeds the order in which a launch's blocks run. With 0, they run in the order of their
  /// numbers.
  uint32_t blockOrder = 1;

  /// As if removed from the source: the waits of one stream for another. A GPU's streams are
  /// numbered as they are made.
  std::optional<std::pair<int, int>> removedWaits;
  /// The same for a `__syncthreads`. They are numbered as they are first reached.
  std::optional<size_t> removedBarrier;
};

/// Calls so far, on all GPUs.
struct Counts {
  int64_t allocations = 0, uploads = 0, downloads = 0, uploadedBytes = 0;
  /// On the stream of the kernels, and on any other.
  int64_t graphLaunches = 0, graphLaunchesAhead = 0;
  /// Kernels and products that were launched one by one, and all that have run.
  int64_t directLaunches = 0, kernelsRun = 0;
  int64_t productsWithBias = 0, productsInTf32 = 0, productsInBf16 = 0;
  /// Those that NCCL has made and not yet freed.
  int64_t communicators = 0;
  /// Waits of the host that last until the GPU has no kernel left to run.
  int64_t stalls = 0;
};

Machine &machine();
Counts &counts();

/// Shows the calling thread only this GPU, as number 0, as CUDA_VISIBLE_DEVICES does a process.
void showOnly(int gpu);
/// How often the calling thread has slept.
int64_t sleeps();

} // namespace shardc::test::emulated
