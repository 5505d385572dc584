#include "tests/runtime/net/helpers.h"
#include "tests/support/deadlines.h"
#include "tools/launcher/launcher.h"

#include <llvm/Support/JSON.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace shardc::tools {
namespace {

using namespace runtime;
using namespace test;

[[noreturn]] void sleepForever() {
  while (true)
    ::pause();
}

/// SIGSTOP takes effect later, and on each thread apart.
void suspend(pid_t pid) {
  ::kill(pid, SIGSTOP);
  for (const auto &task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid)))
    for (std::string status; std::getline(std::ifstream(task.path() / "stat"), status) &&
                             status.find(") T ") == std::string::npos;)
      std::this_thread::sleep_for(kShort / 10);
}

class Launcher : public ::testing::Test {
protected:
  Launcher() { setTrainers(2); }

  void TearDown() override {
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1) << "a role was left behind";
    EXPECT_FALSE(std::filesystem::exists(options.rolesFile));
  }

  /// One server, to which every trainer is linked.
  void setTrainers(int count) {
    trainers.clear();
    for (int index = 0; index < count; ++index)
      trainers.push_back(Peer::trainer(index));
    options.roles = trainers;
    options.roles.push_back(kServer);
  }

  /// Each trainer sends its index, and returns the sum that the server sends back.
  std::string sumIndices(Peer self, Channel &channel) const {
    channel.connect();
    std::string result;
    if (self == kServer) {
      int sum = 0;
      for (const Peer trainer : trainers)
        sum += std::stoi(receiveText(channel, trainer, "push"));
      for (const Peer trainer : trainers)
        sendText(channel, trainer, "pull", std::to_string(sum));
    } else {
      sendText(channel, kServer, "push", std::to_string(self.index));
      result = receiveText(channel, kServer, "pull");
    }
    channel.close();
    return result;
  }

  std::string runSum() const {
    return launch(options, [&](Peer self, Channel &channel) { return sumIndices(self, channel); });
  }

  /// The job's error if trainer 1 does this in place of its work.
  std::string errorIfOtherDoes(const std::function<void(Channel &)> &misdeed,
                               Fault fault = Fault::Failure) const {
    const RoleMain roleMain = [&](Peer self, Channel &channel) {
      if (self == kOther) {
        channel.connect();
        misdeed(channel);
      }
      return sumIndices(self, channel);
    };
    return errorOf([&] { launch(options, roleMain); }, fault);
  }

  static llvm::json::Array listedRoles(const std::string &text) {
    return *llvm::cantFail(llvm::json::parse(text)).getAsArray();
  }

  TempDir folder;
  std::vector<Peer> trainers;
  LaunchOptions options{
      .peersOf = [this](Peer self) { return self == kServer ? trainers : std::vector{kServer}; },
      .links = {.timeout = kLong, .startupTimeout = kLong},
      .rolesFile = folder.path("roles.json")};
};

TEST_F(Launcher, ReturnsTrainerZerosResultWhateverItsSizeAndBytes) {
  const std::string tail = std::string("\0\xff", 2) + std::string(1 << 20, 'x');
  EXPECT_TRUE(launch(options, [&](Peer self, Channel &channel) {
                return sumIndices(self, channel) + self.name() + tail;
              }) == "1trainer 0" + tail);
}

TEST_F(Launcher, RunsMoreRolesThanTheSoftDescriptorLimit) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 16;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  setTrainers(20);
  EXPECT_EQ(runSum(), "190");
}

TEST_F(Launcher, ListsTheRolesAndCanRerunOnTheirPorts) {
  options.endpoints[kServer] = "127.0.7.1:0";
  const RoleMain readList = [&](Peer self, Channel &channel) {
    sumIndices(self, channel);
    return readText(options.rolesFile);
  };
  const auto serverIn = [&](const std::string &list) {
    return *listedRoles(list).back().getAsObject();
  };
  const llvm::json::Object first = serverIn(launch(options, readList));
  EXPECT_EQ(first.getString("role"), "server");
  EXPECT_EQ(first.getInteger("index"), 0);
  EXPECT_GT(first.getInteger("pid"), 0);
  options.endpoints[kServer] = first.getString("endpoint").value_or("");
  EXPECT_THAT(options.endpoints[kServer], ::testing::MatchesRegex("127.0.7.1:[1-9][0-9]*"));
  EXPECT_EQ(serverIn(launch(options, readList)).getString("endpoint"), options.endpoints[kServer]);
}

