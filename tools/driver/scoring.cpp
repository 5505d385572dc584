#include "passes/pipeline.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/fitting.h"
#include "runtime/data/row_checks.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/topology.h"
#include "tools/driver/devices.h"
#include "tools/driver/driver.h"
#include "tools/driver/encodings.h"
#include "tools/driver/library_call.h"
#include "tools/driver/load.h"
#include "tools/driver/option_checks.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::tools {

using namespace runtime;

/// The `stored` statistics, and for any other column those that training would fit.
static Statistics statisticsFor(const ir::Module &plan, const Dataset &dataset,
                                const Statistics &stored) {
  if (coversFeeds(stored, dataset))
    return fitStatistics(dataset, stored);
  if (dataset.spec.train.empty())
    throw badInput(jobOf(plan).path, "`standardize` needs statistics, and there is no training "
                                     "data to fit them on")
        .fix("pass --from DIR with a trained run");
  std::vector<Feed> inputs = dataset.feeds;
  std::erase_if(inputs, std::mem_fn(&Feed::isSide));
  return fitStatistics(openDataset(dataset.spec, dataset.spec.train, std::move(inputs)), stored);
}

/// Values that are drawn, or a hashed table that was given no rows, would answer nothing learnt.
static void checkHasWeights(const ir::Module &plan) {
  const bool hasFile = !jobOf(plan).model.weights.empty();
  const bool hasAny = llvm::any_of(
      plan.parameters, [](const ir::Parameter &parameter) { return !parameter.initial.empty(); });
  ir::Strings lacking;
  for (const ir::Parameter &parameter : plan.parameters) {
    const bool needsNone =
        parameter.isHashed ? hasFile : hasAny && parameter.initializer.kind == "constant";
    if (parameter.initial.empty() && !needsNone)
      lacking.push_back(parameter.name);
  }
  if (!lacking.empty())
    throw badInput(plan.file,
                   "there are no weights for {}, and untrained ones would answer at random",
                   quotedList(lacking))
        .fix("pass --from DIR with a trained run, or name `weights` under [model]");
}

/// The job may list other files on purpose, such as those of all days, so it has the last word.
static void warnOfOtherTrainingFiles(const ir::Module &plan, const Checkpoint &checkpoint) {
  const ir::Job &job = jobOf(plan);
  const std::optional<ir::Job> &trained = checkpoint.plan().job;
  const bool excludes = plan.findProgram(ir::Role::Trainer, ir::phase::kQueries) != nullptr &&
                        job.retrieval->excludeSeen;
  const auto isStillThere = [](const std::string &file) { return std::filesystem::exists(file); };
  if (excludes && trained && trained->data.train != job.data.train &&
      llvm::any_of(trained->data.train, isStillThere))
    warn(job.retrieval->place,
         fmt::format("`exclude_seen` leaves out the items of {}, but the run trained on {}; --set "
                     "data.train=[...] chooses the files",
                     quotedList(job.data.train), quotedList(trained->data.train)));
}

/// Runs `use` in one process that has the weights of `from`, or else the model's own.
template <typename Use>
static auto withModel(const ir::Module &plan, const ScoringOptions &options, Dataset dataset,
                      const Use &use) {
  checkRanges(options.device);
  if (options.device.numbers.size() > 1)
    throw badInput("--devices", "this command runs in one process, on one GPU")
        .fix("give one number");
  const Threads threads = threadsFor(ir::Role::Trainer, options.device, plan);
  const std::unique_ptr<Device> device =
      openDevice(options.device, ir::Role::Trainer, 0, threads.computing);
  const std::unique_ptr<Channel> channel = InProcessNetwork().join({.self = kChief});
  const ir::Module lowered = passes::lowerForDevice(plan, device->kind());
  RoleState state{.plan = plan, .self = kChief, .channel = *channel, .lowered = lowered};
  Statistics statistics;
  std::optional<Dataset> candidates = openCandidates(plan);
  if (options.from.empty()) {
    if (options.takesNewFeatures)
      throw badInput("--new-features", "there is no checkpoint whose features could differ")
          .fix("add --from DIR, or leave this out");
    checkHasWeights(plan);
    statistics = statisticsFor(plan, dataset, {});
  } else {
    const Checkpoint checkpoint = Checkpoint::open(options.from);
    warnOfOtherTrainingFiles(plan, checkpoint);
    if (!options.takesNewFeatures)
      checkSameEncoding(plan, dataset, checkpoint);
    if (!options.takesNewFeatures && hasOldEncoding(checkpoint)) {
      keepOldEncoding(dataset);
      if (candidates)
        keepOldEncoding(*candidates);
    }
    statistics = statisticsFor(plan, dataset, checkpoint.statistics());
    state.restore = [checkpoint](Shard &shard) { checkpoint.load(shard); };
  }
  checkScoredRows(dataset);
  std::optional<Catalog> catalog;
  if (candidates)
    catalog.emplace(plan, std::move(*candidates), std::nullopt, statistics).check(&dataset);
  RoleProcess process(std::move(state), *device, {.workers = threads.inputWorkers});
  if (catalog)
    process.useCatalog(std::move(*catalog));
  return use(process, dataset, statistics);
}

TestResult evaluate(Source source, const ScoringOptions &options, const EventListener &listener) {
  return libraryCall(listener, [&](const EventListener &) {
    if (!options.outputs.empty() || !options.keep.empty())
      throw badInput("eval", "`outputs` and `keep` are for predictions").fix("leave them empty");
    const std::string place = pathOf(source);
    ir::Module plan = loadJob(std::move(source));
    overrideFiles(plan.job->data.test, options.inputs);
    passes::compileForEvaluation(plan);
    const std::vector<std::string> &files = plan.job->data.test;
    if (files.empty())
      throw badInput(place, "the job names no test files")
          .fix("set `test` under [data], or pass --test");
    return withModel(plan, options, openDatasetFor(plan, ir::phase::kEval, files),
                     [](RoleProcess &process, const Dataset &rows, const Statistics &statistics) {
                       return runtime::evaluate(process, rows, statistics).value_or(TestResult());
                     });
  });
}

/// Without repetitions.
static ir::Strings keptColumns(const ir::Module &plan, const ir::Strings &keep) {
  ir::Strings columns;
  for (const std::string &column : keep) {
    if (programOf(plan, ir::Role::Trainer, ir::phase::kPredict).findOutput(column) != nullptr)
      throw badInput("--keep", "an output is also named '{}'", column)
          .fix("rename that column, or choose other outputs with --outputs");
    if (!llvm::is_contained(columns, column))
      columns.push_back(column);
  }
  return columns;
}

int64_t predict(Source source, const ScoringOptions &options,
                llvm::function_ref<void(const Predictions &)> take, const EventListener &listener) {
  return libraryCall(listener, [&](const EventListener &) {
    ir::Module plan = loadJob(std::move(source));
    passes::compileForPrediction(plan, options.outputs);
    return withModel(
        plan, options,
        openDatasetFor(plan, ir::phase::kPredict, options.inputs, keptColumns(plan, options.keep)),
        [&](RoleProcess &process, const Dataset &rows, const Statistics &statistics) {
          return runtime::predict(process, rows, statistics, take);
        });
  });
}

} // namespace shardc::tools
