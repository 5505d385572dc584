// These handlers allocate, which is safe enough: their signals come from the faulting thread
// itself, and never return to it.
#include "tools/launcher/last_resort.h"

#include "ir/support/mapped_pages.h"
#include "ir/support/system_limits.h"
#include "tools/launcher/current_error.h"

#include <llvm/Support/ErrorHandling.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

namespace shardc::tools {

/// Held back under a limit on memory, so that there is room to report running into it.
constexpr size_t kSpareBytes = size_t{2} << 20;
static void *spareMemory = MAP_FAILED;

static std::function<void(const Error &)> &lastReporter() {
  static std::function<void(const Error &)> reporter = [](const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
  };
  return reporter;
}

static void *mapUntouched(size_t bytes) {
  return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                -1, 0);
}

[[noreturn]] static void endWith(llvm::function_ref<Error()> makeError) {
  // Several threads may fail alike, and the first one speaks.
  static std::atomic<pid_t> speaker = 0;
  if (pid_t first = 0; !speaker.compare_exchange_strong(first, ::gettid())) {
    while (first != ::gettid())
      ::pause();
    ::_exit(1);
  }
  if (spareMemory != MAP_FAILED)
    ::munmap(spareMemory, kSpareBytes);
  const Error error = makeError();
  lastReporter()(error);
  ::_exit(error.exitStatus());
}

static void dieOf(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

static void onBusError(int signal, siginfo_t *info, void *) {
  if (info->si_code == BUS_ADRERR)
    if (const std::optional<Error> error = lostMappingAt(info->si_addr))
      endWith([&] { return *error; });
  dieOf(signal);
}

/// Some libraries abort, or use the null pointer, when they get no memory.
static void onCrashUnderLimit(int signal) {
  constexpr size_t kAmpleBytes = size_t{32} << 20;
  if (mapUntouched(kAmpleBytes) == MAP_FAILED)
    endWith(outOfMemory);
  dieOf(signal);
}

void catchLastResorts() {
  // The write then fails with EFBIG, as one to a full disk does with ENOSPC.
  std::signal(SIGXFSZ, SIG_IGN);

  struct sigaction onBus{};
  onBus.sa_sigaction = onBusError;
  onBus.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &onBus, nullptr);

  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  std::set_terminate([] {
    if (std::current_exception())
      endWith(currentError);
    std::abort();
  });

  if (underMemoryLimit().empty())
    return;
  // glibc would set aside 64 MiB of the limit for each thread that allocates.
  ::mallopt(M_ARENA_MAX, 1);
  spareMemory = mapUntouched(kSpareBytes);
  std::signal(SIGABRT, onCrashUnderLimit);
  std::signal(SIGSEGV, onCrashUnderLimit);
}

void reportLastResortsTo(std::function<void(const Error &)> reporter) {
  lastReporter() = std::move(reporter);
}

} // namespace shardc::tools
