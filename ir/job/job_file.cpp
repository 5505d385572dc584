#include "ir/job/job_file.h"

#include "ir/core/cluster.h"
#include "ir/job/overrides.h"
#include "ir/job/sections.h"
#include "ir/job/text_limits.h"
#include "ir/support/files.h"

namespace shardc::ir {
namespace {

namespace fs = std::filesystem;
using job::TomlTable;
using job::TomlValue;

constexpr int64_t kMostRows = int64_t{1} << 24;
constexpr int64_t kMostEpochs = 1'000'000'000;
constexpr size_t kMostGapsShown = 10;

ModelSpec parseModel(const TomlValue &value, const fs::path &folder) {
  const TomlTable section = value.section({"file", "startup", "weights", "frozen", "fresh"});
  ModelSpec model{.place = section.place(),
                  .file = folder / section.require("file", "\"model.onnx\"").word()};
  if (const auto startup = section.find("startup"))
    model.startup = folder / startup->word();
  if (const auto weights = section.find("weights"))
    model.weights = folder / weights->word();
  section.read("frozen", model.frozen);
  section.read("fresh", model.fresh);
  return model;
}

LossSpec parseLoss(const TomlValue &value) {
  const TomlTable section =
      value.section({"kind", "output", "label", "reduction", "weight", "sample_weight"});
  LossSpec loss{.place = section.place(),
                .kind = section.require("kind", "\"bce_with_logits\"").choice<LossKind>()};
  section.read("output", loss.output);
  if (const auto label = section.find("label")) {
    loss.label = label->word();
    if (loss.kind == LossKind::Model)
      throw badInput(label->place(), "'label' does nothing with kind = \"model\"")
          .fix("remove it: a model that computes its loss takes the label as an input");
  }
  section.read("reduction", loss.reduction);
  section.read("weight", loss.weight, job::kNotNegative);
  section.read("sample_weight", loss.sampleWeight);
  return loss;
}

EarlyStop parseEarlyStop(const TomlValue &value) {
  const TomlTable section = value.section({"metric", "patience"});
  return {.place = section.place(),
          .metric = section.require("metric", "\"auc\"").word(),
          .patience = section.require("patience", "2").integer(1)};
}

TrainSpec parseTrain(const TomlValue &value) {
  const TomlTable section =
      value.section({"batch", "epochs", "seed", "shuffle", "shuffle_window", "shuffle_lanes",
                     "drop_last", "eval_every", "early_stop"});
  TrainSpec train;
  section.read("batch", train.batch, 1, kMostRows);
  section.read("epochs", train.epochs, 1, kMostEpochs);
  section.read("seed", train.seed, 0);
  section.read("shuffle", train.shuffle);
  section.read("shuffle_window", train.shuffleWindow, 1, kMostRows);
  section.read("shuffle_lanes", train.shuffleLanes, 1, kMaxProcessesPerRole);
  for (const char *key : {"shuffle_window", "shuffle_lanes"})
    if (const auto given = section.find(key); given && !train.shuffle)
      throw badInput(given->place(), "'{}' does nothing with shuffle = false", key)
          .fix("remove it, or set shuffle = true");
  section.read("drop_last", train.dropLast);
  section.read("eval_every", train.evalEvery, 1);
  if (const auto earlyStop = section.find("early_stop"))
    train.earlyStop = parseEarlyStop(*earlyStop);
  return train;
}

void checkHasValidFiles(const Job &job) {
  const auto refuseIf = [&](bool isSet, const char *what) {
    if (isSet && job.data.valid.empty())
      throw badInput(job.data.place, "{} needs validation data, and the job names none", what)
          .fix("set `valid` under [data]");
  };
  refuseIf(job.train.evalEvery.has_value(), "'eval_every'");
  refuseIf(job.train.earlyStop.has_value(), "'early_stop'");
  refuseIf(job.findSchedule(ScheduleKind::Plateau) != nullptr, "the plateau schedule");
}

toml::table parseToml(std::string_view text, const std::string &path) {
  if (text.find('\0') != std::string_view::npos)
    throw badInput(path, "this is no job file: it is binary, or UTF-16 text")
        .fix("name a TOML file saved as UTF-8");
  job::checkTextLimits(text, path);
  try {
    return toml::parse(text, std::string_view(path));
  } catch (const toml::parse_error &error) {
    throw badInput(fmt::format("{}:{}", path, error.source().begin.line),
                   "this is not valid TOML: {}", error.description())
        .fix("correct the line: text goes in quotes, lists in [ ], and each key appears once");
  }
}

/// `init` leaves a `todo` wherever it cannot tell what is right.
void findGaps(const toml::node &node, std::vector<Error::Note> &gaps) {
  if (const toml::array *items = node.as_array())
    for (const toml::node &item : *items)
      findGaps(item, gaps);
  if (const toml::table *table = node.as_table())
    for (const auto &[key, value] : *table) {
      if (key == "todo" && value.is_string())
        gaps.push_back(
            {.place = TomlValue(value, "todo").place(), .text = value.as_string()->get()});
      findGaps(value, gaps);
    }
}

void refuseGaps(const toml::table &document) {
  std::vector<Error::Note> gaps;
  findGaps(document, gaps);
  if (gaps.empty())
    return;
  Error error = badInput(gaps.front().place, "this job is not finished: {}", gaps.front().text);
  for (size_t index = 1; index < std::min(gaps.size(), kMostGapsShown); ++index)
    error = error.note(gaps[index].place, gaps[index].text);
  throw error.fix("settle what each `todo` says, and then remove that key");
}

} // namespace

Job parseJob(std::string_view text, std::string path, const Overrides &overrides) {
  toml::table document = parseToml(text, path);
  for (const std::string &assignment : overrides)
    job::applyOverride(document, assignment);
  refuseGaps(document);
  const TomlTable top = job::TomlValue(document, "")
                            .section({"model", "loss", "optimizer", "tables", "data", "train",
                                      "eval", "retrieval", "comm", "stage"});
  const fs::path folder = fs::path(path).parent_path();

  // A section that is absent is placed at the file, for the error that asks for it.
  Job job{.path = std::move(path)};
  job.model.place = job.data.place = job.eval.place = job.comm.place = job.path;
  if (const auto model = top.find("model"))
    job.model = parseModel(*model, folder);
  if (const auto loss = top.find("loss"))
    for (const job::TomlValue &item : loss->items())
      job.losses.push_back(parseLoss(item));
  if (const auto optimizer = top.find("optimizer"))
    job.optimizer = job::parseOptimizer(*optimizer);
  if (const auto tables = top.find("tables"))
    job.tables = job::parseTables(*tables);
  if (const auto data = top.find("data"))
    job.data = job::parseData(*data, folder);
  if (const auto train = top.find("train"))
    job.train = parseTrain(*train);
  if (const auto eval = top.find("eval")) {
    job.eval.place = eval->place();
    eval->section({"group_by"}).read("group_by", job.eval.groupBy);
  }
  if (const auto retrieval = top.find("retrieval"))
    job.retrieval = job::parseRetrieval(*retrieval, folder);
  if (const auto comm = top.find("comm"))
    job.comm = job::parseComm(*comm, folder);
  if (const auto stages = top.find("stage"))
    job.stages = job::parseStages(*stages);
  job::completeSampledEntries(job);
  checkHasValidFiles(job);
  return job;
}

std::string patternIn(const std::string &folder, const std::string &pattern) {
  std::string escaped;
  for (const char c : folder) {
    if (std::string_view("\\*?[").find(c) != std::string_view::npos)
      escaped += '\\';
    escaped += c;
  }
  return fs::path(escaped) / pattern;
}

Job readJob(const std::string &path, const Overrides &overrides) {
  const Bytes text = readFile(path);
  // Only the folder is resolved: a job that is a link reads the files beside the link.
  const fs::path absolute = fs::absolute(path);
  return parseJob(text.view(), fs::weakly_canonical(absolute.parent_path()) / absolute.filename(),
                  overrides);
}

} // namespace shardc::ir
