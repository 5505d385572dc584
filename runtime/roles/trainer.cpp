#include "runtime/data/fitting.h"
#include "runtime/data/row_checks.h"
#include "runtime/data/text/text_pins.h"
#include "runtime/metrics/training_log.h"
#include "runtime/net/collective/collective.h"
#include "runtime/net/wait_check.h"
#include "runtime/roles/checkpointer.h"
#include "runtime/roles/control.h"
#include "runtime/roles/data_agreement.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/inference.h"
#include "runtime/roles/learning_rates.h"
#include "runtime/roles/metrics_endpoint.h"
#include "runtime/roles/reports.h"
#include "runtime/roles/sampler.h"
#include "runtime/roles/step_losses.h"
#include "runtime/roles/stop_agreement.h"
#include "runtime/roles/table_rows.h"
#include "runtime/roles/training.h"
#include "runtime/roles/validation.h"

namespace shardc::runtime {

TrainingSetup prepareTraining(const ir::Module &plan) {
  const ir::DataSpec &data = jobOf(plan).data;
  if (data.train.empty())
    throw badInput(jobOf(plan).path, "the job names no training files")
        .fix("set `train` under [data], or pass --train");
  for (const ir::Parameter &parameter : plan.parameters)
    checkCanStart(parameter, plan.file);
  TrainingSetup setup{.plan = plan, .train = openDatasetFor(plan, ir::phase::kStep, data.train)};
  if (!data.valid.empty())
    setup.valid = openDatasetFor(plan, ir::phase::kEval, data.valid);
  [[maybe_unused]] const Validation checksItsMetrics(plan);
  if (!data.test.empty())
    setup.test = openDatasetFor(plan, ir::phase::kEval, data.test);
  for (const auto [path, pin] : llvm::zip_equal(setup.train.files, setup.train.pins))
    awaitLastLine(path, pin);
  checkTrainingRows(setup.train);
  std::vector<const Dataset *> scored;
  for (const std::optional<Dataset> *rows : {&setup.valid, &setup.test})
    if (*rows)
      checkScoredRows(*scored.emplace_back(&**rows));
  setup.candidates = openCandidates(plan);
  if (setup.candidates)
    Catalog(plan, *setup.candidates, setup.train, neutralStatistics(setup.train)).check(scored);
  return setup;
}

namespace {

class Trainer {
public:
  Trainer(const TrainingSetup &setup, Start &start, Peer self, Channel &channel, Device &device,
          const ir::Module &lowered, MetricsEndpoint &metrics)
      : setup_(setup), metrics_(metrics), spec_(jobOf(setup.plan).train),
        cluster_(setup.plan.cluster), self_(self), channel_(channel), isChief_(self == kChief),
        start_(start), process_(stateAt(start_, setup, self, channel, lowered), device,
                                {.workers = setup.inputWorkers, .scratchFolder = start.outDir}),
        step_(awaitFirstStep()),
        log_(isChief_ ? start_.outDir : "", isChief_ ? setup.onEvent : nullptr, spec_.epochs),
        reports_(channel, self, cluster_, start_.position.step, log_, *start_.keepAlive),
        position_(start_.position), checkpointer_(setup, start_, process_, position_),
        validation_(setup.plan) {
    if (setup.candidates)
      process_.useCatalog({setup.plan, *setup.candidates, setup.train, start_.statistics});
    start_.keepAlive->during(
        [&] { log_.rollBack(position_.step, position_.examples, start_.numbers); });
    validation_.restore(start_.numbers, process_.state(), log_);
    if (!start_.outDir.empty())
      tableRows_.emplace(process_.state(), log_, *start_.keepAlive);
    if (!start_.outDir.empty() && isChief_)
      learningRates_.emplace(process_.state());
  }

  std::optional<RunResult> run() {
    setup_.onStarted();
    metrics_.update(process_.state());
    // The weights are saved before the test, so that a bad test row cannot cost them.
    const Ending ending = train();
    logLastRows(ending);
    if (!ending.isEarly())
      scoreTrained();
    close(ending);
    return isChief_ ? std::optional(log_.result()) : std::nullopt;
  }

private:
  /// Losses are gathered this seldom, to keep their messages off the step's cost.
  static constexpr int64_t kStepsBetweenReports = 10;

  /// The log's clock starts after this, so that loading a large table does not count as training.
  Executor &awaitFirstStep() {
    if (isChief_)
      control_.gather(control::kReady);
    return process_.executor(ir::phase::kStep);
  }

  bool isAtLimit() const { return setup_.stepLimit && position_.step >= *setup_.stepLimit; }
  bool isOver() const { return isAtLimit() || validation_.endsTraining(); }

