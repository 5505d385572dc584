#include "ir/ops/communication.h"
#include "runtime/net/wait_check.h"
#include "runtime/roles/best_weights.h"
#include "runtime/roles/control.h"
#include "runtime/roles/ending.h"
#include "runtime/roles/metrics_endpoint.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/saving.h"
#include "runtime/roles/stop_agreement.h"
#include "runtime/roles/table_rows.h"
#include "runtime/roles/training.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

namespace {

/// A server reads no data, so messages decide what it runs: a program starts with the first message
/// that it waits for. A program that serves all trainers at once follows trainer 0.
class Server {
public:
  Server(const TrainingSetup &setup, Start &start, Peer self, Channel &channel, Device &device,
         MetricsEndpoint &metrics)
      : setup_(setup), metrics_(metrics), start_(start),
        process_(stateAt(start_, setup, self, channel, setup.plan), device),
        state_(process_.state()), best_(process_, start) {
    state_.comm.pullsAnswered.resize(setup.plan.cluster.trainers);
    state_.comm.stepsTaken.resize(setup.plan.cluster.trainers);
    makeHandlers();
  }

  void run() {
    setup_.onStarted();
    metrics_.update(state_);
    if (!start_.outDir.empty())
      listener_.emplace(setup_.stopRequest);
    control_.notify(control::kReady);
    try {
      serve();
    } catch (const Error &error) {
      saver_.salvage(error);
      throw;
    }
    const Ending ending = control_.receive(control::kStop);
    saver_.finish();
    gatherTrace(start_, setup_, state_.self, state_.channel);
    state_.channel.close();
    if (ending.isEarly())
      throw ending.errorFor(state_.self, std::nullopt, start_.outDir);
  }

private:
  struct Handler {
    Executor *executor = nullptr;
    bool answersOne = false, isPull = false;
    int64_t maxStaleness = -1;
  };

  void makeHandlers() {
    for (const ir::Program &program : setup_.plan.programs) {
      const auto first =
          llvm::find_if(program.ops, [](const ir::Op &op) { return op.def->transfers != nullptr; });
      if (program.role == ir::Role::Server && first != program.ops.end())
        handlers_[first->def->transfers(*first).front().edge] = {
            .executor = &process_.executor(program.phase),
            .answersOne = first->def->answersOneTrainer,
            .isPull = first->is("serve_next_pull"),
            .maxStaleness =
                first->is("serve_next_pull") ? first->get<int64_t>("max_staleness") : -1};
    }
    answersOne_ =
        llvm::any_of(llvm::make_second_range(handlers_), std::mem_fn(&Handler::answersOne));
  }

  void serve() {
    std::optional<WaitCheck> check;
    if (listener_)
      check.emplace([this] { checkOnJob(); });
    for (Arrival arrival; (arrival = awaitWork()).edge != control::kStop.edge;) {
      passSignalOn();
      if (handleControl(arrival.edge))
        continue;
      const auto handler = handlers_.find(arrival.edge);
      if (handler == handlers_.end())
        throw failure(state_.self.name(), "{} sent '{}', which starts no program here",
                      arrival.from.name(), arrival.edge)
            .fix("start every role from the same plan and the same version of shardc");
      handle(handler->second, arrival.from);
      if (answersOne_ && !handler->second.isPull)
        answerWaitingPulls();
    }
  }

  void passSignalOn() {
    if (const int signal = listener_ ? listener_->takeSignal() : 0; signal != 0)
      control_.notify(control::kInterrupt, signal);
  }

  void takeHalt() {
    lastStep_ = control_.receive(control::kHalt);
    control_.reply(control::kHalt);
  }

  /// A program that needs all trainers waits in vain once one has stopped. It has changed no weight
  /// yet, since its updates need them all too.
  void checkOnJob() {
    passSignalOn();
    if (!isInProgram_)
      return;
    if (state_.channel.hasArrived(kChief, control::kHalt.edge))
      takeHalt();
    if (listener_ && lastStep_ && state_.progress.stepsDone >= *lastStep_)
      throw Abandoned();
  }

  Peer slowestTrainer() const {
    const std::vector<int64_t> &steps = state_.comm.stepsTaken;
    return Peer::trainer(static_cast<int>(std::ranges::min_element(steps) - steps.begin()));
  }

  bool mayStart(const Handler &handler, Peer trainer, Peer slowest) const {
    if (!handler.answersOne)
      return trainer == kChief;
    const CommState &comm = state_.comm;
    return handler.maxStaleness < 0 ||
           comm.pullsAnswered[trainer.index] - comm.stepsTaken[slowest.index] <=
               handler.maxStaleness;
  }

