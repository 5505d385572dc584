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

ProgramRunner::ProgramRunner(ir::Module module, int threads, Tiles tiles)
    : channel_(InProcessNetwork().join({})), device_(deviceFor(Peer::trainer(0), threads)) {
  const std::string phase = lastPhaseOf(module);
  plan_ = planOfProgram(std::move(module));
  lowered_ = passes::lowerForDevice(plan_, device_->kind());
  if (tiles == Tiles::Dropped) {
    for (ir::Program &program : lowered_.programs)
      std::erase_if(program.ops, [](const ir::Op &op) { return op.is("fuse_tiles"); });
    passes::runPasses(lowered_, passes::passesNamed({"plan-memory"}));
  }
  process_ = std::make_unique<RoleProcess>(
      RoleState{.plan = plan_, .channel = *channel_, .lowered = lowered_}, *device_);
  executor_ = &process_->executor(phase);
}

void ProgramRunner::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  state().batch.globalRows = rows;
  executor_->run(inputs, rows);
}

} // namespace shardc::test
