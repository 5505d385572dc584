#include "tools/driver/binding.h"

#include "tools/driver/devices.h"

#include <sched.h>

#include <latch>
#include <limits>

namespace shardc::tools {

static std::vector<int> allowedCores() {
  std::vector<int> cores;
  cpu_set_t allowed{};
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    for (int core = 0; core < CPU_SETSIZE; ++core)
      if (CPU_ISSET(core, &allowed))
        cores.push_back(core);
  return cores;
}

/// A refusal costs only speed.
static void bindThisThread(int core) {
  cpu_set_t one{};
  CPU_SET(core, &one);
  ::sched_setaffinity(0, sizeof one, &one);
}

void bindIfCoresAreFull(runtime::Peer self, const DeviceOptions &options, const ir::Module &plan,
                        runtime::ThreadPool &pool) {
  const std::vector<int> cores = allowedCores();
  const ir::Cluster &cluster = plan.cluster;
  if (cluster.mode != ir::Mode::Sync || cluster.servers != 1 ||
      cluster.trainers != std::ssize(cores) || asksForGpus(options))
    return;
  const Threads trainer = threadsFor(ir::Role::Trainer, options, plan);
  if (trainer.computing + trainer.inputWorkers > 1 ||
      threadsFor(ir::Role::Server, options, plan).computing != cluster.trainers)
    return;
  if (self.role == ir::Role::Trainer) {
    bindThisThread(cores[self.index]);
    return;
  }
  // No part ends before all have begun, so each thread takes one.
  std::latch begun(pool.threads());
  std::atomic<int> workers = 0;
  pool.split(pool.threads(), /*cost=*/std::numeric_limits<int32_t>::max(),
             [&, caller = std::this_thread::get_id()](int64_t, int64_t) {
               bindThisThread(cores[std::this_thread::get_id() == caller ? 0 : ++workers]);
               begun.arrive_and_wait();
             });
}

} // namespace shardc::tools