  void runIfPlanned(const char *phase) {
    const WaitCheck none;
    if (setup_.plan.findProgram(ir::Role::Trainer, phase, self_.index) != nullptr)
      process_.executor(phase).run();
  }

  Ending train() {
    StopAgreement stop(channel_, self_, cluster_, position_.step,
                       {.isNeeded = !start_.outDir.empty(),
                        .request = setup_.stopRequest,
                        .savePeriod = checkpointer_.policy().period,
                        .cutsValidationShort = !process_.mustFinishRuns(step_)});
    try {
      std::optional<WaitCheck> check;
      if (!start_.outDir.empty())
        check.emplace([&] { stop.throwIfAbandoned(); });
      if (validation_.isDue(position_.step, /*endsEpoch=*/false))
        validate();
      while (position_.epoch < spec_.epochs && !isOver())
        trainEpoch(stop);
    } catch (const Abandoned &) {
      if (failure_)
        stop.noteFailure();
      report(/*endsEpoch=*/false, /*isCutShort=*/true);
    } catch (const Error &error) {
      checkpointer_.salvage(error);
      throw;
    }
    try {
      return agreeOnEnding(stop);
    } catch (const Error &error) {
      if (failure_)
        throw failure_->note(error.place(), "the weights could not be saved: " + error.cause());
      throw;
    }
  }

  /// Leaves the training loop, to end the run with this error once the weights are saved.
  [[noreturn]] void giveUp(const Error &error) {
    if (start_.outDir.empty() || !process_.isSoundAfterError())
      throw Error(error);
    failure_ = error;
    throw Abandoned();
  }

  /// Runs work on the user's rows, whose errors say nothing against the weights or the cluster.
  template <typename Work> auto onRows(const Work &work) {
    try {
      return work();
    } catch (const UnscorableRows &error) {
      giveUp(error);
    } catch (const Error &error) {
      // On a cluster, any other error may mean that a role is lost, and then none can save.
      if (error.fault() == Fault::BadInput || cluster_.mode == ir::Mode::Local)
        giveUp(error);
      throw;
    }
  }

  void trainEpoch(StopAgreement &stop) {
    Sampler sampler = onRows([&] {
      return Sampler::forTraining(process_.state(), setup_.train, start_.statistics, position_,
                                  process_.inputFor(ir::phase::kStep));
    });
    while (!isOver()) {
      const Batch *batch = nextBatch(sampler);
      if (batch == nullptr) {
        endEpoch();
        return;
      }
      // Not until now, so that a checkpoint after an epoch's last step is of the next one's start.
      awaitTurn(stop);
      trainBatch(sampler.reader(), *batch);
      stop.noteStepDone();
      const bool validates = validation_.isDue(position_.step, /*endsEpoch=*/false);
      if (position_.step % kStepsBetweenReports == 0 || isOver() || validates) {
        fractionOfEpoch_ = sampler.fractionDone();
        endInterval();
      }
      // Waiting for this step's loss now would leave a lone GPU idle until the next is queued.
      if (isOver() || validates || !step_.runsAhead() || cluster_.trainers > 1)
        reportEnded();
      if (validates)
        validate();
      // For the last line of the metrics.
      if (validates && validation_.endsTraining())
        report();
    }
  }

  void endEpoch() {
    fractionOfEpoch_ = 1;
    report(/*endsEpoch=*/true);
    if (validation_.isDue(position_.step, /*endsEpoch=*/true))
      validate();
    ++position_.epoch;
    position_.batchInEpoch = 0;
    position_.endOfLastEpoch = std::exchange(position_.read, {});
    fractionOfEpoch_ = 0;
  }

  /// Saves whatever is due before the next step, and leaves the loop if there is to be none.
  void awaitTurn(StopAgreement &stop) {
    // With no folder there is nothing to save, and so no last step to agree on.
    if (const StopRequest *request = setup_.stopRequest;
        start_.outDir.empty() && request != nullptr && request->signal != 0)
      throw stoppedUnsaved(request->signal);
    if (checkpointer_.isWriting())
      stop.postponeSave();
    logRowsIfDue();
    if (log_.failure())
      giveUp(*log_.failure());
    const bool isBest =
        validation_.isOfStep(position_.step) && validation_.bestStep() == position_.step;
    if (isBest || checkpointer_.isDue(position_.step))
      save();
    using Next = StopAgreement::Next;
    for (Next next; (next = stop.before(position_.step + 1)) != Next::Step; stop.noteSaved()) {
      if (next == Next::Stop)
        throw Abandoned();
      save();
    }
  }

