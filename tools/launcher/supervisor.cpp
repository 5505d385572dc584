#include "tools/launcher/supervisor.h"

#include "ir/support/files.h"
#include "runtime/roles/topology.h"
#include "tools/launcher/process_setup.h"

#include <llvm/ADT/STLExtras.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace shardc::tools {

using runtime::kChief;
using runtime::Seconds;
using Clock = Report::Clock;

/// Starting and loading the plan take a while on a busy machine, however short a step's
/// timeout is.
constexpr Seconds kLeastStartUpTime{10};
/// How long to wait for the error behind an echo, or for last words.
constexpr Seconds kRootErrorGrace{5};
/// On top of the timeout, for a role to free its memory and exit.
constexpr Seconds kExitTime{2};

Supervisor::~Supervisor() {
  for (const Role &role : roles_)
    if (!role.isReaped)
      ::kill(role.pid, SIGKILL);
  for (const Role &role : roles_)
    if (!role.isReaped)
      while (::waitpid(role.pid, nullptr, 0) < 0 && errno == EINTR) {
      }
}

/// Gives 0 or an errno. The role's name is on its command line only for `ps` to show.
static int spawnRole(pid_t &pid, const RoleProgram &program, const Assignment &assignment,
                     int socket) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  // A descriptor that is copied onto itself stays open across exec, in the child alone.
  for (const int descriptor : {socket, assignment.briefingDescriptor})
    ::posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);
  for (const int descriptor : program.descriptors)
    ::posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);

  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    ::sigaddset(&blocked, signal);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &blocked);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  std::array<std::string, 4> words{"shardc", kRoleArgument, std::to_string(socket),
                                   assignment.self.name()};
  std::array<char *, 5> arguments{};
  llvm::transform(words, arguments.begin(), [](std::string &word) { return word.data(); });
  const int problem = ::posix_spawnp(&pid, program.executable.c_str(), &actions, &attributes,
                                     arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return problem;
}

void Supervisor::start(const Assignment &assignment) {
  auto [ours, theirs] = ControlSocket::makePair();
  ours.send(launcherVersion());
  ours.send(pack(assignment));
  pid_t pid = 0;
  const int problem = errno = spawnRole(pid, program_, assignment, theirs.descriptor());
  if (problem == EAGAIN || problem == ENOMEM)
    throw failure(assignment.self.name(), "cannot start a process: {}", lastSystemError())
        .fix("use fewer roles, or raise `ulimit -u`");
  if (problem != 0)
    throw failure(program_.executable, "cannot run this as a role: {}", lastSystemError())
        .fix("name the `shardc` executable of this release, or put it on the PATH");
  roles_.push_back({.peer = assignment.self, .pid = pid, .socket = std::move(ours)});
}

void Supervisor::awaitListening() {
  awaitAll(
      std::max(options_.links.startupTimeout.value_or(timeout_), kLeastStartUpTime),
      [](const Role &role) { return role.endpoint.has_value(); }, "did not start listening");
}

const Supervisor::Role &Supervisor::chief() const {
  return *llvm::find_if(roles_, [](const Role &role) { return role.peer == kChief; });
}

EndCause Supervisor::endCause() const {
  if (stopSignal_ != 0 || stopped_)
    return EndCause::Final;
  if (hasLostRole_ || llvm::any_of(roles_, [](const Role &role) { return role.isStopped; }))
    return EndCause::Loss;
  const bool hasStarted =
      roles_.size() == options_.roles.size() &&
      llvm::all_of(roles_, [](const Role &role) { return role.endpoint.has_value(); });
  return hasStarted ? EndCause::Failure : EndCause::Final;
}

std::string Supervisor::awaitEnd() {
  const auto isRunning = [](const Role &role) { return !role.isReaped && !role.isStopped; };
  const auto hasEnded = [&] { return chief().result || rootError_; };

  // While any role runs, its own deadlines see to those that do not.
  while (!hasEnded()) {
    if (llvm::any_of(roles_, isRunning))
      collectReports();
    else if (!waitUntil(timeout_, [&] { return hasEnded() || llvm::any_of(roles_, isRunning); }))
      throw failure(kChief.name(), "this role has been suspended for {:g} s, and no other runs",
                    timeout_.count())
          .fix("suspend the launcher along with its roles, as Ctrl-Z does, or raise --timeout");
  }
  awaitAll(
      timeout_ + kExitTime, [](const Role &role) { return role.isReaped; },
      fmt::format("did not follow {} to its end", kChief.name()));
  if (stopped_)
    throw Error(*stopped_);
  return chief().result.value_or("");
}

void Supervisor::awaitAll(Seconds limit, Condition holds, std::string_view otherwise) {
  waitUntil(limit, [&] { return rootError_ || llvm::all_of(roles_, holds); });
  throwIfFailed();
  // A role that is merely waiting for a suspended one is not the one to name.
  auto late =
      llvm::find_if(roles_, [&](const Role &role) { return !holds(role) && role.isStopped; });
  if (late == roles_.end())
    late = llvm::find_if_not(roles_, holds);
  if (late != roles_.end())
    throw failure(late->peer.name(), "this role {} in {:g} s", otherwise, limit.count())
        .fix("check whether it was suspended or the machine is overloaded, or raise --timeout");
}

