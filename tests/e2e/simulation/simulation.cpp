#include "tests/e2e/simulation/simulation.h"

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "tools/launcher/restarts.h"

#include <llvm/ADT/STLExtras.h>

#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

static thread_local std::function<void()> onFsync;

/// Takes the place of the system's in this program. No power is lost here, so it syncs nothing.
extern "C" int fsync(int /*descriptor*/) {
  if (onFsync)
    onFsync();
  return 0;
}

namespace shardc::test {

using namespace runtime;
using Kind = Mishap::Kind;

namespace {

/// Not an Error, so that no handler in the runtime can act on it.
struct Killed : std::exception {};

constexpr std::string_view kProgressEdge = "progress";

bool isOneOf(const Mishap *mishap, std::initializer_list<Kind> kinds) {
  return mishap != nullptr && llvm::is_contained(kinds, mishap->kind);
}

/// All roles, from their start to their ends.
class Generation {
public:
  Generation(const TrainingSetup &setup, int64_t number, const Mishap *mishap, uint64_t delaySeed)
      : setup_(setup), number_(number), mishap_(mishap), delays_(delaySeed),
        hasDelays_(delaySeed != 0), roles_(rolesOf(setup.plan.cluster)), running_(roles_.size()) {}

  void run() {
    InProcessNetwork network;
    std::vector<std::jthread> threads;
    threads.reserve(roles_.size());
    for (const Peer role : roles_)
      threads.emplace_back([this, role, &network] { live(role, network); });
  }

  std::optional<Error> error, stop, refusal;
  bool hasStruck = false, hasLostRole = false;
  RunResult result;
  std::map<Peer, int64_t> events;

private:
  using Lock = std::unique_lock<std::mutex>;

  void tap(Peer self, ChannelTap &channel) {
    channel.onSend = [this, self](Peer, std::string_view edge, Payload &) {
      onEvent(self, edge);
      return true;
    };
    channel.onReceive = [this, self](Peer, std::string_view edge, const Payload &) {
      onEvent(self, edge);
    };
    channel.onSupervise = [this, self](std::string_view work) { onEvent(self, work); };
    channel.onProgress = [this, self, main = std::this_thread::get_id()] {
      if (std::this_thread::get_id() == main) {
        onEvent(self, kProgressEdge);
        return;
      }
      // A stall stops the thread that speaks for a role at its disk too.
      Lock lock(mutex_);
      awaitEndOfStall(lock, self);
    };
    onFsync = [this, self] { onEvent(self, kSyncEdge); };
  }

  void live(Peer self, InProcessNetwork &network) {
    ChannelTap channel(network.join({.self = self,
                                     .peers = peersOf(setup_.plan.cluster, self),
                                     .timeout = setup_.timeout,
                                     .startupTimeout = Seconds(120),
                                     .generation = number_}));
    tap(self, channel);
    TrainingSetup setup = setup_;
    bool hasStarted = false;
    setup.onStarted = [&] { hasStarted = true; };
    if (isOneOf(mishap_, {Kind::Stop}) && self == mishap_->role)
      setup.stopRequest = &request_;
    try {
      const auto device = makeCpuDevice(1);
      if (self.role == ir::Role::Server)
        runServer(setup, self, channel, *device);
      else if (const auto own = runTrainer(setup, self, channel, *device, setup.plan))
        result = *own;
    } catch (const JobStopped &thrown) {
      keepRoot(stop, thrown);
    } catch (const Error &thrown) {
      // A file that is changed before a trainer has checked it is refused, with nothing to save.
      if (!hasStarted && thrown.fault() == Fault::BadInput)
        keepRoot(refusal, thrown);
      keepRoot(error, thrown.place().empty() ? thrown.at(self.name()) : thrown);
      channel.abort(thrown.cause());
    } catch (const Killed &) {
      keepRoot(error, failure(self.name(), "this role was killed"));
    }
    const Lock lock(mutex_);
    --running_;
    ended_.notify_all();
  }

  void keepRoot(std::optional<Error> &root, const Error &thrown) {
    const Lock lock(mutex_);
    if (!root || (root->fault() == Fault::Peer && thrown.fault() != Fault::Peer))
      root = thrown;
  }