TEST_F(Launcher, ASecondJobRunsBesideTheFirstButNotOnItsPort) {
  // The first job runs in a child, and its server holds still until the second job is over.
  std::array<int, 2> started{}, finished{};
  ASSERT_EQ(::pipe(started.data()) + ::pipe(finished.data()), 0);
  char signal = 0;
  const pid_t first = ::fork();
  if (first == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const std::string sum = launch(options, [&](Peer self, Channel &channel) {
      if (self == kServer && ::write(started[1], &signal, 1) + ::read(finished[0], &signal, 1) != 2)
        throw internalError("a pipe broke");
      return sumIndices(self, channel);
    });
    ::_exit(sum == "1" ? 0 : 1);
  }
  ::close(started[1]);
  ASSERT_EQ(::read(started[0], &signal, 1), 1);
  const std::string taken(listedRoles(readText(options.rolesFile))
                              .back()
                              .getAsObject()
                              ->getString("endpoint")
                              .value_or(""));

  options.rolesFile = folder.path("second.json");
  EXPECT_EQ(runSum(), "1");
  options.endpoints[kServer] = taken;
  EXPECT_THAT(errorOf([&] { runSum(); }, Fault::Failure),
              AllOf(HasSubstr("server 0: "), HasSubstr(taken), HasSubstr("in use")));

  ASSERT_EQ(::write(finished[1], &signal, 1), 1);
  int status = -1;
  ::waitpid(first, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Launcher, RefusesBadEndpointsBeforeItForks) {
  options.endpoints = {{kServer, "nonsense"}};
  EXPECT_THAT(errorOf([&] { runSum(); }), HasSubstr("is not an endpoint"));
  options.endpoints = {{kServer, "localhost:7000"}, {kOther, "127.0.0.1:7000"}};
  EXPECT_THAT(errorOf([&] { runSum(); }), HasSubstr("trainer 1 and server 0 both have"));
}

TEST_F(Launcher, RethrowsTheRootErrorWholeThoughItsEchoesComeFirst) {
  const Error root = badInput("a.csv:7", "bad cell '\xff'").note("job.toml", "here").fix("mend it");
  const auto failLate = [&](Channel &channel) {
    channel.abort("oops");
    throw Error(root);
  };
  ::testing::internal::CaptureStderr();
  const std::string error = errorIfOtherDoes(failLate, Fault::BadInput);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(error, root.what());
}

TEST_F(Launcher, TurnsOtherExceptionsIntoFailuresOfTheRole) {
  EXPECT_THAT(errorIfOtherDoes([](Channel &) { throw std::runtime_error("no threads"); }),
              HasSubstr("trainer 1: error: no threads"));
}

TEST_F(Launcher, NamesARoleThatIsKilledOrExits) {
  EXPECT_THAT(errorIfOtherDoes([](Channel &) { ::raise(SIGKILL); }),
              HasSubstr("trainer 1: error: this role was killed by SIGKILL"));
  EXPECT_THAT(errorIfOtherDoes([](Channel &) { ::_exit(0); }),
              HasSubstr("trainer 1: error: this role exited early"));
}

TEST_F(Launcher, BlamesTheSuspendedTrainerAndNotTheServer) {
  std::string error;
  EXPECT_TRUE(holdsWithSomeDeadline(1, [&](Seconds deadline) {
    options.links.timeout = deadline;
    error = errorIfOtherDoes([](Channel &) { ::raise(SIGSTOP); });
    return error.find("trainer 1 has stopped answering") != std::string::npos;
  })) << error;
}

TEST_F(Launcher, CloseGivesUpOnASuspendedPeerWithAFullSocket) {
  // The close is the only wait under this deadline.
  options.links.timeout = Seconds(1);
  options.links.sharesMemory = false;
  setTrainers(1);
  const RoleMain flood = [&](Peer self, Channel &channel) -> std::string {
    channel.connect();
    if (self == kServer)
      sleepForever();
    suspend(static_cast<pid_t>(
        listedRoles(readText(options.rolesFile)).back().getAsObject()->getInteger("pid").value()));
    channel.send(kServer, "flood", channel.allocate(64 << 20));
    channel.close();
    return "";
  };
  EXPECT_THAT(errorOf([&] { launch(options, flood); }, Fault::Failure),
              AllOf(HasSubstr("server 0 at"), HasSubstr("did not take the last messages")));
}

TEST_F(Launcher, GivesUpWhenEveryRoleIsSuspended) {
  options.links.timeout = kShort;
  const RoleMain stop = [](Peer, Channel &) { return std::to_string(::raise(SIGSTOP)); };
  EXPECT_THAT(errorOf([&] { launch(options, stop); }, Fault::Failure), HasSubstr("suspended"));
}

TEST_F(Launcher, GivesUpOnAStraggler) {
  options.links.timeout = kShort;
  options.roles = {kServer, kTrainer};
  options.peersOf = [](Peer) { return std::vector<Peer>(); };
  const RoleMain straggle = [](Peer self, Channel &) {
    if (self == kServer)
      sleepForever();
    return "";
  };
  EXPECT_THAT(errorOf([&] { launch(options, straggle); }, Fault::Failure),
              HasSubstr("server 0: error: this role did not follow trainer 0"));
}

struct Interruption {
  const char *name;
  int signal;
  bool reachesGroup = false;
};

class Interrupted : public Launcher, public ::testing::WithParamInterface<Interruption> {};

TEST_P(Interrupted, LeavesNoRoleAliveThoughOneIsSuspended) {
  const auto [name, signal, reachesGroup] = GetParam();
  // Orphans come to this process, so that it can see them end.
  ASSERT_EQ(::prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const pid_t launcher = ::fork();
  if (launcher == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setsid();
    std::signal(SIGHUP, SIG_DFL);
    const pid_t target = reachesGroup ? -::getpid() : ::getpid();
    const RoleMain interrupt = [&, signal = signal](Peer self, Channel &channel) -> std::string {
      channel.connect();
      if (self == kOther)
        sendText(channel, kServer, "pid", std::to_string(::getpid()));
      if (self == kServer) {
        ::kill(std::stoi(receiveText(channel, kOther, "pid")), SIGSTOP);
        ::kill(target, signal);
      }
      sleepForever();
    };
    folder.write("error", errorOf([&] { launch(options, interrupt); }, Fault::Failure));
    ::_exit(1);
  }

  int status = 0, orphans = 0;
  ASSERT_EQ(::waitpid(launcher, &status, 0), launcher);
  while (::waitpid(-launcher, nullptr, 0) > 0)
    ++orphans;
  EXPECT_NE(status, 0);
  EXPECT_EQ(orphans, signal == SIGKILL ? 3 : 0);
  if (signal == SIGKILL)
    std::filesystem::remove(options.rolesFile);
  else
    EXPECT_THAT(readText(folder.path("error")), HasSubstr("the job was stopped by SIG"));
}

INSTANTIATE_TEST_SUITE_P(
    Launcher, Interrupted,
    ::testing::Values(Interruption{.name = "Int", .signal = SIGINT},
                      Interruption{.name = "IntToGroup", .signal = SIGINT, .reachesGroup = true},
                      Interruption{.name = "Term", .signal = SIGTERM},
                      Interruption{.name = "HangUp", .signal = SIGHUP},
                      Interruption{.name = "Kill", .signal = SIGKILL}),
    [](const auto &info) { return info.param.name; });

} // namespace
} // namespace shardc::tools
