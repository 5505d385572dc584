#include "ir/core/feeds.h"
#include "ir/export/onnx_export.h"
#include "ir/support/error.h"
#include "passes/analysis/embedding_tables.h"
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
#include <set>

namespace shardc::tools {

namespace fs = std::filesystem;

/// Larger weights stay in a file of their own, and so never pass through memory.
static constexpr size_t kMostBytesInModel = size_t{64} << 20;

/// The parameters that these outputs need. Empty, which stands for all, if there are no outputs.
static ir::Strings parametersFor(const ir::Module &plan, const ir::Strings &outputs) {
  if (outputs.empty())
    return {};
  const ir::Strings read = passes::parametersRead(passes::predictionProgram(plan, outputs));
  std::set<std::string> names(read.begin(), read.end());
  names.erase("");
  return {names.begin(), names.end()};
}

static ExportResult exportOnnx(const runtime::Checkpoint &checkpoint,
                               const ExportOptions &options) {
  const std::string &path = options.path;
  const IfExists ifExists = options.ifExists;
  const std::string dataPath = path + ".data";
  const std::string featuresPath = fs::path(path).replace_extension(".features.json");
  ir::Module plan = checkpoint.plan();
  // A checkpoint of 0.1.0 has the model as it was imported.
  if (plan.job)
    passes::repairStoredIds(plan);
  const ir::Program program = passes::predictionProgram(plan, options.outputs);
  if (const auto input = plan.job ? ir::findSampledInput(program, *plan.job) : std::nullopt)
    throw badInput(checkpoint.folder(), "an output needs '{}', which only training samples", *input)
        .fix("choose the outputs to serve with --outputs, such as one tower's vector");
  OutputFile model(path, ifExists), features(featuresPath, ifExists);
  // Only a trial: the draft below is renamed to that path, if the weights need a file.
  const OutputFile trial(dataPath, ifExists);
  features.write(
      featuresJson(plan, program, checkpoint.statistics(), runtime::hasOldEncoding(checkpoint)));

  const std::string draft = fmt::format("{}.{}.partial", dataPath, ::gettid());
  const auto cleanUp = llvm::make_scope_exit([&] { ::unlink(draft.c_str()); });
  checkpoint.exportSafetensors(draft, IfExists::Replace, parametersFor(plan, options.outputs));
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

static void checkExportOptions(const ExportOptions &options) {
  if (options.ids && options.parameters.size() != 1)
    throw badInput("--ids", "ids are for one table").fix("name it with one --parameter");
  if (options.format == ExportFormat::Onnx && !options.parameters.empty())
    throw badInput("--parameter", "a model needs all its parameters")
        .fix("export to a .safetensors file");
  if (!options.outputs.empty() && !options.parameters.empty())
    throw badInput("--outputs", "this chooses the parameters, and so does --parameter")
        .fix("give one of them");
  if (!options.since.empty() && options.format == ExportFormat::Onnx)
    throw badInput("--since", "a delta holds weights, and is no model")
        .fix("export to a .safetensors file, or leave out --since");
  if (!options.since.empty() && options.ids)
    throw badInput("--since", "a delta holds the rows that changed, so --ids cannot choose them")
        .fix("leave out one of the two");
  if (options.format == ExportFormat::Pdparams && (options.ids || !options.since.empty()))
    throw badInput(options.ids ? "--ids" : "--since",
                   "a .pdparams file holds only whole parameters")
        .fix("export to a .safetensors file");
}

ExportResult exportModel(const std::string &run, const ExportOptions &options,
                         const runtime::EventListener &listener) {
  return libraryCall(listener, [&](const runtime::EventListener &) {
    checkExportOptions(options);
    const auto checkpoint = runtime::Checkpoint::open(run);
    if (options.format == ExportFormat::Onnx)
      return exportOnnx(checkpoint, options);
    const ir::Strings parameters = options.outputs.empty()
                                       ? options.parameters
                                       : parametersFor(checkpoint.plan(), options.outputs);
    if (options.format == ExportFormat::Pdparams)
      checkpoint.exportPdparams(options.path, options.ifExists, parameters);
    else if (options.ids)
      checkpoint.exportRows(options.path, options.ifExists, options.parameters.front(),
                            *options.ids);
    else if (!options.since.empty())
      checkpoint.exportDelta(options.path, options.ifExists,
                             runtime::Checkpoint::open(options.since), parameters);
    else
      checkpoint.exportSafetensors(options.path, options.ifExists, parameters);
    return ExportResult{.step = checkpoint.position().step};
  });
}

} // namespace shardc::tools
