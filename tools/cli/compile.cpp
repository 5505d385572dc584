#include "ir/forms/binary_form.h"
#include "ir/forms/text_form.h"
#include "ir/import/model.h"
#include "ir/support/error.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/event_printer.h"
#include "tools/driver/cluster.h"
#include "tools/driver/driver.h"
#include "tools/driver/load.h"

#include <fmt/core.h>

namespace shardc::tools {

void transpileCommand(const Source &source, const ClusterOptions &cluster,
                      const OutputFlags &output) {
  const ir::Module plan = compile(source, cluster, EventPrinter().listener());
  writeBinary(plan, output.path, output.force ? IfExists::Replace : IfExists::Refuse);
  printResult(fmt::format("{}: {}\n", output.path, describeCluster(plan.cluster)));
}

void verifyCommand(const std::string &plan) {
  if (ir::sniffFile(plan) == ir::FileKind::Other)
    throw badInput(plan, "this is not a plan").fix("make one with `shardc transpile JOB -o PLAN`");
  const ir::Module module = ir::loadModel(plan);
  passes::verifyCluster(module);
  printResult(fmt::format("{}: ok ({})\n", plan, describeCluster(module.cluster)));
}

void optCommand(const Source &source, const ClusterOptions &cluster,
                const std::vector<std::string> &passes, std::optional<ir::DeviceKind> device) {
  if (device && passes.empty()) {
    printResult(printText(passes::lowerForDevice(loadPlan(source, cluster), *device)));
    return;
  }
  if (cluster.memoryPerRole)
    throw badInput("--memory-per-role", "single passes do not go by it")
        .fix("leave it out, or use `shardc transpile`");
  const std::vector<passes::Pass> pipeline = passes::passesNamed(passes);
  ir::Module module = loadAny(source);
  applyCluster(module, cluster);
  if (device == ir::DeviceKind::Cpu && module.device != ir::DeviceKind::Cpu)
    throw badInput(pathOf(source), "this module is already lowered for a GPU")
        .fix("leave out --device, or give the job or the plan from `shardc transpile`");
  module.device = device.value_or(module.device);
  passes::runPasses(module, pipeline);
  printResult(printText(module));
}

} // namespace shardc::tools
