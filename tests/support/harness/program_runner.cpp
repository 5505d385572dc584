#include "tests/support/harness/program_runner.h"

#include "passes/pipeline.h"
#include "runtime/net/in_process.h"
#include "tests/support/harness/devices.h"

namespace shardc::test {

using namespace runtime;

static std::string lastPhaseOf(const ir::Module &module) {
  const std::string &phase = module.programs.back().phase;
  return phase == ir::phase::kForward ? ir::phase::kPredict : phase;
}

ir::Module planOfProgram(ir::Module module) {
  module.programs.back().phase = lastPhaseOf(module);
  if (!module.isPlan())
    passes::runPasses(module, passes::passesNamed({"dedup-ids", "split-roles", "fuse"}));
  passes::runPasses(module, passes::passesNamed({"plan-memory"}));
  return module;
}

ProgramRunner::ProgramRunner(ir::Module module, int threads)
    : channel_(InProcessNetwork().join({})), device_(deviceFor(Peer::trainer(0), threads)) {
  const std::string phase = lastPhaseOf(module);
  plan_ = planOfProgram(std::move(module));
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
