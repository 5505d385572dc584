#include "tests/simulation/simulation.h"

#include "runtime/channel/in_process.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "tools/launcher/restarts.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace shardc::test {

using namespace runtime;
using Kind = Mishap::Kind;

namespace {

/// Not an Error, so that no handler in the runtime can act on it.
struct Killed : std::exception {};

/// All roles, from their start to their ends.
class Generation {
public:
  Generation(const TrainingSetup &setup, int64_t number, const Mishap *mishap, uint64_t delaySeed)
      : setup_(setup), number_(number), mishap_(mishap), delays_(delaySeed),
        hasDelays_(delaySeed != 0), roles_(rolesOf(setup.plan.cluster)), running_(roles_.size()) {
    // Only a role that is held up may run a wait out. Any other such wait is a deadlock.
    const bool holdsUp =
        mishap != nullptr && (mishap->kind == Kind::Stall || mishap->kind == Kind::Oversleep);
    setup_.timeout = holdsUp ? kShortTimeout : Seconds(120);
  }

  void run() {
    InProcessNetwork network;
    std::vector<std::jthread> threads;
    threads.reserve(roles_.size());
    for (const Peer role : roles_)
      threads.emplace_back([this, role, &network] { live(role, network); });
  }

  std::optional<Error> error;
  bool hasStruck = false, hasLostRole = false, wasStopped = false;
  RunResult result;
  std::map<Peer, int64_t> events;

private:
  using Lock = std::unique_lock<std::mutex>;

  static constexpr Seconds kShortTimeout{0.1};

  void live(Peer self, InProcessNetwork &network) {
    ChannelTap channel(network.join({.self = self,
                                     .peers = peersOf(setup_.plan.cluster, self),
                                     .timeout = setup_.timeout,
                                     .startupTimeout = Seconds(120),
                                     .generation = number_}));
    channel.onSend = [&](Peer, std::string_view edge, Payload &) {
      onEvent(self, edge);
      return true;
    };
    channel.onReceive = [&](Peer, std::string_view edge, const Payload &) { onEvent(self, edge); };
    channel.onProgress = [&] { onEvent(self, "control.save.piece"); };
    TrainingSetup setup = setup_;
    if (mishap_ != nullptr && mishap_->kind == Kind::Stop)
      setup.stopRequest = self == mishap_->role ? &request_ : &noRequest_;
    try {
      const auto device = makeCpuDevice(1);
      if (self.role == ir::Role::Server)
        runServer(setup, self, channel, *device);
      else if (const auto own = runTrainer(setup, self, channel, *device))
        result = *own;
    } catch (const JobStopped &) {
      const Lock lock(mutex_);
      wasStopped = true;
    } catch (const Error &thrown) {
      noteFailure(thrown.place().empty() ? thrown.at(self.name()) : thrown);
      channel.abort(thrown.cause());
    } catch (const Killed &) {
      noteFailure(failure(self.name(), "this role was killed"));
    }
    const Lock lock(mutex_);
    --running_;
    ended_.notify_all();
  }

  void noteFailure(const Error &thrown) {
    const Lock lock(mutex_);
    if (!error || (error->fault() == Fault::Peer && thrown.fault() != Fault::Peer))
      error = thrown;
  }

  void onEvent(Peer self, std::string_view edge) {
    Lock lock(mutex_);
    ++events[self];
    const bool isVictim = mishap_ != nullptr && self == mishap_->role;
    const bool strikes = isVictim && edge.find(mishap_->edge) != std::string_view::npos &&
                         victimEvents_++ == mishap_->event;
    hasStruck |= strikes;
    if (isVictim && hasStruck && mishap_->kind == Kind::Stall)
      ended_.wait(lock, [&] { return running_ == 1; });
    if (isVictim && hasStruck && (mishap_->kind == Kind::Kill || mishap_->kind == Kind::Stall)) {
      hasLostRole = true;
      throw Killed();
    }
    Seconds delay(hasDelays_ && delays_() % 32 == 0 ? 1e-6 * static_cast<double>(delays_() % 2000)
                                                    : 0);
    if (strikes && mishap_->kind == Kind::Oversleep)
      delay = 2 * kShortTimeout;
    if (strikes && mishap_->kind == Kind::Stop)
      request_.isMade = true;
    // Longer than the roles take to look for a request, or the job would often be over first.
    if (strikes && mishap_->kind == Kind::Stop)
      delay = Seconds(0.015);
    lock.unlock();
    std::this_thread::sleep_for(delay);
  }

