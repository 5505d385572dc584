#include "tools/driver/devices.h"

#include "ir/support/text.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/kernels/cuda/cuda_device.h"
#include "tools/driver/input_share.h"

#include <llvm/Support/Threading.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>

namespace shardc::tools {

[[maybe_unused]] static Error withoutCuda() {
  return badInput("--device cuda", "this shardc was built without the CUDA back end")
      .fix("install the CUDA Toolkit and run `SHARDC_CUDA=ON tools/build.sh`, or use --device cpu");
}

bool asksForGpus(const DeviceOptions &options) {
  const ir::DeviceKind kind =
      options.kind.value_or(options.numbers.empty() ? ir::DeviceKind::Cpu : ir::DeviceKind::Cuda);
  if (kind == ir::DeviceKind::Cpu && (options.tf32 || !options.numbers.empty()))
    throw badInput(options.tf32 ? "--tf32" : "--devices",
                   "this is for GPUs, but the device is the CPU")
        .fix("leave it out, or give --device cuda");
  return kind == ir::DeviceKind::Cuda;
}

ClusterOptions withDevices(ClusterOptions cluster, const DeviceOptions &options) {
  const auto gpus = static_cast<int>(options.numbers.size());
  if (!asksForGpus(options) || gpus == 0)
    return cluster;
  if (cluster.trainers.value_or(gpus) != gpus || gpus > ir::kMaxProcessesPerRole)
    throw badInput("--devices", "this lists {} for {}", counted(gpus, "GPU"),
                   counted(cluster.trainers.value_or(ir::kMaxProcessesPerRole), "trainer"))
        .fix("give one number for each trainer, or leave --trainers out");
  // One GPU alone asks for no cluster.
  if (gpus > 1)
    cluster.trainers = gpus;
  return cluster;
}

std::unique_ptr<runtime::Device> openDevice(const DeviceOptions &options, ir::Role role,
                                            int localRank, int threads) {
  if (role == ir::Role::Server)
    return runtime::makeCpuDevice(threads);
  if (!asksForGpus(options))
    return runtime::makeCpuDevice(threads, options.precision.value_or(runtime::Precision::F32));
  if (!options.numbers.empty() && localRank >= std::ssize(options.numbers))
    throw badInput("--devices", "this lists {}, but this machine runs more trainers",
                   counted(std::ssize(options.numbers), "GPU"))
        .fix("give one number for each trainer on this machine, or just --device cuda");
#ifdef SHARDC_CUDA
  // A launcher may show each trainer only its own GPU, which is then number 0.
  const int usual = runtime::countGpus() == 1 ? 0 : localRank;
  return runtime::makeCudaDevice(
      {.gpu = options.numbers.empty() ? usual : options.numbers[localRank],
       .tf32 = options.tf32,
       .precision = options.precision.value_or(runtime::Precision::F32),
       .threads = threads});
#else
  throw withoutCuda();
#endif
}

int64_t gpuMemoryOfATrainer([[maybe_unused]] const DeviceOptions &options) {
#ifdef SHARDC_CUDA
  int64_t least = runtime::memoryOfGpu(options.numbers.empty() ? 0 : options.numbers.front());
  for (const int gpu : options.numbers)
    least = std::min(least, runtime::memoryOfGpu(gpu) / std::ranges::count(options.numbers, gpu));
  return least;
#else
  throw withoutCuda();
#endif
}

static int coresOfThisThread() {
  return static_cast<int>(llvm::hardware_concurrency().compute_thread_count());
}

Cores coresOfThisProcess() {
  Cores cores{.own = coresOfThisThread()};
  // A thread that asks for every core gets those of its container or allocation.
  std::jthread([&] {
    cpu_set_t all;
    std::memset(&all, 0xff, sizeof all);
    ::sched_setaffinity(0, sizeof all, &all);
    cores.shared = coresOfThisThread();
  }).join();
  return cores;
}

constexpr int kMostThreadsByDefault = 8;

// The servers do not count, since the thread count decides the rounding, which the number of
// servers must not change.
int threadsAmong(int trainers, Cores cores) {
  return std::clamp(std::min(cores.own, cores.shared / trainers), 1, kMostThreadsByDefault);
}

/// A server also gets its part of the threads of the trainers that wait for it.
static int threadsOfServer(int each, const ir::Cluster &machine, Cores cores) {
  if (machine.isAsynchronous())
    return each;
  const int idle = std::min(machine.trainers * each, cores.shared) / machine.servers;
  return std::max(each, std::min({idle, cores.own, kMostThreadsByDefault}));
}

Threads threadsOf(ir::Role role, const DeviceOptions &options, const ir::Cluster &machine,
                  Cores cores, double inputShare) {
  constexpr int kMostWorkersByDefault = 4, kMostWorkersOfAGpu = 16;
  const int trainers = std::max(machine.trainers, 1);
  const int each = options.threads.value_or(threadsAmong(trainers, cores));
  if (role == ir::Role::Server)
    return {.computing = threadsOfServer(each, machine, cores)};
  const int own = std::min(cores.own, cores.shared / trainers);
  if (options.inputWorkers || own < 2)
    return {.computing = each, .inputWorkers = options.inputWorkers.value_or(0)};
  if (asksForGpus(options))
    return {.computing = each, .inputWorkers = std::min(own - 1, kMostWorkersOfAGpu)};
  // A worker that had no core of its own would keep holding up a thread that computes.
  const int reading =
      std::min({static_cast<int>(std::lround(inputShare * each)), each - 1, kMostWorkersByDefault});
  const int computing = std::clamp(own - reading, each - reading, each);
  return {.computing = computing,
          .inputWorkers = std::clamp(own - computing, 1, kMostWorkersByDefault)};
}

Threads threadsFor(ir::Role role, const DeviceOptions &options, const ir::Module &plan) {
  const int cores = coresOfThisThread();
  return threadsOf(role, options, plan.cluster, {.own = cores, .shared = cores},
                   inputShareOf(plan));
}

} // namespace shardc::tools
