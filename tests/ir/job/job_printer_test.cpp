#include "ir/core/data_formats.h"
#include "ir/job/job_file.h"
#include "tests/support/testing.h"

#include <cmath>
#include <filesystem>
#include <random>

namespace shardc::test {
namespace {

using namespace ir;

/// Draws valid jobs as values, with every field set in some of them and awkward texts throughout.
class JobDraws {
public:
  explicit JobDraws(uint64_t seed) : random_(seed) {}

  Job job() {
    Job job{.path = folder_ + "job.toml"};
    job.model = {.place = place(), .file = path(), .frozen = several(&JobDraws::word)};
    job.model.startup = maybe(path()).value_or("");
    job.model.weights = maybe(path()).value_or("");
    job.model.fresh = several(&JobDraws::word);
    job.losses = several(&JobDraws::loss);
    job.optimizer = maybe(OptimizerSpec{.dense = rule(),
                                        .tables = maybe(rule()),
                                        .clipGlobalNorm = maybe(fraction()),
                                        .schedule = maybe(schedule())});
    job.tables = several(&JobDraws::table);
    job.data = data();
    job.train = train();
    job.eval = {.place = place(), .groupBy = maybe(word()).value_or("")};
    job.retrieval = maybe(RetrievalSpec{.place = place(),
                                        .query = word(),
                                        .item = word(),
                                        .items = {pattern()},
                                        .key = word(),
                                        .groupBy = word(),
                                        .excludeSeen = below(2) == 0,
                                        .k = {count(), 1001}});
    job.comm = {.place = place(),
                .pushType = anyOf<WireType>(),
                .pullType = anyOf<WireType>(),
                .bucketMb = fraction(),
                .tls =
                    maybe(TlsSpec{.place = place(), .cert = path(), .key = path(), .ca = path()})};
    job.stages = several(&JobDraws::stage);
    return job;
  }

private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  int64_t count() { return 1 + below(1000); }
  double fraction() { return std::ldexp((1 + below(999)) / 1000.0, -below(80)); }
  double number() { return std::ldexp(below(2001) - 1000, below(120) - 60); }
  template <typename Enum> Enum anyOf() { return static_cast<Enum>(below(namesOf(Enum{}).size())); }
  template <typename T> std::optional<T> maybe(T value) {
    return below(2) == 0 ? std::optional(std::move(value)) : std::nullopt;
  }
  template <typename T> std::vector<T> several(T (JobDraws::*draw)()) {
    std::vector<T> items(below(4));
    for (T &item : items)
      item = (this->*draw)();
    return items;
  }

  std::string word() {
    constexpr std::array kParts{"a",  "+", "é",    "\"", "'",  "\\",
                                "\n", ".", "\x7f", "\t", "]x", " #line 7"};
    std::string text;
    for (int parts = 1 + below(4); parts > 0; --parts)
      text += kParts[below(kParts.size())];
    return text;
  }
  /// Names come in sorted order, as the parser gives them.
  std::string name() { return fmt::format("{:03}{}", ++names_, maybe(word()).value_or("")); }
  std::string place() { return fmt::format("{}job.toml:{}", folder_, count()); }
  std::string path() { return (below(2) == 0 ? folder_ : "/other/") + word(); }
  std::string pattern() { return patternIn(below(2) == 0 ? folder_ : "/other", word()); }

  LossSpec loss() {
    LossSpec loss{.place = place(),
                  .kind = anyOf<LossKind>(),
                  .output = maybe(word()).value_or(""),
                  .reduction = anyOf<Reduction>(),
                  .weight = maybe(fraction()).value_or(1),
                  .sampleWeight = maybe(word()).value_or("")};
    if (loss.kind != LossKind::Model)
      loss.label = word();
    return loss;
  }

  RuleSpec rule() {
    RuleSpec rule{.place = place(), .rule = maybe("adam").value_or("")};
    for (const char *key : {"lr", "weight_decay", "momentum", "beta1", "epsilon", "l2"})
      if (below(2) == 0)
        rule.settings[key] = fraction();
    return rule;
  }

  Schedule schedule() {
    const auto kind = anyOf<ScheduleKind>();
    if (kind == ScheduleKind::Step)
      return {.place = place(), .every = 1 + below(2), .factor = maybe(fraction()).value_or(1)};
    Schedule schedule{.place = place(), .kind = kind, .minFactor = maybe(fraction()).value_or(0)};
    if (kind == ScheduleKind::WarmupCosine) {
      schedule.totalSteps = count();
      schedule.warmupSteps = below(schedule.totalSteps);
    } else {
      schedule.factor = fraction();
      schedule.metric = word();
      schedule.patience = below(12);
    }
    return schedule;
  }

  TableSpec table() {
    using Init = std::pair<std::string, std::map<std::string, double>>;
    const std::array inits{Init{}, Init{"constant", {{"value", 0}}},
                           Init{"normal", {{"mean", number()}, {"std", fraction()}}},
                           Init{"uniform", {{"low", -fraction()}, {"high", fraction()}}}};
    const Init &init = inits[below(inits.size())];
    return {.place = place(),
            .name = name(),
            .isHashed = maybe(below(2) == 0),
            .rows = maybe(count()),
            .maxRows = maybe(count()),
            .admitAfter = maybe(count()),
            .expireAfter = maybe(count()),
            .paddingId = maybe(static_cast<int64_t>(random_())),
            .placement = maybe(anyOf<Placement>()),
            .initKind = init.first,
            .initSettings = init.second};
  }

