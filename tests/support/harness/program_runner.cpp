#include "tests/support/harness/program_runner.h"

#include "passes/pipeline.h"
#include "runtime/net/in_process.h"
#include "tests/support/harness/devices.h"

namespace shardc::test {

using namespace runtime;

ProgramRunner::ProgramRunner(ir::Module module, int threads)
    : plan_(std::move(module)), channel_(InProcessNetwork().join({})),
      device_(deviceFor(Peer::trainer(0), threads)) {
  if (plan_.programs.back().phase == ir::phase::kForward)
    plan_.programs.back().phase = ir::phase::kPredict;
  const std::string phase = plan_.programs.back().phase;
  if (!plan_.isPlan())
    passes::runPasses(plan_, passes::passesNamed({"dedup-ids", "split-roles", "fuse"}));
  passes::runPasses(plan_, passes::passesNamed({"plan-memory"}));
  lowered_ = passes::lowerForDevice(plan_, device_->kind());
  process_ = std::make_unique<RoleProcess>(
      RoleState{.plan = plan_, .channel = *channel_, .lowered = lowered_}, *device_);
  executor_ = &process_->executor(phase);
}

void ProgramRunner::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  state().batch.globalRows = rows;
  executor_->run(inputs, rows);
}

} // namespace shardc::test
