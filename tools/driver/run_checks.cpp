#include "tools/driver/run_checks.h"

#include "ir/support/text.h"
#include "runtime/roles/leads.h"
#include "runtime/roles/resumed_data.h"
#include "runtime/roles/sampler.h"
#include "tools/driver/encodings.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <filesystem>

namespace shardc::tools {

using namespace runtime;

void checkFolderOptions(const TrainOptions &options) {
  const CheckpointOptions &checkpoints = options.checkpoints;
  for (const auto &[flag, isGiven] :
       {std::pair("--checkpoint-every", checkpoints.everySteps || checkpoints.everyPeriod),
        std::pair("--keep-checkpoints", checkpoints.keep.has_value()),
        std::pair("--resume", checkpoints.resume)})
    if (isGiven && checkpoints.out.empty())
      throw badInput(flag, "this needs the folder that holds the checkpoints").fix("add --out DIR");
  if (checkpoints.takesNewFeatures && !checkpoints.resume && checkpoints.initFrom.empty())
    throw badInput("--new-features", "there is no checkpoint whose features could differ")
        .fix("add --resume or --init-from DIR, or leave this out");
  // A launcher that starts a lost process again gives it the same flags as at first.
  const bool mayBeFirstStart = options.maxRestarts > 0 || !checkpoints.initFrom.empty();
  if (checkpoints.resume && !mayBeFirstStart && !hasCheckpoint(checkpoints.out))
    throw badInput(checkpoints.out, "there is no checkpoint here to resume from")
        .fix("check --out, or leave out --resume to start from the beginning");
  if (checkpoints.resume && hasCheckpoint(checkpoints.out) &&
      checkpointSteps(checkpoints.out).empty())
    throw badInput(checkpoints.out, "this is one checkpoint, and not the folder of a run")
        .fix("give --out the folder that holds it");
}

/// The keys of [train] that decide which rows a batch holds.
static std::map<std::string, std::string> batchingOf(const ir::TrainSpec &train) {
  std::map<std::string, std::string> keys{{"batch", fmt::to_string(train.batch)},
                                          {"shuffle", fmt::to_string(train.shuffle)}};
  if (train.shuffle)
    keys.insert({{"seed", fmt::to_string(train.seed)},
                 {"shuffle_window", fmt::to_string(train.shuffleWindow)},
                 {"shuffle_lanes", fmt::to_string(train.shuffleLanes)}});
  return keys;
}

static void checkSameBatches(const Checkpoint &source, const ir::Module &plan) {
  const int64_t batchesDone = source.position().batchInEpoch;
  if (batchesDone == 0 || !source.plan().job)
    return;
  const auto before = batchingOf(source.plan().job->train);
  for (const auto &[key, value] : batchingOf(plan.job->train))
    if (before.contains(key) && before.at(key) != value)
      throw badInput(
          source.folder(),
          "this run stopped in mid-epoch with {0} = {1}; with {0} = {2}, the rest of the "
          "epoch would repeat some rows and miss others",
          key, before.at(key), value)
          .fix(fmt::format("set {} = {} under [train], or start the data again with --init-from",
                           key, before.at(key)));
  checkSamePartitioning(source.plan(), plan, batchesDone, source.folder());
}

/// A resumed run's checkpoints replace the earlier ones, so what it drops would be gone for good.
static void checkLosesNothing(const Checkpoint &source, const ir::Module &plan) {
  const char *otherWay = "or start another run from this one with --init-from";
  for (const ir::Parameter &saved : source.plan().parameters) {
    const ir::Parameter *wanted = plan.findParameter(saved.name);
    if (wanted == nullptr)
      throw badInput(source.folder(), "this run has trained '{}', which the model no longer has",
                     saved.name)
          .fix(fmt::format("resume with the run's own model, {}", otherWay));
    if (saved.isHashed && wanted->maxRows > 0 &&
        (saved.maxRows == 0 || wanted->maxRows < saved.maxRows))
      throw badInput(source.folder(),
                     "'{}' was trained with {}, and max_rows = {} would evict its rows", saved.name,
                     saved.maxRows == 0 ? "no max_rows"
                                        : fmt::format("max_rows = {}", saved.maxRows),
                     wanted->maxRows)
          .fix(fmt::format("resume with the limit as it was, {}", otherWay));
    if (saved.isHashed && wanted->expireAfter > 0 &&
        (saved.expireAfter == 0 || wanted->expireAfter < saved.expireAfter))
      throw badInput(source.folder(),
                     "'{}' was trained with {}, and expire_after = {} would drop its rows",
                     saved.name,
                     saved.expireAfter == 0 ? "no expire_after"
                                            : fmt::format("expire_after = {}", saved.expireAfter),
                     wanted->expireAfter)
          .fix(fmt::format("resume with `expire_after` as it was, {}", otherWay));
  }
  Leads::checkResumable(source, plan);
}

static void checkFreshNames(const ir::Module &plan) {
  const ir::ModelSpec &model = plan.job->model;
  ir::Strings known;
  for (const ir::Parameter &parameter : plan.parameters)
    known.push_back(parameter.name);
  for (const std::string &name : model.fresh)
    if (plan.findParameter(name) == nullptr)
      throw badInput(model.place, "`fresh` names '{}', which is no parameter of {}", name,
                     plan.file)
          .fix(suggest(name, known));
}

std::optional<Checkpoint> checkStartingPoint(TrainingSetup &setup) {
  checkFreshNames(setup.plan);
  if (std::error_code ignored; std::filesystem::exists(setup.traceFile, ignored))
    throw badInput(setup.traceFile, "this file already exists").fix("give --trace another name");
  // Found out now, and not when the run is over.
  if (!setup.traceFile.empty())
    const OutputFile trial(setup.traceFile, IfExists::Refuse);

  const bool resumes = !setup.outDir.empty() && hasCheckpoint(setup.outDir);
  if (!resumes && setup.initFrom.empty()) {
    if (const ir::ModelSpec &model = setup.plan.job->model; !model.fresh.empty())
      remark(model.place,
             "without --init-from every parameter starts afresh, and not only those in `fresh`");
    return std::nullopt;
  }
  if (!resumes) {
    Checkpoint source = Checkpoint::open(setup.initFrom);
    source.checkWarmStart(setup.plan);
    if (!setup.takesNewFeatures)
      checkEncodingForWarmStart(setup.plan, setup.train, source);
    return source;
  }

  Checkpoint source = Checkpoint::openNewest(setup.outDir);
  checkLosesNothing(source, setup.plan);
  source.checkFits(setup.plan);
  if (!setup.takesNewFeatures)
    checkSameEncoding(setup.plan, setup.train, source);
  const TrainingPosition position = source.position();
  if (setup.stepLimit && *setup.stepLimit < position.step)
    throw badInput("--steps", "the run is at step {} already, which is past {}", position.step,
                   *setup.stepLimit)
        .fix("--steps counts from the start of the first run, so give a larger number");
  checkSameBatches(source, setup.plan);
  resumeData(setup, source);
  remark(source.folder(), fmt::format("resuming after step {}", position.step));
  return source;
}

} // namespace shardc::tools