  void awaitEndOfStall(Lock &lock, Peer self) {
    if (hasStruck && isOneOf(mishap_, {Kind::Stall}) && self == mishap_->role)
      ended_.wait(lock, [&] { return running_ == 1; });
  }

  void onEvent(Peer self, std::string_view edge) {
    Lock lock(mutex_);
    ++events[self];
    Seconds delay(hasDelays_ && delays_() % 32 == 0 ? 1e-6 * static_cast<double>(delays_() % 2000)
                                                    : 0);
    if (mishap_ != nullptr && self == mishap_->role) {
      if (edge.find(mishap_->edge) != std::string_view::npos && victimEvents_++ == mishap_->event)
        delay += strike();
      awaitEndOfStall(lock, self);
      if (hasStruck && isOneOf(mishap_, {Kind::Kill, Kind::Stall})) {
        hasLostRole = true;
        throw Killed();
      }
      if (hasStruck && mishap_->kind == Kind::Drift)
        delay += driftAt(edge);
    }
    lock.unlock();
    std::this_thread::sleep_for(delay);
  }

  /// Gives the time for which the role is held up.
  Seconds strike() {
    hasStruck = true;
    const std::string &file = jobOf(setup_.plan).data.train.front();
    switch (mishap_->kind) {
    case Kind::Oversleep:
    case Kind::SlowDisk:
      return 2.5 * setup_.timeout;
    case Kind::Stop:
      request_.signal = SIGTERM;
      // Longer than the roles take to look for a request, or the job would often be over first.
      return Seconds(0.03);
    case Kind::GrowData:
      std::ofstream(file, std::ios::app) << lastRowsOf(file);
      break;
    case Kind::CutData:
      std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
      break;
    case Kind::ReplaceData:
      std::ofstream(file + ".new") << readText(file) << lastRowsOf(file);
      std::filesystem::rename(file + ".new", file);
      break;
    default:
      break;
    }
    return {};
  }

  static std::string lastRowsOf(const std::string &file) {
    const std::string text = readText(file);
    return text.substr(text.find('\n', text.size() / 2) + 1);
  }

  /// No single step may take a timeout. A trainer at its own pace shows progress once in each.
  Seconds driftAt(std::string_view edge) {
    const bool isApart = setup_.plan.cluster.isAsynchronous();
    if (drifted_ > 3 * setup_.timeout || (isApart && edge != kProgressEdge))
      return {};
    const Seconds delay = setup_.timeout / (isApart ? 3 : 30);
    drifted_ += delay;
    return delay;
  }

  const TrainingSetup &setup_;
  int64_t number_;
  const Mishap *mishap_;
  std::mt19937_64 delays_;
  bool hasDelays_;
  std::vector<Peer> roles_;
  StopRequest request_;

