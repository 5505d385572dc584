#include "tools/launcher/process_setup.h"

#include "tools/launcher/last_resort.h"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

namespace shardc::tools {

/// A job that runs under nohup is meant to outlive its terminal.
static bool isIgnored(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

static runtime::StopRequest requestBySignal;

runtime::StopRequest &stopRequestOfSignals() { return requestBySignal; }

/// Notes a SIGINT, and gives whether an earlier one came.
static bool isSecondInterrupt() {
  // A wrapper such as `timeout` signals its child and then their group, which is meant as one.
  constexpr std::chrono::milliseconds kSameRequest{25};
  using Clock = std::chrono::steady_clock;
  static constinit std::atomic<Clock::time_point> first{Clock::time_point()};
  const Clock::time_point now = Clock::now();
  Clock::time_point earlier;
  return !first.compare_exchange_strong(earlier, now) && now - earlier > kSameRequest;
}

static void endBy(int signal) {
  constexpr int kSignalled = 128;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(kSignalled + signal);
}

static void onStopSignal(int signal, siginfo_t *info, void * /*context*/) {
  const bool isUrgent = signal == SIGINT && isSecondInterrupt();
  if (requestBySignal.launchers == 0 && (requestBySignal.listeners == 0 || isUrgent))
    endBy(signal);
  const bool isPassedOn = info->si_code == SI_QUEUE && info->si_pid == ::getppid();
  requestBySignal.ask(isPassedOn ? info->si_value.sival_int : signal);
  if (isUrgent)
    requestBySignal.isUrgent = true;
}

void passStopSignal(pid_t role, int signal) { ::sigqueue(role, SIGTERM, {.sival_int = signal}); }

static void handleStopSignals() {
  struct sigaction action{};
  action.sa_sigaction = onStopSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  ::sigaction(SIGTERM, &action, nullptr);
  ::sigaction(SIGINT, &action, nullptr);
  if (!isIgnored(SIGHUP))
    ::sigaction(SIGHUP, &action, nullptr);

  action.sa_handler = endBy;
  action.sa_flags = SA_NODEFER;
  for (const int signal : {SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2})
    if (::getpid() == 1 && !isIgnored(signal))
      ::sigaction(signal, &action, nullptr);
}

void setUpCommandProcess() {
  handleStopSignals();
  // If SIGCHLD were inherited as ignored, the system would discard the roles' exit statuses.
  std::signal(SIGCHLD, SIG_DFL);
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  catchLastResorts();
}

void setUpRoleProcess() {
  setUpCommandProcess();
  for (const int signal : {SIGINT, SIGHUP, SIGPIPE})
    std::signal(signal, SIG_IGN);
  // The launcher has blocked the stop signals, so that none arrives ahead of these handlers.
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

} // namespace shardc::tools
