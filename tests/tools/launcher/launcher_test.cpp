#include "tests/runtime/net/helpers.h"
#include "tests/support/deadlines.h"
#include "tests/tools/launcher/scripted_roles.h"
#include "tools/launcher/launcher.h"
#include "tools/launcher/process_setup.h"

#include <llvm/Support/JSON.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>

namespace shardc::tools {
namespace {

using namespace runtime;
using namespace test;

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

  std::string play(Script script = {}) const {
    script.trainers = static_cast<int>(trainers.size());
    script.rolesFile = options.rolesFile;
    return launch(options, {.executable = "/proc/self/exe", .task = pack(script)});
  }

  std::string errorIn(Plot plot, Fault fault = Fault::Failure) const {
    return errorOf([&] { play({.plot = plot}); }, fault);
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
  EXPECT_TRUE(play({.plot = Plot::SumAndEchoText, .text = tail}) == "1trainer 0" + tail);
}

TEST_F(Launcher, ListsTheRolesAndCanRerunOnTheirPorts) {
  options.endpoints[kServer] = "127.0.7.1:0";
  const auto serverIn = [&](const std::string &list) {
    return *listedRoles(list).back().getAsObject();
  };
  const llvm::json::Object first = serverIn(play({.plot = Plot::SumAndReadRolesFile}));
  EXPECT_EQ(first.getString("role"), "server");
  EXPECT_EQ(first.getInteger("index"), 0);
  EXPECT_GT(first.getInteger("pid"), 0);
  options.endpoints[kServer] = first.getString("endpoint").value_or("");
  EXPECT_THAT(options.endpoints[kServer], ::testing::MatchesRegex("127.0.7.1:[1-9][0-9]*"));
  EXPECT_EQ(serverIn(play({.plot = Plot::SumAndReadRolesFile})).getString("endpoint"),
            options.endpoints[kServer]);
}

TEST_F(Launcher, ASecondJobRunsBesideTheFirstButNotOnItsPort) {
  // The first job's server holds still until the second job is over.
  const Script gated{.plot = Plot::SumAfterGate, .trainers = 2, .text = folder.path("gate")};
  auto first = std::async(std::launch::async, [options = options, &gated] {
    return launch(options, {.executable = "/proc/self/exe", .task = pack(gated)});
  });
  while (!std::filesystem::exists(options.rolesFile))
    ASSERT_EQ(first.wait_for(kShort / 10), std::future_status::timeout);
  const std::string taken(listedRoles(readText(options.rolesFile))
                              .back()
                              .getAsObject()
                              ->getString("endpoint")
                              .value_or(""));

  options.rolesFile = folder.path("second.json");
  EXPECT_EQ(play(), "1");
  options.endpoints[kServer] = taken;
  EXPECT_THAT(errorOf([&] { play(); }, Fault::Failure),
              AllOf(HasSubstr("server 0: "), HasSubstr(taken), HasSubstr("in use")));

  folder.write("gate", "");
  EXPECT_EQ(first.get(), "1");
}

TEST_F(Launcher, RefusesBadEndpointsBeforeItSpawns) {
  options.endpoints = {{kServer, "nonsense"}};
  EXPECT_THAT(errorOf([&] { play(); }), HasSubstr("is not an endpoint"));
  options.endpoints = {{kServer, "localhost:7000"}, {kOther, "127.0.0.1:7000"}};
  EXPECT_THAT(errorOf([&] { play(); }), HasSubstr("trainer 1 and server 0 both have"));
}

TEST_F(Launcher, RethrowsTheRootErrorWholeThoughItsEchoesComeFirst) {
  ::testing::internal::CaptureStderr();
  const std::string error = errorIn(Plot::OtherFailsAfterItsEchoes, Fault::BadInput);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(error, scriptedError().what());
}

TEST_F(Launcher, TurnsOtherExceptionsIntoFailuresOfTheRole) {
  EXPECT_THAT(errorIn(Plot::OtherThrowsNoError), HasSubstr("trainer 1: error: no threads"));
}

TEST_F(Launcher, NamesARoleThatIsKilledOrExits) {
  EXPECT_THAT(errorIn(Plot::OtherIsKilled),
              HasSubstr("trainer 1: error: this role was killed by SIGKILL"));
  EXPECT_THAT(errorIn(Plot::OtherExits), HasSubstr("trainer 1: error: this role exited early"));
}

TEST_F(Launcher, BlamesTheSuspendedTrainerAndNotTheServer) {
  std::string error;
  EXPECT_TRUE(holdsWithSomeDeadline(1, [&](Seconds deadline) {
    options.links.timeout = deadline;
    error = errorIn(Plot::OtherIsSuspended);
    return error.find("trainer 1 has stopped answering") != std::string::npos;
  })) << error;
}

TEST_F(Launcher, CloseGivesUpOnASuspendedPeerWithAFullSocket) {
  // The close is the only wait under this deadline.
  options.links.timeout = Seconds(1);
  options.links.sharesMemory = false;
  setTrainers(1);
  EXPECT_THAT(errorIn(Plot::FloodSuspendedServer),
              AllOf(HasSubstr("server 0 at"), HasSubstr("did not take the last messages")));
}

TEST_F(Launcher, GivesUpWhenEveryRoleIsSuspended) {
  options.links.timeout = kShort;
  EXPECT_THAT(errorIn(Plot::AllAreSuspended), HasSubstr("suspended"));
}

TEST_F(Launcher, GivesUpOnAStraggler) {
  options.links.timeout = kShort;
  options.roles = {kServer, kTrainer};
  options.peersOf = [](Peer) { return std::vector<Peer>(); };
  EXPECT_THAT(errorIn(Plot::ServerNeverEnds),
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
    setUpCommandProcess();
    options.stop = &stopRequestOfSignals();
    const Script script{.plot = Plot::SignalLauncher,
                        .target = reachesGroup ? -::getpid() : ::getpid(),
                        .signal = signal};
    folder.write("error", errorOf([&] { play(script); }, Fault::Failure));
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
