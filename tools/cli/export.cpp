#include "ir/export/onnx_export.h"
#include "ir/support/error.h"
#include "passes/pipeline.h"
#include "passes/prepare/bind_ids.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/driver/features.h"

#include <llvm/ADT/ScopeExit.h>
#include <unistd.h>

#include <filesystem>

namespace shardc::tools {

namespace fs = std::filesystem;

/// Larger weights stay in a file of their own, and so never pass through memory.
static constexpr size_t kMostBytesInModel = size_t{64} << 20;

static void exportOnnx(const runtime::Checkpoint &checkpoint, const std::string &path,
                       IfExists ifExists) {
  const std::string dataPath = path + ".data";
  const std::string featuresPath = fs::path(path).replace_extension(".features.json");
  ir::Module plan = checkpoint.plan();
  // A checkpoint of 0.1.0 has the model as it was imported.
  if (plan.job)
    passes::bindIds(plan);
  const ir::Program program = passes::predictionProgram(plan);
  OutputFile model(path, ifExists), features(featuresPath, ifExists);
  // Only a trial: the draft below is renamed to that path, if the weights need a file.
  const OutputFile trial(dataPath, ifExists);
  features.write(
      featuresJson(plan, program, checkpoint.statistics(), runtime::hasOldEncoding(checkpoint)));

  const std::string draft = fmt::format("{}.{}.partial", dataPath, ::getpid());
  const auto cleanUp = llvm::make_scope_exit([&] { ::unlink(draft.c_str()); });
  checkpoint.exportSafetensors(draft, IfExists::Replace);
  ir::ExportedWeights weights{.safetensors = readFile(draft)};
  if (weights.safetensors.size() > kMostBytesInModel)
    weights.location = fs::path(dataPath).filename();
  model.write(toOnnx(plan, program, weights));

  if (!weights.location.empty())
    fs::rename(draft, dataPath);
  features.commit();
  model.commit();
  printResult(fmt::format("{}: the model after step {}\n{}{}: how to make its inputs\n", path,
                          checkpoint.position().step,
                          weights.location.empty() ? "" : dataPath + ": its weights\n",
                          featuresPath));
}

void exportCommand(const std::string &dir, const OutputFlags &output) {
  const bool isOnnx = output.path.ends_with(".onnx");
  if (!isOnnx && !output.path.ends_with(".safetensors"))
    throw badInput(output.path, "the name's ending chooses the format, and this one is not known")
        .fix("end the name in .safetensors or .onnx");
  const IfExists ifExists = output.force ? IfExists::Replace : IfExists::Refuse;
  const auto checkpoint = runtime::Checkpoint::open(dir);
  if (isOnnx) {
    exportOnnx(checkpoint, output.path, ifExists);
    return;
  }
  checkpoint.exportSafetensors(output.path, ifExists);
  printResult(
      fmt::format("{}: the weights after step {}\n", output.path, checkpoint.position().step));
}

} // namespace shardc::tools
