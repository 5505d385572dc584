#include "runtime/checkpoint/checkpoint.h"
#include "runtime/collective/collective.h"
#include "runtime/comm/message.h"
#include "runtime/report/training_log.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/reports.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"

namespace shardc::runtime {

TrainingSetup prepareTraining(const ir::Module &plan, const std::vector<std::string> &trainFiles,
                              const std::vector<std::string> &testFiles) {
  if (trainFiles.empty())
    throw badInput(jobOf(plan).path, "the job names no training files")
        .fix("set `train` under [data], or pass --train");
  for (const ir::Parameter &parameter : plan.parameters)
    checkCanStart(parameter, plan.file);
  TrainingSetup setup{.plan = plan, .train = openDatasetFor(plan, ir::phase::kStep, trainFiles)};
  if (!testFiles.empty())
    setup.test = openDatasetFor(plan, ir::phase::kEval, testFiles);
  setup.statistics = fitStatistics(setup.train);
  return setup;
}

namespace {

class Trainer {
public:
  Trainer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device)
      : setup_(setup), spec_(jobOf(setup.plan).train), channel_(channel), isChief_(self == kChief),
        process_({.plan = setup.plan, .self = self, .channel = channel, .timeout = setup.timeout},
                 device),
        step_(process_.executor(ir::phase::kStep)),
        log_(setup.outDir, isChief_ ? setup.progress : nullptr, spec_.epochs),
        reports_(channel, self, setup.plan.cluster.trainers, log_) {}

  std::optional<RunResult> run() {
    while (position_.epoch < spec_.epochs && !isAtLimit())
      trainEpoch();
    if (!hasJustExchanged())
      runIfPlanned(ir::phase::kExchange);
    runIfPlanned(ir::phase::kFinish);
    if (!isChief_ && holdsItsOwn() && !setup_.outDir.empty())
      sendText(channel_, kChief, control::kSaved, writeOwnShards());
    reports_.gather();
    log_.endTraining();
    // Before the test, so that a bad test row cannot cost the trained weights.
    if (isChief_ && !setup_.outDir.empty())
      save();
    reports_.release();
    if (setup_.test)
      test(*setup_.test);
    if (isChief_)
      tellServers(control::kStop);
    if (process_.state().collective)
      process_.state().collective->close();
    channel_.close();
    return isChief_ ? std::optional(log_.result()) : std::nullopt;
  }

private:
  /// Losses are gathered this seldom, to keep their messages off the step's cost.
  static constexpr int64_t kStepsBetweenReports = 10;

  bool isAtLimit() const { return setup_.stepLimit && position_.step >= *setup_.stepLimit; }

  bool hasJustExchanged() const {
    const int period = setup_.plan.cluster.geoSteps;
    return period > 0 && position_.step % period == 0;
  }

  void runIfPlanned(const char *phase) {
    if (setup_.plan.findProgram(ir::Role::Trainer, phase) != nullptr)
      process_.executor(phase).run();
  }

  void trainEpoch() {
    Sampler sampler = Sampler::forTraining(process_.state(), setup_.train, setup_.statistics,
                                           position_.epoch, position_.batchInEpoch);
    const BatchReader &reader = sampler.reader();
    while (!isAtLimit()) {
      const Batch *batch = sampler.next();
      if (batch == nullptr) {
        report(1, /*endsEpoch=*/true);
        ++position_.epoch;
        position_.batchInEpoch = 0;
        return;
      }
      trainBatch(reader, *batch);
      if (position_.step % kStepsBetweenReports == 0 || isAtLimit())
        report(reader.fractionDone(), isAtLimit());
    }
  }

  void trainBatch(const BatchReader &reader, const Batch &batch) {
    process_.state().firstExample = position_.examples + batch.firstRow;
    process_.run(step_, reader, batch);
    unreported_.loss += process_.fetchLoss(step_);
    unreported_.examples += batch.globalRows;
    position_.examples += batch.globalRows;
    ++position_.batchInEpoch;
    process_.state().stepsDone = ++position_.step;
    if (hasJustExchanged())
      runIfPlanned(ir::phase::kExchange);
  }

  void report(double fractionOfEpoch, bool endsEpoch) {
    TrainingLog::Interval interval = std::exchange(unreported_, {});
    interval.step = position_.step;
    interval.epoch = position_.epoch;
    interval.endsEpoch = endsEpoch;
    interval.fractionDone = (static_cast<double>(position_.epoch) + fractionOfEpoch) /
                            static_cast<double>(spec_.epochs);
    if (setup_.stepLimit)
      interval.fractionDone =
          std::max(interval.fractionDone,
                   static_cast<double>(position_.step) / static_cast<double>(*setup_.stepLimit));
    reports_.add(interval);
  }

  void test(const Dataset &dataset) {
    try {
      if (const auto result = evaluate(process_, dataset, setup_.statistics))
        log_.add(*result);
    } catch (const Error &error) {
      if (setup_.outDir.empty())
        throw;
      throw error.note(setup_.outDir, "the trained weights are saved here, for `shardc eval`");
    }
  }

  void tellServers(std::string_view edge) {
    for (int server = 0; server < setup_.plan.cluster.servers; ++server)
      sendValues(channel_, Peer::server(server), edge, llvm::ArrayRef(position_.step));
  }

  /// Whether no other trainer has a copy of this one's parameters.
  bool holdsItsOwn() const { return step_.program().rank != ir::kEveryRank; }

  std::string writeOwnShards() {
    process_.device().fetchParameters();
    std::vector<const Shard *> shards = process_.state().parameters.all();
    std::erase_if(shards, [&](const Shard *shard) {
      return servingContext(setup_.plan, shard->parameter().name) != nullptr;
    });
    return writeShards(setup_.outDir, position_.step,
                       fmt::format("trainer-{}", process_.state().self.index), shards);
  }

  void save() {
    tellServers(control::kSave);
    std::vector<std::string> records{writeOwnShards()};
    for (int rank = 1; holdsItsOwn() && rank < setup_.plan.cluster.trainers; ++rank)
      records.emplace_back(channel_.receive(Peer::trainer(rank), control::kSaved).text());
    for (int server = 0; server < setup_.plan.cluster.servers; ++server)
      records.emplace_back(channel_.receive(Peer::server(server), control::kSaved).text());
    commitCheckpoint(setup_.outDir, setup_.plan, position_, setup_.statistics, records);
  }

  const TrainingSetup &setup_;
  const ir::TrainSpec &spec_;
  Channel &channel_;
  bool isChief_;
  RoleProcess process_;
  Executor &step_;
  TrainingLog log_;
  Reports reports_;
  TrainingPosition position_;
  TrainingLog::Interval unreported_;
};

} // namespace

std::optional<RunResult> runTrainer(const TrainingSetup &setup, Peer self, Channel &channel,
                                    Device &device) {
  return Trainer(setup, self, channel, device).run();
}

} // namespace shardc::runtime