void Supervisor::throwIfFailed() {
  waitUntil(kRootErrorGrace, [&] {
    return !rootError_ || (rootError_->fault() != Fault::Peer && options_.lastWords == nullptr) ||
           llvm::all_of(roles_, [](const Role &role) { return role.isReaped || role.hasFailed; });
  });
  if (rootError_)
    throw Error(*rootError_);
}

bool Supervisor::waitUntil(Seconds limit, llvm::function_ref<bool()> isDone) {
  constexpr Seconds kLongestRound{0.5};
  for (Seconds left = limit; left > Seconds::zero() && !isDone();) {
    const Clock::time_point start = Clock::now();
    collectReports();
    // Any longer time was spent suspended along with the roles, and does not count.
    left -= std::min<Seconds>(Clock::now() - start, kLongestRound);
  }
  return isDone();
}

void Supervisor::followStopRequest() {
  const int signal = options_.stop != nullptr ? options_.stop->signal.load() : 0;
  if (signal == 0)
    return;
  const bool isNew = std::exchange(stopSignal_, signal) == 0;
  if (!options_.savesOnStop || options_.stop->isUrgent)
    throw runtime::stoppedUnsaved(signal);
  if (isNew && !chief().isReaped)
    passStopSignal(chief().pid, signal);
}

// SIGCHLD belongs to the caller's process, so the supervisor asks after its children in each round.
// A role that ends closes its socket, which cuts the round short.
void Supervisor::collectReports() {
  constexpr int kRoundMilliseconds = 50, kExitMilliseconds = 1;
  int patience = kRoundMilliseconds;
  std::vector<pollfd> watched;
  for (const Role &role : roles_) {
    watched.push_back({.fd = role.socket.descriptor(), .events = POLLIN});
    if (role.socket.descriptor() < 0 && !role.isReaped)
      patience = kExitMilliseconds;
  }
  ::poll(watched.data(), watched.size(), patience);

  followStopRequest();
  for (auto [role, entry] : llvm::zip_equal(roles_, watched)) {
    if (entry.revents != 0)
      readReports(role);
    checkProcess(role);
  }
}

void Supervisor::readReports(Role &role) {
  while (const std::optional<std::string> message = role.socket.tryReceive()) {
    Report report = Report::decode(*message);
    if (report.kind == Report::Kind::Stopped && (!stopped_ || stopped_->fault() == Fault::Peer))
      stopped_ = report.error;
    if (report.kind == Report::Kind::Failed) {
      noteFailure(role, *report.error, report.time);
      if (options_.lastWords != nullptr && !report.text.empty())
        options_.lastWords->push_back(std::move(report.text));
    } else if (report.kind == Report::Kind::Listening) {
      role.endpoint = std::move(report.text);
    } else if (report.kind == Report::Kind::News) {
      program_.onNews(report.text);
    } else {
      role.result = std::move(report.text);
    }
  }
}

static Error killedBy(int signal) {
  const Error error = failure("", "this role was killed by {}", runtime::signalName(signal));
  if (llvm::is_contained({SIGSEGV, SIGILL, SIGFPE, SIGABRT}, signal))
    return error.fix("this is a bug in shardc; please report it with the job and the model");
  if (signal == SIGKILL)
    return error.fix("if nobody sent that signal, the machine ran out of memory; `shardc explain` "
                     "shows what each role needs, and `max_rows` bounds a hashed table");
  return error.fix("find out what sent that signal, then run the job again");
}

void Supervisor::checkProcess(Role &role) {
  while (!role.isReaped) {
    int status = 0;
    const pid_t changed = ::waitpid(role.pid, &status, WNOHANG | WUNTRACED | WCONTINUED);
    if (changed == 0)
      return;
    role.isStopped = changed > 0 && WIFSTOPPED(status);
    if (changed < 0)
      noteExit(role, std::nullopt);
    else if (WIFEXITED(status) || WIFSIGNALED(status))
      noteExit(role, status);
  }
}

// There is no status if the caller ignores SIGCHLD, or has reaped the role itself.
void Supervisor::noteExit(Role &role, std::optional<int> status) {
  role.isReaped = true;
  readReports(role);
  followStopRequest();
  const int signal = status && WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
  const bool hasVanished = !status && !role.result && !role.hasFailed;
  hasLostRole_ |= signal != 0 || hasVanished;
  // A role that has nothing to save, not yet or not any more, just ends on SIGTERM.
  if ((signal == SIGTERM || hasVanished) && stopSignal_ != 0)
    throw runtime::stoppedUnsaved(stopSignal_);
  if (signal != 0)
    noteFailure(role, killedBy(signal), Clock::now());
  else if (hasVanished)
    noteFailure(role,
                failure("", "this role ended without a report")
                    .fix("leave SIGCHLD at its default to learn what ended it"),
                Clock::now());
  else if (status && (WEXITSTATUS(*status) != 0 || !role.result))
    noteFailure(role,
                failure("", "this role exited early, with status {}", WEXITSTATUS(*status))
                    .fix("look above for a message from a library that it uses"),
                Clock::now());
}

void Supervisor::noteFailure(Role &role, const Error &error, Clock::time_point time) {
  if (std::exchange(role.hasFailed, true))
    return;
  if (rootError_ && std::pair(rootError_->fault() == Fault::Peer, rootTime_) <=
                        std::pair(error.fault() == Fault::Peer, time))
    return;
  rootError_ = error.place().empty() ? error.at(role.peer.name()) : error;
  rootTime_ = time;
}

} // namespace shardc::tools
