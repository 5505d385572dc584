// A field is written whenever it differs from its default, even where it can have no effect, so
// that the parser refuses a job from code just as it would refuse the file.
#include "ir/core/data_formats.h"
#include "ir/job/job_file.h"
#include "ir/job/sections.h"
#include "ir/job/toml_writer.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <filesystem>

namespace shardc::ir {
namespace {

using job::tomlKey;

/// TOML holds only UTF-8, and a file's name may be any bytes. A wildcard still matches such a byte.
std::string withWildcardsForRawBytes(std::string pattern) {
  const auto *begin = reinterpret_cast<const llvm::UTF8 *>(pattern.data());
  for (const llvm::UTF8 *at = begin; llvm::isLegalUTF8String(&at, begin + pattern.size()) == 0;)
    pattern[at - begin] = '?';
  return pattern;
}

/// Undoes the parser's `folder / name`.
std::string withoutFolder(const std::string &path, const std::string &folderPrefix) {
  llvm::StringRef name = path;
  return name.consume_front(folderPrefix) && !name.empty() && !name.starts_with("/") ? name.str()
                                                                                     : path;
}

class JobPrinter {
public:
  JobPrinter(const Job &job, bool marksLines)
      : job_(job), folder_(std::filesystem::path(job.path).parent_path()),
        out_(job.path, marksLines) {}

  std::string print() {
    out_.optionalSection("[model]", job_.model.place, [&] { write(job_.model); });
    for (const LossSpec &loss : job_.losses)
      out_.section(job_.losses.size() == 1 ? "[loss]" : "[[loss]]", loss.place,
                   [&] { write(loss); });
    if (job_.optimizer)
      out_.section("[optimizer]", job_.optimizer->dense.place, [&] { write(*job_.optimizer); });
    for (const TableSpec &table : job_.tables)
      out_.section(fmt::format("[tables.{}]", tomlKey(table.name)), table.place,
                   [&] { write(table); });
    out_.optionalSection("[data]", job_.data.place, [&] { write(job_.data); });
    out_.optionalSection("[train]", "", [&] { write(job_.train); });
    out_.optionalSection("[eval]", job_.eval.place,
                         [&] { out_.keyUnless("group_by", job_.eval.groupBy); });
    if (job_.retrieval)
      out_.section("[retrieval]", job_.retrieval->place, [&] { write(*job_.retrieval); });
    out_.optionalSection("[comm]", job_.comm.place, [&] { write(job_.comm); });
    for (const StageSpec &stage : job_.stages)
      out_.section("[[stage]]", stage.place, [&] { write(stage); });
    return out_.text();
  }

private:
  void writePath(std::string_view key, const std::string &path) {
    out_.keyUnless(key, withoutFolder(path, folder_ / ""));
  }

  void writePatterns(std::string_view key, std::vector<std::string> patterns) {
    for (std::string &pattern : patterns)
      pattern = withWildcardsForRawBytes(withoutFolder(pattern, patternIn(folder_, "")));
    out_.keyUnless(key, patterns);
  }

  void write(const ModelSpec &model) {
    writePath("file", model.file);
    writePath("startup", model.startup);
    writePath("weights", model.weights);
    out_.keyUnless("frozen", model.frozen);
    out_.keyUnless("fresh", model.fresh);
  }

  void write(const LossSpec &loss) {
    const LossSpec usual;
    out_.key("kind", loss.kind);
    out_.keyUnless("output", loss.output);
    out_.keyUnless("label", loss.label, usual.label);
    out_.keyUnless("reduction", loss.reduction, usual.reduction);
    out_.keyUnless("weight", loss.weight, usual.weight);
    out_.keyUnless("sample_weight", loss.sampleWeight);
  }

  void write(const RuleSpec &rule) {
    out_.keyUnless("rule", rule.rule);
    std::map<std::string, JobValues> known = job::optimizerSettings();
    for (const auto &[key, value] : rule.settings)
      if (known[key] == JobValues::Flag)
        out_.key(key, value != 0);
      else
        out_.key(tomlKey(key), value);
  }

  void write(const OptimizerSpec &optimizer) {
    write(optimizer.dense);
    out_.key("clip_global_norm", optimizer.clipGlobalNorm);
    if (const std::optional<Schedule> &schedule = optimizer.schedule)
      out_.section("[optimizer.schedule]", schedule->place, [&] { write(*schedule); });
    if (const std::optional<RuleSpec> &tables = optimizer.tables)
      out_.section("[optimizer.tables]", tables->place, [&] { write(*tables); });
    for (const GroupSpec &group : optimizer.groups)
      out_.section("[[optimizer.group]]", group.rule.place, [&] {
        out_.key("match", group.match);
        write(group.rule);
      });
  }

  void write(const Schedule &schedule) {
    const Schedule usual;
    const auto writeKey = [&](std::string_view key, bool isOfKind, auto Schedule::*field) {
      if (isOfKind || schedule.*field != usual.*field)
        out_.key(key, schedule.*field);
    };
    const ScheduleKind kind = schedule.kind;
    out_.key("kind", kind);
    writeKey("every", kind == ScheduleKind::Step, &Schedule::every);
    writeKey("factor", kind != ScheduleKind::WarmupCosine, &Schedule::factor);
    writeKey("total_steps", kind == ScheduleKind::WarmupCosine, &Schedule::totalSteps);
    writeKey("patience", kind == ScheduleKind::Plateau, &Schedule::patience);
    out_.keyUnless("warmup_steps", schedule.warmupSteps);
    out_.keyUnless("min_factor", schedule.minFactor);
    out_.keyUnless("metric", schedule.metric);
  }

