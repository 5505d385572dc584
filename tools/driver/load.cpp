#include "tools/driver/load.h"

#include "ir/core/ragged.h"
#include "ir/forms/safetensors.h"
#include "ir/import/common/foreign_file.h"
#include "ir/import/model.h"
#include "ir/job/job_file.h"
#include "ir/support/files.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "passes/prepare/bind_ids.h"
#include "passes/prepare/bind_tables.h"
#include "tools/cli/cluster_flags.h"

#include <filesystem>

namespace shardc::tools {

using namespace ir;

/// The model that a plan was made from. Only the parameters' kinds tell that it was compiled.
static Module modelOf(Module module) {
  if (!module.isPlan())
    return module;
  std::erase_if(module.programs,
                [](const Program &program) { return program.role != Role::Model; });
  module.symbols.eraseIf([&](const Symbol &symbol) {
    return std::ranges::none_of(module.programs, [&](const Program &program) {
      return followsExamples(program, {1, symbol.name});
    });
  });
  for (Parameter &parameter : module.parameters)
    parameter.state = parameter.rowState = {};
  module.cluster = {};
  module.groups.clear();
  module.contexts.clear();
  return module;
}

/// Only a Paddle program can say what its saved variables are, so any other model takes the file
/// for safetensors, unless it is plainly Paddle's.
static bool namesSavedVariables(const ModelSpec &model, FileKind kind) {
  using namespace std::string_view_literals;
  if (model.weights.empty())
    return false;
  std::error_code ignored;
  if (std::filesystem::is_directory(model.weights, ignored))
    return true;
  const Bytes content = readFile(model.weights);
  if (kind != FileKind::Paddle && looksLikePickle(content.view()))
    throw badInput(model.weights, "these weights are pickled, and only Python reads that")
        .fix("load them in Python, and save them as safetensors");
  return content.view().starts_with("\0\0\0\0"sv) ||
         (kind == FileKind::Paddle && !looksLikeSafetensors(content.view()));
}

static ImportOptions importOptionsOf(const Job &job) {
  const ModelSpec &model = job.model;
  const FileKind kind = sniffFile(model.file);
  ImportOptions options{.startup = model.startup,
                        .savedVariables = namesSavedVariables(model, kind) ? model.weights : "",
                        .job = &job};
  for (const InputSpec &input : job.data.inputs)
    options.inputWidths[input.name] = std::ssize(input.columns) * input.maxLength.value_or(1);
  // A file of no known kind has an error of its own.
  if (kind == FileKind::Paddle || kind == FileKind::Other)
    return options;
  if (!options.startup.empty())
    throw badInput(model.place, "'startup' is for Paddle programs, and {} is not one", model.file)
        .fix("remove 'startup'");
  if (!options.savedVariables.empty())
    throw badInput(
        model.place,
        "'weights' names a folder or Paddle's saved variables, and {} is not a Paddle program",
        model.file)
        .fix("name a safetensors file");
  return options;
}

static Module loadModelOf(Job job, bool startsTraining) {
  if (job.model.file.empty())
    throw badInput(job.path, "the job names no model")
        .fix("add [model] with file = \"model.onnx\"");
  ImportOptions options = importOptionsOf(job);
  options.startsTraining = startsTraining;
  Module module = loadModel(job.model.file, options);
  passes::bindTables(module, job, /*hasWeights=*/!options.savedVariables.empty());
  module.job = std::move(job);
  if (!module.job->model.weights.empty() && options.savedVariables.empty())
    loadWeights(module, module.job->model.weights);
  return module;
}

static Module loadFile(const std::string &file, bool startsTraining) {
  const bool isJob =
      sniffFile(file) == FileKind::Other && !looksLikePaddleJson(readFile(file).view());
  return isJob ? loadModelOf(readJob(file), startsTraining) : loadModel(file);
}

Module loadAny(const std::string &file) { return loadFile(file, /*startsTraining=*/false); }

static Module loadWithJob(const std::string &file, bool startsTraining) {
  Module module = loadFile(file, startsTraining);
  if (!module.job)
    throw badInput(file, "this is only a model, where a job file or a plan is needed")
        .fix("write a job file that names it under [model], and give that");
  return module;
}

Module loadJob(const std::string &file) {
  Module module = modelOf(loadWithJob(file, /*startsTraining=*/false));
  module.cluster = {};
  return module;
}

Module loadPlan(const std::string &file, const ClusterFlags &flags, bool resumes) {
  Module module = loadWithJob(file, /*startsTraining=*/!resumes);
  applyCluster(module, flags);
  if (module.isPlan() && module.file == file) {
    passes::verifyCluster(module);
    // A plan of 0.1.0 may take a hash for a number, or round an id.
    Module model = modelOf(module);
    if (!passes::bindIds(model))
      return module;
    model.cluster = module.cluster;
    module = std::move(model);
  }
  passes::compileForTraining(module);
  return module;
}

} // namespace shardc::tools
