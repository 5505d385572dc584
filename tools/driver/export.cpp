#include "ir/export/onnx_export.h"
#include "ir/support/error.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/role_process.h"
#include "tools/driver/driver.h"
#include "tools/driver/features.h"
#include "tools/driver/library_call.h"

#include <llvm/ADT/ScopeExit.h>
#include <unistd.h>

#include <filesystem>

namespace shardc::tools {

namespace fs = std::filesystem;

/// Larger weights stay in a file of their own, and so never pass through memory.
static constexpr size_t kMostBytesInModel = size_t{64} << 20;

static ExportResult exportOnnx(const runtime::Checkpoint &checkpoint, const std::string &path,
                               IfExists ifExists) {
  const std::string dataPath = path + ".data";
  const std::string featuresPath = fs::path(path).replace_extension(".features.json");
  ir::Module plan = checkpoint.plan();
  // A checkpoint of 0.1.0 has the model as it was imported.
  if (plan.job)
    passes::repairStoredIds(plan);
  const ir::Program program = passes::predictionProgram(plan);
  OutputFile model(path, ifExists), features(featuresPath, ifExists);
  // Only a trial: the draft below is renamed to that path, if the weights need a file.
  const OutputFile trial(dataPath, ifExists);
  features.write(
      featuresJson(plan, program, checkpoint.statistics(), runtime::hasOldEncoding(checkpoint)));

  const std::string draft = fmt::format("{}.{}.partial", dataPath, ::gettid());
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
  return {.step = checkpoint.position().step,
          .weightsFile = weights.location.empty() ? std::nullopt : std::optional(dataPath),
          .featuresFile = featuresPath};
}

ExportResult exportModel(const std::string &run, const ExportOptions &options,
                         const runtime::EventListener &listener) {
  return libraryCall(listener, [&](const runtime::EventListener &) {
    if (options.ids && options.parameters.size() != 1)
      throw badInput("--ids", "ids are for one table").fix("name it with one --parameter");
    if (options.format == ExportFormat::Onnx && !options.parameters.empty())
      throw badInput("--parameter", "a model needs all its parameters")
          .fix("export to a .safetensors file");
    if (!options.since.empty() && options.format == ExportFormat::Onnx)
      throw badInput("--since", "a delta holds weights, and is no model")
          .fix("export to a .safetensors file, or leave out --since");
    if (!options.since.empty() && options.ids)
      throw badInput("--since", "a delta holds the rows that changed, so --ids cannot choose them")
          .fix("leave out one of the two");
    const auto checkpoint = runtime::Checkpoint::open(run);
    if (options.format == ExportFormat::Onnx)
      return exportOnnx(checkpoint, options.path, options.ifExists);
    if (options.ids)
      checkpoint.exportRows(options.path, options.ifExists, options.parameters.front(),
                            *options.ids);
    else if (!options.since.empty())
      checkpoint.exportDelta(options.path, options.ifExists,
                             runtime::Checkpoint::open(options.since), options.parameters);
    else
      checkpoint.exportSafetensors(options.path, options.ifExists, options.parameters);
    return ExportResult{.step = checkpoint.position().step};
  });
}

} // namespace shardc::tools