  void write(const TableSpec &table) {
    if (table.isHashed)
      out_.key("kind", *table.isHashed ? "hashed" : "fixed");
    out_.key("rows", table.rows);
    out_.key("max_rows", table.maxRows);
    out_.key("admit_after", table.admitAfter);
    out_.key("expire_after", table.expireAfter);
    out_.key("padding_id", table.paddingId);
    out_.key("placement", table.placement);
    if (table.initKind == "constant" &&
        table.initSettings == decltype(table.initSettings){{"value", 0}}) {
      out_.key("init.kind", "zeros");
      return;
    }
    out_.keyUnless("init.kind", table.initKind);
    for (const auto &[key, value] : table.initSettings)
      out_.key(fmt::format("init.{}", tomlKey(key)), value);
  }

  void write(const DataSpec &data) {
    const DataSpec usual;
    out_.keyUnless("format", data.format, usual.format);
    out_.key("slot_order", data.slotOrder);
    out_.keyUnless("separator", data.separator);
    out_.keyUnless("decimal", data.decimal);
    out_.keyUnless("quote", data.quote, usual.quote);
    out_.keyUnless("escape", data.escape);
    out_.key("first_index", data.firstIndex);
    writePatterns("train", data.train);
    writePatterns("valid", data.valid);
    writePatterns("test", data.test);
    if (data.format != DataFormat::Criteo || data.columns != criteo::defaultColumns())
      out_.keyUnless("columns", data.columns);
    out_.keyUnless("shard", data.shard, usual.shard);
    out_.keyUnless("on_bad_row", data.onBadRow, usual.onBadRow);
    out_.keyUnless("max_bad_fraction", data.maxBadFraction, usual.maxBadFraction);
    for (const InputSpec &input : data.inputs)
      out_.section(fmt::format("[data.inputs.{}]", tomlKey(input.name)), input.place,
                   [&] { write(input, data.format); });
  }

  void write(const InputSpec &input, DataFormat format) {
    out_.keyUnless("negatives_of", input.negativesOf);
    out_.keyUnless("log_probability_of", input.logProbabilityOf);
    // The parser derives the other keys of such an entry.
    if (input.isSampled())
      return;
    if (isTabular(format) || input.columns != std::vector{defaultColumn(format, input.name)})
      out_.keyUnless("columns", input.columns);
    out_.keyUnless("hash", input.hash);
    out_.key("namespace", input.hashNamespace);
    out_.key("missing", input.missing);
    out_.key("clip", input.clip);
    out_.keyUnless("transform", input.transform);
    std::vector<std::string> positive = input.positive;
    // The parser drops one leading plus sign from a libsvm label.
    for (std::string &text : positive)
      if (format == DataFormat::Libsvm && text.starts_with('+'))
        text = fmt::format("+{}", text);
    out_.keyUnless("positive", positive);
    out_.keyUnless("split", input.split);
    out_.key("max_length", input.maxLength);
    out_.key("pad", input.pad);
    out_.keyUnless("pad_side", input.padSide);
    out_.keyUnless("offsets_of", input.offsetsOf);
  }

  void write(const TrainSpec &train) {
    const TrainSpec usual;
    out_.keyUnless("batch", train.batch, usual.batch);
    out_.keyUnless("epochs", train.epochs, usual.epochs);
    out_.keyUnless("seed", train.seed, usual.seed);
    out_.keyUnless("shuffle", train.shuffle, usual.shuffle);
    out_.keyUnless("shuffle_window", train.shuffleWindow, usual.shuffleWindow);
    out_.keyUnless("shuffle_lanes", train.shuffleLanes, usual.shuffleLanes);
    out_.keyUnless("drop_last", train.dropLast, usual.dropLast);
    out_.key("eval_every", train.evalEvery);
    if (const std::optional<EarlyStop> &stop = train.earlyStop)
      out_.section("[train.early_stop]", stop->place, [&] {
        out_.key("metric", stop->metric);
        out_.key("patience", stop->patience);
      });
  }

  void write(const RetrievalSpec &retrieval) {
    out_.keyUnless("query", retrieval.query);
    out_.keyUnless("item", retrieval.item);
    writePatterns("items", retrieval.items);
    out_.keyUnless("key", retrieval.key);
    out_.keyUnless("group_by", retrieval.groupBy);
    out_.keyUnless("exclude_seen", retrieval.excludeSeen);
    out_.keyUnless("k", retrieval.k, RetrievalSpec().k);
    if (const std::optional<NegativesSpec> &negatives = retrieval.negatives)
      out_.section("[retrieval.negatives]", negatives->place, [&] {
        out_.key("count", negatives->count);
        out_.keyUnless("by", negatives->by);
        out_.keyUnless("power", negatives->power, NegativesSpec().power);
      });
  }

  void write(const CommSpec &comm) {
    const CommSpec usual;
    out_.keyUnless("push_dtype", comm.pushType, usual.pushType);
    out_.keyUnless("pull_dtype", comm.pullType, usual.pullType);
    out_.keyUnless("bucket_mb", comm.bucketMb, usual.bucketMb);
    if (const std::optional<TlsSpec> &tls = comm.tls)
      out_.section("[comm.tls]", tls->place, [&] {
        writePath("cert", tls->cert);
        writePath("key", tls->key);
        writePath("ca", tls->ca);
      });
  }

  void write(const StageSpec &stage) {
    out_.key("name", stage.name);
    out_.key("rank", stage.rank);
    out_.keyUnless("outputs", stage.outputs);
  }

  const Job &job_;
  std::filesystem::path folder_;
  job::TomlWriter out_;
};

} // namespace

std::string printJob(const Job &job) { return JobPrinter(job, /*marksLines=*/false).print(); }

std::string printStoredJob(const Job &job) { return JobPrinter(job, /*marksLines=*/true).print(); }

} // namespace shardc::ir
