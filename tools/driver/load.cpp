#include "tools/driver/load.h"

#include "ir/core/ragged.h"
#include "ir/core/verifier.h"
#include "ir/forms/safetensors.h"
#include "ir/import/common/foreign_file.h"
#include "ir/import/model.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/saved_variables.h"
#include "ir/job/job_file.h"
#include "ir/support/files.h"
#include "passes/passes.h"
#include "tools/driver/cluster.h"
#include "tools/driver/driver.h"
#include "tools/driver/library_call.h"

#include <filesystem>

namespace shardc::tools {

using namespace ir;

/// The model that a plan was compiled from: its job, its parameters, its imported programs and the
/// sizes that those use. Whatever else the passes add to a module is left behind.
static Module modelOf(const Module &plan) {
  Module model{.file = plan.file, .job = plan.job};
  for (const Program &program : plan.programs)
    if (program.role == Role::Model)
      model.programs.push_back(program);
  for (const Symbol &symbol : plan.symbols)
    if (std::ranges::any_of(model.programs, [&](const Program &program) {
          return followsExamples(program, {1, symbol.name});
        }))
      model.symbols.push_back(symbol);
  for (Parameter parameter : plan.parameters) {
    parameter.state = parameter.rowState = {};
    model.parameters.push_back(std::move(parameter));
  }
  return model;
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

static Strings unreadParametersIn(const std::string &model) {
  if (sniffFile(model) != FileKind::Paddle)
    return {};
  return paddle::unreadParameters(paddle::readProgram(readFile(model).view(), model));
}

static Module loadModelOf(Job job, bool startsTraining) {
  if (job.model.file.empty())
    throw badInput(job.path, "the job names no model")
        .fix("add [model] with file = \"model.onnx\"");
  ImportOptions options = importOptionsOf(job);
  options.startsTraining = startsTraining;
  Module module = loadModel(job.model.file, options);
  module.job = std::move(job);
  const std::string &weights = module.job->model.weights;
  if (weights.empty())
    return module;
  passes::prepareForWeights(module, /*hasWeights=*/!options.savedVariables.empty());
  if (options.savedVariables.empty())
    loadWeights(module, weights, unreadParametersIn(module.job->model.file));
  return module;
}

static bool isJobFile(const std::string &file) {
  return sniffFile(file) == FileKind::Other && !looksLikeJson(readFile(file).view());
}

/// Gives the job in a job file, or the module in any other file.
static Source readSource(const std::string &file) {
  if (isJobFile(file))
    return readJob(file);
  return loadModel(file);
}

static Module moduleOf(Source source, bool startsTraining) {
  if (Job *job = std::get_if<Job>(&source))
    return loadModelOf(std::move(*job), startsTraining);
  return std::get<Module>(std::move(source));
}

Module loadAny(Source source) {
  if (const std::string *file = std::get_if<std::string>(&source))
    source = readSource(std::string(*file));
  return moduleOf(std::move(source), /*startsTraining=*/false);
}

/// All other keys have gone into the plan's programs.
static Job withFilesOf(Job job, const Job &other) {
  job.data.train = other.data.train;
  job.data.valid = other.data.valid;
  job.data.test = other.data.test;
  if (job.retrieval && other.retrieval)
    job.retrieval->items = other.retrieval->items;
  return job;
}

Source withOverrides(const std::string &file, const std::vector<std::string> &overrides) {
  if (overrides.empty())
    return file;
  if (isJobFile(file))
    return readJob(file, overrides);
  Module module = loadModel(file);
  if (!module.job)
    throw badInput("--set", "{} is only a model, and has no keys", file).fix("give a job file");
  const Job changed = parseStoredJob(printStoredJob(*module.job), module.job->path, overrides);
  module.job = withFilesOf(std::move(*module.job), changed);
  if (printJob(*module.job) != printJob(changed))
    throw badInput("--set", "{} is compiled already, so only its data files can change", file)
        .fix("give the job file, or give --set to `shardc transpile`");
  return module;
}

/// Gives a job, or a module that has one. A value from code gets the checks that its file would.
static Source checkedSource(Source source) {
  const std::string path = pathOf(source);
  if (const Job *job = std::get_if<Job>(&source))
    return checkedJob(*job);
  if (Module *given = std::get_if<Module>(&source)) {
    verify(*given);
    if (given->job)
      given->job = checkedJob(*given->job);
  } else {
    source = readSource(path);
  }
  if (const Module *module = std::get_if<Module>(&source); module != nullptr && !module->job)
    throw badInput(path, "this is only a model, where a job file or a plan is needed")
        .fix("write a job file that names it under [model], and give that");
  return source;
}

Module loadJob(Source source) {
  Module module = moduleOf(checkedSource(std::move(source)), /*startsTraining=*/false);
  if (module.isPlan())
    return modelOf(module);
  module.cluster = {};
  return module;
}

Planned loadPlanned(Source source, const ClusterOptions &cluster, const PlanningOptions &planning,
                    bool resumes) {
  source = checkedSource(std::move(source));
  const bool isJob = std::holds_alternative<Job>(source);
  Module module = moduleOf(std::move(source), /*startsTraining=*/!resumes);
  applyCluster(module, cluster);
  if (!isJob && module.isPlan()) {
    passes::verifyCluster(module);
    // A plan of 0.1.0 may take a hash for a number, or round an id. Such a plan is compiled again.
    Module model = modelOf(module);
    if (!passes::repairStoredIds(model))
      return acceptPlan(std::move(module), cluster);
    model.cluster = module.cluster;
    module = std::move(model);
  }
  return planTraining(std::move(module), cluster, planning);
}

Module loadPlan(Source source, const ClusterOptions &cluster) {
  return loadPlanned(std::move(source), cluster, {}).plan;
}

Module compile(Source source, const ClusterOptions &cluster,
               const runtime::EventListener &listener) {
  return libraryCall(listener, [&](const runtime::EventListener &) {
    return loadPlan(std::move(source), cluster);
  });
}

std::string pathOf(const Source &source) {
  if (const Job *job = std::get_if<Job>(&source))
    return job->path;
  const Module *module = std::get_if<Module>(&source);
  return module != nullptr ? module->file : std::get<std::string>(source);
}

bool isUncompiled(const Source &source) {
  if (const std::string *file = std::get_if<std::string>(&source))
    return sniffFile(*file) == FileKind::Other;
  const Module *module = std::get_if<Module>(&source);
  return module == nullptr || !module->isPlan();
}

void overrideFiles(std::vector<std::string> &patterns, const std::vector<std::string> &given) {
  if (given.empty())
    return;
  patterns = given;
  // A job's relative paths start at its own folder.
  for (std::string &pattern : patterns)
    if (!pattern.empty() && !pattern.starts_with('/'))
      pattern = patternIn(std::filesystem::current_path(), pattern);
}

} // namespace shardc::tools