  std::mutex mutex_;
  std::condition_variable ended_;
  size_t running_;
  int64_t victimEvents_ = 0;
  Seconds drifted_{0};
};

/// The id is a row's first character, and the label its last.
std::string withBadRow(std::string rows, const Mishap &mishap) {
  size_t start = rows.find('\n') + 1;
  for (int64_t row = 0; row < mishap.event; ++row)
    start = rows.find('\n', start) + 1;
  if (mishap.kind == Kind::BadId)
    rows[start] = '9';
  else
    rows[rows.find('\n', start) - 1] = 'x';
  return rows;
}

int64_t newestStepIn(const std::string &out) {
  return hasCheckpoint(out) ? checkpointSteps(out).back() : 0;
}

} // namespace

Simulation::Simulation(const SmallJob &job, const ir::Cluster &cluster)
    : rows_(job.rows), plan_(compile(job.write(dir_), cluster)) {}

TrainingSetup Simulation::setupFor(const Schedule &schedule, const Mishap *mishap,
                                   const std::string &out) const {
  dir_.write("rows.csv",
             isOneOf(mishap, {Kind::BadLabel, Kind::BadId}) ? withBadRow(rows_, *mishap) : rows_);
  TrainingSetup setup = prepareTraining(plan_);
  setup.outDir = out;
  if (schedule.checkpointEvery > 0)
    setup.checkpointEvery = schedule.checkpointEvery;
  else
    setup.checkpointPeriod = Seconds(0.001);
  setup.timeout = isOneOf(mishap, {Kind::Stall, Kind::Oversleep, Kind::Drift, Kind::SlowDisk})
                      ? schedule.timeout
                      : Seconds(120);
  return setup;
}

Ending Simulation::run(const Schedule &schedule, const std::string &out) const {
  Ending ending;
  const tools::LaunchOptions options{.maxRestarts = schedule.maxRestarts,
                                     .onRestart = [&](int, const Error &error) {
                                       ending.restarts.emplace_back(error, newestStepIn(out));
                                     }};
  tools::Restarts restarts(options);
  for (size_t number = 0;; ++number) {
    const Mishap *mishap = number < schedule.mishaps.size() ? &schedule.mishaps[number] : nullptr;
    const TrainingSetup setup = setupFor(schedule, mishap, out);
    Generation generation(setup, static_cast<int64_t>(number), mishap,
                          schedule.delaySeed * (number + 1));
    generation.run();
    ending.result = generation.result;
    ending.events = generation.events;
    if (generation.hasStruck || isOneOf(mishap, {Kind::BadLabel, Kind::BadId}))
      ending.struck.push_back(*mishap);
    if (!generation.error && !generation.stop)
      return ending;

    if (generation.refusal) {
      generation.stop = generation.refusal;
      generation.error.reset();
    }
    const bool mayStop = isOneOf(
        mishap, {Kind::Stop, Kind::CutData, Kind::ReplaceData, Kind::BadLabel, Kind::BadId});
    const bool mayFail = generation.hasLostRole || isOneOf(mishap, {Kind::Stall, Kind::Oversleep});
    if (generation.error ? !mayFail : !mayStop) {
      ending.error = generation.error ? generation.error : generation.stop;
      ending.isUnprovoked = true;
      return ending;
    }
    if (!generation.error) {
      ending.stops.emplace_back(*generation.stop, newestStepIn(out));
      continue;
    }
    try {
      restarts.allowOrThrow(*generation.error, generation.hasLostRole ? tools::EndCause::Loss
                                                                      : tools::EndCause::Failure);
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
  constexpr std::array<int64_t, 8> kIntervals{0, 2, 3, 4, 5, 7, 1000, 1000};
  Schedule schedule{.maxRestarts = static_cast<int>(below(5)),
                    .checkpointEvery = kIntervals[below(kIntervals.size())],
                    .delaySeed = random()};
  // A bad row is there from the start.
  if (below(4) == 0)
    schedule.mishaps.push_back(
        {.kind = rows_.starts_with("item") && below(2) == 0 ? Kind::BadId : Kind::BadLabel,
         .event = below(std::ranges::count(rows_, '\n') - 1)});
  constexpr std::array kKinds{Kind::Kill,       Kind::Kill,     Kind::Kill,     Kind::Stall,
                              Kind::Oversleep,  Kind::Stop,     Kind::Stop,     Kind::Drift,
                              Kind::Drift,      Kind::SlowDisk, Kind::GrowData, Kind::CutData,
                              Kind::ReplaceData};
  for (int64_t count = 1 + below(3), index = 0; index < count; ++index) {
    Mishap mishap{.kind = kKinds[below(kKinds.size())], .role = roles[below(std::ssize(roles))]};
    if (mishap.kind == Kind::Drift)
      mishap.role = Peer::trainer(static_cast<int>(below(plan_.cluster.trainers)));
    // A later generation has less left to do.
    mishap.event = below(1 + undisturbed.events.at(mishap.role) / (1 + index));
    if (mishap.kind == Kind::SlowDisk) {
      // Only trainer 0 and the servers write in every mode.
      mishap.role = mishap.role.role == ir::Role::Trainer ? kChief : mishap.role;
      mishap.edge = kSyncEdge;
      mishap.event = below(mishap.role == kChief ? 5 : 2);
    } else if (mishap.kind == Kind::Drift) {
      mishap.event /= 4;
    } else if (below(3) == 0) {
      mishap.edge = "control.save";
      mishap.event = below(12);
    }
    schedule.mishaps.push_back(mishap);
  }
  return schedule;
}

} // namespace shardc::test
