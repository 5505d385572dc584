#pragma once

#include "tests/support/testing.h"

#include <sys/types.h>

#include <string>
#include <vector>

namespace shardc::test {

using Words = std::vector<std::string>;

struct Finished {
  /// The exit status, or 128 and the signal.
  int status = 0;
  std::string out, err;
};

/// The real `shardc`, in a process group and a working folder of its own.
class Command {
public:
  /// `environment` holds NAME=VALUE entries to add. `wrapper` is a command that runs shardc, such
  /// as `prlimit --fsize=100`.
  explicit Command(const Words &arguments, const Words &environment = {},
                   const Words &wrapper = {});
  Command(const Command &) = delete;
  Command &operator=(const Command &) = delete;
  ~Command();

  pid_t pid() const { return pid_; }
  /// Fails the test if it does not end, leaves a process running or writes to its working folder.
  Finished wait();

private:
  TempDir streams_, workingFolder_;
  pid_t pid_ = 0;
  bool isOver_ = false;
};

Finished shardc(const Words &arguments);
/// The standard output of a command that must succeed.
std::string outputOf(const Words &arguments);
/// The standard error of a command that must print no result, and exit with this status and a fix.
std::string refusalOf(const Words &arguments, int status = 2);

/// Polls until it holds, for at most four minutes, which only a hang should reach.
bool eventually(const std::function<bool()> &condition);

inline Words operator+(Words left, const Words &right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline Words onCluster(int trainers, int servers) {
  return {"--trainers", std::to_string(trainers), "--servers", std::to_string(servers)};
}

} // namespace shardc::test