  void logRowsIfDue() {
    if (!tableRows_)
      return;
    if (position_.step > start_.position.step &&
        (position_.step % TrainingLog::kStepsBetweenLines == 0 || position_.batchInEpoch == 0))
      tableRows_->count(position_.step);
    tableRows_->poll();
  }

  /// After an early ending the trainers may be at different steps, so none is waited for.
  void logLastRows(const Ending &ending) {
    if (!tableRows_)
      return;
    if (ending.isEarly()) {
      tableRows_->poll();
      return;
    }
    tableRows_->count(position_.step);
    tableRows_->flush();
  }

  void save() {
    report();
    pause([&] {
      // A run that resumes from this checkpoint does not count the earlier steps' rows again.
      if (tableRows_)
        tableRows_->flush();
      checkpointer_.save(position_, account());
    });
  }

  Checkpointer::Account account() const {
    NamedNumbers numbers = log_.numbers();
    validation_.save(numbers);
    return {.numbers = std::move(numbers),
            .bestStep = validation_.bestStep(),
            .isNews = validation_.isOfStep(position_.step)};
  }

  void validate() {
    pause([] {});
    const Trace::Span span(start_.trace.get(), "validate", position_.step);
    onRows([&] {
      validation_.run(process_, *setup_.valid, start_.statistics, log_, *start_.keepAlive);
    });
  }

  const Batch *nextBatch(Sampler &sampler) {
    const Trace::Span span(start_.trace.get(), "read_batch", position_.step + 1);
    return onRows([&] { return sampler.next(); });
  }

  void trainBatch(const BatchReader &reader, const Batch &batch) {
    RoleState &state = process_.state();
    state.batch.firstExample = position_.examples + batch.firstRow;
    onRows([&] {
      if (!checkpointer_.leads().hasTrained(self_.index, position_.step + 1)) {
        process_.run(step_, reader, batch);
        return;
      }
      Batch nothing = batch;
      nothing.rows = 0;
      nothing.work = nullptr;
      process_.run(step_, reader, nothing);
    });
    if (batch.rows > 0)
      reader.markFiles(process_.fileMarks());
    reportEnded();
    losses_.add();
    if (learningRates_)
      learningRates_->noteStep(state.progress, position_.examples);
    unreported_.examples += batch.globalRows;
    unreported_.lossExamples += step_.program().outputs.empty() ? 0 : state.batch.ownRows;
    position_.examples += batch.globalRows;
    ++position_.batchInEpoch;
    position_.read = reader.position();
    state.progress.stepsDone = ++position_.step;
    metrics_.update(state);
    hasNewSteps_ = true;
    if (cluster_.geoSteps > 0 && position_.step % cluster_.geoSteps == 0)
      exchange();
  }

  void exchange() {
    if (std::exchange(hasNewSteps_, false))
      runIfPlanned(ir::phase::kExchange);
  }

  /// Returns once the servers have all that this trainer has done.
  void deliver() {
    exchange();
    runIfPlanned(ir::phase::kFinish);
  }

  /// All trainers call it after the same step. Trainer 0 runs `meanwhile` once the servers have all
  /// that any trainer has done. No trainer returns before that has ended.
  void pause(llvm::function_ref<void()> meanwhile) {
    deliver();
    if (isChief_) {
      const Trace::Span span(start_.trace.get(), "wait_for_trainers", position_.step);
      reports_.flush();
      control_.gather(control::kPaused);
    } else {
      control_.notify(control::kPaused);
    }
    lead(meanwhile);
  }

  /// Trainer 0 runs `work`, in which the others play the parts that it asks for.
  void lead(llvm::function_ref<void()> work) {
    if (!isChief_) {
      checkpointer_.follow(control::kRelease.edge);
      control_.receive(control::kRelease);
      return;
    }
    work();
    control_.broadcast(control::kRelease);
  }

  void report(bool endsEpoch = false, bool isCutShort = false) {
    endInterval(endsEpoch, isCutShort);
    reportEnded();
  }

  void reportEnded() {
    if (std::optional<TrainingLog::Interval> interval = std::exchange(ended_, std::nullopt)) {
      interval->loss = losses_.take();
      reports_.add(*interval);
    }
  }

  /// Call `reportEnded` before the next step's loss is added.
  void endInterval(bool endsEpoch = false, bool isCutShort = false) {
    reportEnded();
    TrainingLog::Interval &interval = ended_.emplace(std::exchange(unreported_, {}));
    if (learningRates_)
      interval.learningRates = learningRates_->ofLastStep();
    interval.step = position_.step;
    interval.epoch = position_.epoch;
    interval.endsEpoch = endsEpoch;
    interval.endsRun = isOver() || isCutShort;
    interval.fractionDone = (static_cast<double>(position_.epoch) + fractionOfEpoch_) /
                            static_cast<double>(spec_.epochs);
    if (setup_.stepLimit)
      interval.fractionDone =
          std::max(interval.fractionDone,
                   static_cast<double>(position_.step) / static_cast<double>(*setup_.stepLimit));
  }

