// Usage: leaky_relu JOB PLAN
// Compiles a job for two trainers and a server, with a pass of its own that makes each ReLU leaky.
#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/forms/binary_form.h"
#include "ir/import/model.h"
#include "ir/support/error.h"
#include "passes/pipeline.h"

#include <cstdio>

using namespace shardc;

static void makeRelusLeaky(ir::Module &module) {
  ir::Program &forward = *module.findProgram(ir::Role::Model, ir::phase::kForward);
  ir::Builder builder(module, forward);
  std::map<ir::ValueId, ir::ValueId> leaky;
  for (ir::Op &op : std::exchange(forward.ops, {})) {
    if (op.is("relu")) {
      const ir::ValueId x = op.operands.front();
      const ir::ValueId small = builder.add("mul", {x, builder.scalar(0.01F)});
      leaky[op.results.front()] = builder.add("max", {x, small});
    }
    forward.ops.push_back(std::move(op));
  }
  ir::replaceUses(forward, leaky);
  ir::removeDeadCode(forward);
}

int main(int count, char **arguments) try {
  if (count != 3)
    throw badInput("", "needs a job and a plan").fix("run `leaky_relu JOB PLAN`");
  const ir::Job job = ir::readJob(arguments[1]);
  ir::Module module = ir::loadModel(job.model.file);
  module.job = job;
  module.cluster = {.mode = ir::Mode::Sync, .trainers = 2, .servers = 1};
  passes::runPasses(module, passes::Pass{.name = "leaky-relu", .run = makeRelusLeaky});
  passes::compileForTraining(module);
  ir::writeBinary(module, arguments[2], IfExists::Refuse);
  return 0;
} catch (const Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return error.exitStatus();
}