  Arrival awaitWork() {
    // After the last step, the other trainers may have said goodbye.
    const Peer slowest = slowestTrainer(), awaited = lastStep_ ? kChief : slowest;
    const auto isWork = [&](Peer from, std::string_view edge) {
      if (hasAbandoned_ && !edge.starts_with("control."))
        return false;
      const auto handler = handlers_.find(edge);
      return handler == handlers_.end()
                 ? from == kChief
                 : from.role == ir::Role::Trainer && mayStart(handler->second, from, slowest);
    };
    try {
      return state_.channel.next(awaited, answersOne_ ? Senders::Any : Senders::OnlyAwaited,
                                 isWork);
    } catch (const Error &error) {
      throw error.at(
          fmt::format("{}, after step {}", state_.self.name(), state_.progress.stepsDone));
    }
  }

  void handle(const Handler &handler, Peer trainer) {
    state_.comm.caller = trainer;
    isInProgram_ = !handler.answersOne;
    try {
      handler.executor->run();
    } catch (const Abandoned &) {
      hasAbandoned_ = true;
    }
    isInProgram_ = false;
    if (hasAbandoned_)
      return;
    state_.comm.lent.clear();
    // In geo, a push stands for the steps between two exchanges.
    const int64_t stepsInAPush = std::max(setup_.plan.cluster.geoSteps, 1);
    if (handler.answersOne)
      state_.progress.stepsDone =
          start_.position.step + std::ranges::max(state_.comm.stepsTaken) * stepsInAPush;
    else if (handler.executor->program().phase == ir::phase::kStep)
      ++state_.progress.stepsDone;
    metrics_.update(state_);
  }

  /// A trainer idles until its pull is answered, while a push that waits holds nobody up.
  void answerWaitingPulls() {
    const Peer slowest = slowestTrainer();
    const auto isPull = [&](Peer from, std::string_view edge) {
      const auto handler = handlers_.find(edge);
      return handler != handlers_.end() && handler->second.isPull &&
             from.role == ir::Role::Trainer && mayStart(handler->second, from, slowest);
    };
    // The limit keeps trainers that pull again at once from starving the pushes.
    for (int left = setup_.plan.cluster.trainers; left > 0; --left) {
      const std::optional<Arrival> pull = state_.channel.oldest(isPull);
      if (!pull)
        return;
      handle(handlers_.find(pull->edge)->second, pull->from);
    }
  }

  bool handleControl(std::string_view edge) {
    if (edge == control::kOptimizerState.edge)
      takeOptimizerState(state_);
    else if (edge == control::kSaveServer.edge)
      saver_.saveAsServer();
    else if (edge == control::kCountRows.edge)
      countRowsAsAsked(state_);
    else if (edge == control::kHalt.edge)
      takeHalt();
    else if (edge == control::kWeightsSaved.edge)
      stopListening();
    else if (edge == control::kCopyWeights.edge)
      best_.copyAsAsked();
    else if (edge == control::kRestoreWeights.edge)
      restoreBest();
    else if (edge == control::kRateFactor.edge)
      state_.progress.rateFactor = control_.receive(control::kRateFactor);
    else
      return false;
    return true;
  }

  /// The weights are saved, and what follows is scoring, which runs to its end.
  void stopListening() {
    control_.receive(control::kWeightsSaved);
    listener_.reset();
  }

  void restoreBest() {
    best_.restoreAsAsked();
    makeHandlers();
  }

  const TrainingSetup &setup_;
  MetricsEndpoint &metrics_;
  Start &start_;
  RoleProcess process_;
  RoleState &state_;
  Control control_ = controlOf(state_);
  BestWeights best_;
  Saver saver_{process_, start_};
  std::map<std::string, Handler, std::less<>> handlers_;
  /// Whether any program answers one trainer. If none does, all work starts with trainer 0.
  bool answersOne_ = false;
  std::optional<StopListener> listener_;
  std::optional<int64_t> lastStep_;
  /// Whether it is running a program that waits for all trainers.
  bool isInProgram_ = false, hasAbandoned_ = false;
};

} // namespace

void runServer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device) {
  MetricsEndpoint metrics(setup, self, channel);
  runFromStart(setup, self, channel,
               [&](Start &start) { Server(setup, start, self, channel, device, metrics).run(); });
}

} // namespace shardc::runtime
