#include "tests/support/command/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

namespace shardc::test {

static std::vector<char *> pointersTo(Words &words) {
  std::vector<char *> pointers;
  for (std::string &word : words)
    pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Command::Command(const Words &arguments, const Words &environment, const Words &wrapper) {
  // Roles that outlive the command become ours, so that we can tell when they have ended.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  Words words = wrapper + Words{SHARDC_BINARY} + arguments, variables = environment;
  for (char *const *variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, workingFolder_.path().c_str());
  for (const auto &[stream, name] :
       {std::pair(STDOUT_FILENO, "out"), std::pair(STDERR_FILENO, "err")})
    ::posix_spawn_file_actions_addopen(&actions, stream, streams_.path(name).c_str(),
                                       O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int problem = ::posix_spawnp(&pid_, words.front().c_str(), &actions, &attributes,
                                     pointersTo(words).data(), pointersTo(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (problem != 0)
    throw failure(words.front(), "cannot start: error {}", problem);
}

Command::~Command() {
  if (isOver_)
    return;
  ::kill(-pid_, SIGKILL);
  while (::waitpid(-pid_, nullptr, 0) > 0) {
  }
}

bool eventually(const std::function<bool()> &condition) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 4min;
  for (; !condition(); std::this_thread::sleep_for(2ms))
    if (std::chrono::steady_clock::now() > deadline)
      return false;
  return true;
}

Finished Command::wait() {
  int status = 0;
  EXPECT_TRUE(eventually([&] { return ::waitpid(pid_, &status, WNOHANG) == pid_; })) << "it hangs";
  isOver_ = eventually([&] { return ::waitpid(-pid_, nullptr, WNOHANG) < 0; });
  EXPECT_TRUE(isOver_) << "it left a process running";
  EXPECT_TRUE(std::filesystem::is_empty(workingFolder_.path()));
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = readText(streams_.path("out")),
          .err = readText(streams_.path("err"))};
}

Finished shardc(const Words &arguments) { return Command(arguments).wait(); }

std::string outputOf(const Words &arguments) {
  const Finished finished = shardc(arguments);
  EXPECT_EQ(finished.status, 0) << finished.err;
  return finished.out;
}

std::string refusalOf(const Words &arguments, int status) {
  const Finished finished = shardc(arguments);
  EXPECT_EQ(finished.status, status) << finished.err;
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, AllOf(HasSubstr("error: "), HasSubstr("\nfix: ")));
  return finished.err;
}

} // namespace shardc::test
