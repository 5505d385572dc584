#include "ir/ops/communication.h"
#include "runtime/comm/message.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/saving.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

namespace {

/// A server reads no data, so messages decide what it runs: a program starts with the first message
/// that it waits for. One that deals with all trainers at once follows trainer 0.
class Server {
public:
  Server(const TrainingSetup &setup, Start &start, Peer self, Channel &channel, Device &device)
      : setup_(setup), start_(start), process_(stateAt(start_, setup, self, channel), device),
        state_(process_.state()), lastHeard_(setup.plan.cluster.trainers, Clock::now()) {
    state_.pacing.pullsAnswered.resize(setup.plan.cluster.trainers);
    state_.pacing.stepsTaken.resize(setup.plan.cluster.trainers);
    for (const ir::Program &program : setup.plan.programs) {
      const auto first =
          llvm::find_if(program.ops, [](const ir::Op &op) { return op.def->transfers != nullptr; });
      if (program.role == ir::Role::Server && first != program.ops.end())
        handlers_[first->def->transfers(*first).front().edge] = {
            .executor = &process_.executor(program.phase),
            .answersOne = answersOneTrainer(*first),
            .isPull = first->is("serve_next_pull"),
            .maxStaleness =
                first->is("serve_next_pull") ? first->get<int64_t>("max_staleness") : -1};
    }
  }

  void run() {
    setup_.onStarted();
    sendText(state_.channel, kChief, control::kReady, "");
    StopListener listener(start_.outDir.empty() ? nullptr : setup_.stopRequest);
    for (Arrival arrival; (arrival = awaitWork()).edge != control::kStop;) {
      if (listener.takeRequest())
        sendText(state_.channel, kChief, control::kInterrupt, "");
      if (handleControl(arrival.edge))
        continue;
      const auto handler = handlers_.find(arrival.edge);
      if (handler == handlers_.end())
        throw failure(state_.self.name(), "{} sent '{}', which starts no program here",
                      arrival.from.name(), arrival.edge)
            .fix("start every role from the same plan and the same version of shardc");
      handle(handler->second, arrival.from);
      if (!handler->second.isPull)
        answerWaitingPulls();
    }
    end();
  }

private:
  using Clock = std::chrono::steady_clock;

  struct Handler {
    Executor *executor = nullptr;
    bool answersOne = false, isPull = false;
    int64_t maxStaleness = -1;
  };

  Peer slowestTrainer() const {
    const std::vector<int64_t> &steps = state_.pacing.stepsTaken;
    return Peer::trainer(static_cast<int>(std::ranges::min_element(steps) - steps.begin()));
  }

  bool mayStart(const Handler &handler, Peer trainer, Peer slowest) const {
    if (!handler.answersOne)
      return trainer == kChief;
    const Pacing &pacing = state_.pacing;
    return handler.maxStaleness < 0 ||
           pacing.pullsAnswered[trainer.index] - pacing.stepsTaken[slowest.index] <=
               handler.maxStaleness;
  }

  Arrival awaitWork() {
    // The others' messages would keep this wait from ever running out, so a trainer that has been
    // silent for long is waited for alone.
    const Peer slowest = slowestTrainer();
    const bool isOverdue = Clock::now() - lastHeard_[slowest.index] > setup_.timeout / 2;
    const auto isWork = [&](Peer from, std::string_view edge) {
      if (isOverdue && from != slowest)
        return false;
      const auto handler = handlers_.find(edge);
      return handler == handlers_.end()
                 ? from == kChief
                 : from.role == ir::Role::Trainer && mayStart(handler->second, from, slowest);
    };
    try {
      return state_.channel.next(slowest, isWork);
    } catch (const Error &error) {
      throw error.at(fmt::format("{}, after step {}", state_.self.name(), state_.stepsDone));
    }
  }

  void handle(const Handler &handler, Peer trainer) {
    state_.pacing.caller = trainer;
    lastHeard_[trainer.index] = Clock::now();
    handler.executor->run();
    state_.pacing.lent.clear();
    // In geo, a push stands for the steps between two exchanges.
    const int64_t stepsInAPush = std::max(setup_.plan.cluster.geoSteps, 1);
    if (handler.answersOne)
      state_.stepsDone =
          start_.position.step + std::ranges::max(state_.pacing.stepsTaken) * stepsInAPush;
    else if (handler.executor->program().phase == ir::phase::kStep)
      ++state_.stepsDone;
  }

  /// A trainer idles until its pull is answered, while a push that waits holds nobody up.
  void answerWaitingPulls() {
    const Peer slowest = slowestTrainer();
    for (const auto &[edge, handler] : handlers_)
      for (int index = 0; handler.isPull && index < setup_.plan.cluster.trainers; ++index)
        if (const Peer trainer = Peer::trainer(index);
            state_.channel.hasArrived(trainer, edge) && mayStart(handler, trainer, slowest))
          handle(handler, trainer);
  }

  bool handleControl(std::string_view edge) {
    if (edge == control::kOptimizerState)
      takeOptimizerState(state_);
    else if (edge == control::kSave)
      saveAsServer(state_, start_.outDir);
    else if (edge == control::kRate)
      state_.rateFactor = MessageReader(state_.channel, kChief, edge).take<double>(1).front();
    else
      return false;
    return true;
  }

  void end() {
    Payload lastStep = state_.channel.receive(kChief, control::kStop);
    gatherTrace(start_, setup_, state_.self, state_.channel);
    state_.channel.close();
    if (lastStep.size() > 0)
      throw JobStopped(MessageReader(kChief, std::move(lastStep)).take<int64_t>(1).front());
  }

  const TrainingSetup &setup_;
  Start &start_;
  RoleProcess process_;
  RoleState &state_;
  std::vector<Clock::time_point> lastHeard_;
  std::map<std::string, Handler, std::less<>> handlers_;
};

} // namespace

void runServer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device) {
  runFromStart(setup, self, channel,
               [&](Start &start) { Server(setup, start, self, channel, device).run(); });
}

} // namespace shardc::runtime