  TrainingSetup setup_;
  int64_t number_;
  const Mishap *mishap_;
  std::mt19937_64 delays_;
  bool hasDelays_;
  std::vector<Peer> roles_;
  StopRequest request_, noRequest_;

  std::mutex mutex_;
  std::condition_variable ended_;
  size_t running_;
  int64_t victimEvents_ = 0;
};

} // namespace

Simulation::Simulation(const SmallJob &job, const ir::Cluster &cluster)
    : plan_(compile(job.write(dir_), cluster)),
      setup_(prepareTraining(plan_, jobOf(plan_).data.train, {})) {}

Ending Simulation::run(const Schedule &schedule, const std::string &out) const {
  TrainingSetup setup = setup_;
  setup.outDir = out;
  setup.checkpointEvery = schedule.checkpointEvery;

  Ending ending;
  const tools::LaunchOptions options{
      .maxRestarts = schedule.maxRestarts, .onRestart = [&](int, const Error &error) {
        ending.restarts.emplace_back(error, hasCheckpoint(out) ? checkpointSteps(out).back() : 0);
      }};
  tools::Restarts restarts(options);
  for (size_t number = 0;; ++number) {
    const Mishap *mishap = number < schedule.mishaps.size() ? &schedule.mishaps[number] : nullptr;
    Generation generation(setup, static_cast<int64_t>(number), mishap,
                          schedule.delaySeed * (number + 1));
    generation.run();
    ending.result = generation.result;
    ending.events = generation.events;
    ending.stops += generation.wasStopped ? 1 : 0;
    if (generation.hasStruck && mishap->kind != Kind::Stop)
      ending.struck.push_back(*mishap);
    if (!generation.error && !generation.wasStopped)
      return ending;
    if (!generation.error)
      continue;
    EXPECT_TRUE(generation.hasLostRole ||
                (mishap != nullptr && mishap->kind != Kind::Kill && mishap->kind != Kind::Stop))
        << "nothing was done to cause " << generation.error->what();
    try {
      restarts.allowOrThrow(*generation.error, generation.hasLostRole ? tools::Setback::Loss
                                                                      : tools::Setback::Failure);
    } catch (const Error &error) {
      ending.error = error;
      return ending;
    }
    restarts.begin();
  }
}

Schedule Simulation::draw(std::mt19937_64 &random, const Ending &undisturbed) const {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  const std::vector<Peer> roles = rolesOf(plan_.cluster);
  Schedule schedule{.maxRestarts = static_cast<int>(below(5)),
                    .checkpointEvery = 2 + below(6),
                    .delaySeed = random()};
  constexpr std::array kKinds{Kind::Kill,  Kind::Kill,      Kind::Kill, Kind::Kill,
                              Kind::Stall, Kind::Oversleep, Kind::Stop, Kind::Stop};
  for (int64_t count = 1 + below(3), index = 0; index < count; ++index) {
    Mishap &mishap = schedule.mishaps.emplace_back();
    mishap.kind = kKinds[below(kKinds.size())];
    mishap.role = roles[below(std::ssize(roles))];
    const bool isInCheckpoint = below(3) == 0;
    mishap.edge = isInCheckpoint ? "control.save" : "";
    // A later generation has less left to do.
    mishap.event =
        below(isInCheckpoint ? 12 : 1 + undisturbed.events.at(mishap.role) / (1 + index));
  }
  return schedule;
}

} // namespace shardc::test