  InputSpec input() {
    InputSpec input{.place = place(), .name = name()};
    if (below(5) == 0) {
      input.offsetsOf = word();
      return input;
    }
    input.columns = {maybe(format_ == DataFormat::Libsvm ? "qid" : word())
                         .value_or(defaultColumn(format_, input.name))};
    input.positive = several(&JobDraws::word);
    if (input.positive.empty()) {
      input.hashNamespace = maybe(word());
      input.hash = input.hashNamespace || below(2) == 0;
      input.missing = maybe(number());
      input.clip = maybe(std::array{-fraction(), fraction()});
      input.transform = anyOf<Transform>();
    }
    if (format_ == DataFormat::Csv && below(2) == 0) {
      input.split = word();
      input.maxLength = count();
      input.pad = maybe(number());
      input.padSide = anyOf<PadSide>();
    }
    return input;
  }

  DataSpec data() {
    DataSpec data{.place = place(),
                  .format = format_,
                  .train = several(&JobDraws::pattern),
                  .valid = {pattern()},
                  .test = several(&JobDraws::pattern),
                  .inputs = several(&JobDraws::input),
                  .shard = anyOf<ShardBy>(),
                  .onBadRow = anyOf<OnBadRow>(),
                  .maxBadFraction = fraction()};
    if (format_ == DataFormat::Csv) {
      data.columns = several(&JobDraws::name);
      data.separator = maybe("\t").value_or("");
      data.decimal = maybe(",").value_or("");
      data.quote = maybe("").value_or("\"");
      data.escape = maybe("\\").value_or("");
    } else if (format_ == DataFormat::Criteo) {
      data.columns = criteo::defaultColumns();
      data.columns.back() = maybe(name()).value_or(data.columns.back());
    } else if (format_ == DataFormat::Slots) {
      data.slotOrder = maybe(anyOf<SlotOrder>());
    } else if (format_ == DataFormat::Libsvm) {
      data.firstIndex = maybe<int64_t>(below(2));
    }
    return data;
  }

  TrainSpec train() {
    TrainSpec train{.batch = count(),
                    .epochs = count(),
                    .seed = random_() >> 1,
                    .shuffle = below(2) == 0,
                    .dropLast = below(2) == 0,
                    .evalEvery = maybe(count()),
                    .earlyStop =
                        maybe(EarlyStop{.place = place(), .metric = word(), .patience = count()})};
    if (train.shuffle)
      train.shuffleWindow = count();
    return train;
  }

  StageSpec stage() {
    return {
        .place = place(), .name = name(), .rank = below(4), .outputs = several(&JobDraws::word)};
  }

  std::mt19937_64 random_;
  std::string folder_ = std::array{"", "/", "jobs/", "/run [1]*\xff/"}[below(4)];
  DataFormat format_ = anyOf<DataFormat>();
  int names_ = 0;
};

TEST(JobPrinter, ARandomJobComesBackEqualWithItsPlaces) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const Job job = JobDraws(seed).job();
    const std::string stored = printStoredJob(job), plain = printJob(job);
    ASSERT_TRUE(parseStoredJob(stored, job.path) == job) << seed << "\n" << stored;
    ASSERT_EQ(printJob(parseJob(plain, job.path)), plain) << seed;
  }
}

TEST(JobPrinter, EverySampleComesBackEqual) {
  int jobs = 0;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(sourcePath("samples")))
    if (entry.path().extension() == ".toml") {
      const Job job = readJob(entry.path());
      EXPECT_TRUE(checkedJob(job) == job) << entry.path();
      ++jobs;
    }
  EXPECT_GT(jobs, 5);
}

TEST(JobPrinter, LeavesOutDefaultsAndTheJobsFolder) {
  EXPECT_EQ(
      printJob(parseJob("train = { epochs = 1, batch = 8 }\nmodel.file = 'm'", "/a/job.toml")),
      "[model]\nfile = \"m\"\n\n[train]\nbatch = 8\n");
}

TEST(JobPrinter, APatternThatIsNotUtf8IsStoredWithWildcards) {
  const Job job{.data = {.train = {"/caf\xe9/é.csv"}}};
  EXPECT_THAT(parseStoredJob(printStoredJob(job), "").data.train, ElementsAre("/caf?/é.csv"));
}

TEST(JobInCode, IsRefusedAsItsFileWouldBe) {
  const auto refusalOf = [](const Job &job) { return errorOf([&] { checkedJob(job); }); };
  EXPECT_THAT(refusalOf({.train = {.batch = 0}}),
              HasSubstr("the job: error: 'train.batch' must be an integer from 1"));
  EXPECT_THAT(refusalOf({.train = {.shuffle = false, .shuffleWindow = 5}}),
              HasSubstr("'shuffle_window' does nothing"));
  EXPECT_THAT(refusalOf({.optimizer = OptimizerSpec{.dense = {.settings = {{"rl", 0.1}}}}}),
              HasSubstr("unknown key 'optimizer.rl'"));
  EXPECT_THAT(refusalOf({.losses = {{.weight = std::nan("")}}}), HasSubstr("a finite number"));
}

TEST(JobInCode, AChangedSectionIsRefusedAtItsLineInTheFile) {
  Job job = parseJob("\n\n\n\n[optimizer]\nlr = 1", "job.toml");
  job.optimizer->dense.settings["lr"] = -1;
  EXPECT_THAT(errorOf([&] { checkedJob(job); }), HasSubstr("job.toml:5: error: 'optimizer.lr'"));
}

} // namespace
} // namespace shardc::test