  /// Every trainer comes here, wherever it has left the training loop.
  Ending agreeOnEnding(StopAgreement &stop) {
    deliver();
    std::vector<Standing> standings{{.position = position_,
                                     .earliestStep = process_.earliestSavableStep(step_),
                                     .failure = failure_ ? failure_->cause() : ""}};
    {
      const Trace::Span span(start_.trace.get(), "wait_for_trainers", position_.step);
      reports_.end();
      if (isChief_)
        std::ranges::move(control_.gather(control::kStanding), std::back_inserter(standings));
      else
        control_.notify(control::kStanding, standings.front());
    }
    if (!isChief_) {
      checkpointer_.follow(control::kTrained.edge);
      return control_.receive(control::kTrained);
    }
    stop.end();
    log_.endTraining();
    Ending ending = checkpointer_.saveLast(standings, account());
    ending.signal = stop.signal();
    control_.broadcast(control::kTrained, ending);
    if (!ending.isEarly() && !start_.outDir.empty())
      control_.broadcast(control::kWeightsSaved);
    return ending;
  }

  void scoreTrained() {
    const int64_t step = position_.step;
    int64_t bestStep = validation_.bestStep();
    if (setup_.valid && !validation_.isOfStep(step))
      score(*setup_.valid, [&](const TestResult &result) {
        log_.addValidation(step, result);
        if (validation_.rankLast(step, result, log_)) {
          bestStep = step;
          checkpointer_.markLastAsBest();
        }
      });
    if (!setup_.test)
      return;
    if (validation_.bestStep() > 0)
      lead([&] {
        if (bestStep != step)
          checkpointer_.restore(bestStep);
      });
    score(*setup_.test, [&](const TestResult &result) { log_.add(result); });
  }

  void score(const Dataset &dataset, llvm::function_ref<void(const TestResult &)> record) {
    try {
      if (const auto result = evaluate(process_, dataset, start_.statistics, &*start_.keepAlive))
        start_.keepAlive->during([&] { record(*result); });
    } catch (const Error &error) {
      if (start_.outDir.empty())
        throw;
      throw error.note(start_.outDir, "the trained weights are saved here, for `shardc eval`");
    }
  }

  void close(const Ending &ending) {
    if (isChief_)
      control_.broadcast(control::kStop, ending);
    if (const auto &collective = process_.state().comm.collective; collective && !ending.isEarly())
      collective->close();
    checkpointer_.finish();
    gatherTrace(start_, setup_, self_, channel_);
    channel_.close();
    if (ending.isEarly())
      throw ending.errorFor(self_, failure_, start_.outDir);
    if (log_.failure())
      throw JobStopped(*log_.failure());
  }

  const TrainingSetup &setup_;
  MetricsEndpoint &metrics_;
  const ir::TrainSpec &spec_;
  const ir::Cluster &cluster_;
  Peer self_;
  Channel &channel_;
  Control control_{channel_, self_, cluster_};
  bool isChief_;
  Start &start_;
  RoleProcess process_;
  /// Restoring the best weights ends its life.
  Executor &step_;
  StepLosses losses_{step_, process_.state()};
  TrainingLog log_;
  Reports reports_;
  TrainingPosition position_;
  Checkpointer checkpointer_;
  Validation validation_;
  /// Both are only for TensorBoard, and so empty without a folder.
  std::optional<TableRows> tableRows_;
  std::optional<LearningRates> learningRates_;
  TrainingLog::Interval unreported_;
  /// It still lacks its loss.
  std::optional<TrainingLog::Interval> ended_;
  double fractionOfEpoch_ = 0;
  /// Since the last exchange.
  bool hasNewSteps_ = false;
  /// What made this trainer give up.
  std::optional<Error> failure_;
};

} // namespace

std::optional<RunResult> runTrainer(const TrainingSetup &setup, Peer self, Channel &channel,
                                    Device &device, const ir::Module &lowered) {
  std::optional<RunResult> result;
  MetricsEndpoint metrics(setup, self, channel);
  runFromStart(setup, self, channel, [&](Start &start) {
    const TrainingSetup pinned = agreeOnData(setup, start, self, channel);
    result = Trainer(pinned, start, self, channel, device, lowered, metrics).run();
  });
  return result;
}

} // namespace shardc::runtime
