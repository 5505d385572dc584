// Uneven data, ports, proxies and signals, with real processes on loopback.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace shardc::test {
namespace {

using testing::FloatEq;

/// A loopback port that this test holds.
class Listener {
public:
  explicit Listener(uint16_t port = 0)
      : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    const int on = 1;
    ::setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    if (::bind(socket_, generic, size) == 0 && ::listen(socket_, 8) == 0 &&
        ::getsockname(socket_, generic, &size) == 0)
      port_ = ntohs(address.sin_port);
  }
  Listener(const Listener &) = delete;
  Listener &operator=(const Listener &) = delete;
  ~Listener() { ::close(socket_); }

  bool isListening() const { return port_ != 0; }
  std::string endpoint() const { return fmt::format("127.0.0.1:{}", port_); }
  bool wasDialled() const { return ::accept(socket_, nullptr, nullptr) >= 0; }

private:
  int socket_;
  uint16_t port_ = 0;
};

class Processes : public testing::TestWithParam<std::string> {
protected:
  static Words inMode(int trainers, int servers) {
    return onCluster(trainers, servers) + Words{"--mode", GetParam()};
  }

  /// Only `sync` gives PyTorch's numbers, but every mode must use every row.
  static void expectWholeRun(const char *name, const std::string &out, const Finished &run) {
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(numberAt(parseJson(run.out), "examples"), name == std::string("deepfm") ? 516 : 500);
    if (GetParam() == "sync")
      expectReference(name, weightsIn(out), run.out);
  }

  /// One step of SGD at 0.1 on w * 1, so that w ends at 0.2 times the mean label.
  Words runOn(const Words &files) const {
    return Words{"run", SmallJob{.train = "batch = 8"}.write(dir), "--json", "--out",
                 dir.path("out")} +
           inMode(4, 2) + Words{"--train"} + files;
  }

  void expectMeanLabel(const Words &files, int rows, float mean) const {
    EXPECT_EQ(numberAt(parseJson(outputOf(runOn(files))), "examples"), rows);
    const float w = weightsIn(dir.path("out")).at("w").at(0);
    EXPECT_THAT(w, GetParam() == "sync" ? testing::Matcher<float>(FloatEq(0.2F * mean))
                                        : testing::Gt(0));
  }

  /// Runs until it is stopped.
  Words endlessRun() const {
    return Words{"run", SmallJob{.train = "epochs = 100_000_000"}.write(dir), "--out",
                 dir.path("out")} +
           inMode(3, 2);
  }

  /// Waits until training is under way.
  llvm::json::Array runningRoles() const {
    EXPECT_TRUE(eventually([&] { return std::filesystem::exists(dir.path("out/metrics.jsonl")); }));
    return *parseJson(readText(dir.path("out/roles.json"))).getAsArray();
  }

  pid_t pidOf(const char *role, int index) const {
    for (const llvm::json::Value &entry : runningRoles())
      if (entry.getAsObject()->getString("role") == role && numberAt(entry, "index") == index)
        return static_cast<pid_t>(numberAt(entry, "pid"));
    throw failure("roles.json", "it lists no {} {}", role, index);
  }

  TempDir dir;
};

TEST_P(Processes, OneFileServesFourTrainers) {
  expectMeanLabel({dir.write("a", "x,label\n1,1\n1,2\n1,4\n1,8\n1,10\n")}, 5, 5);
}

TEST_P(Processes, AFileWithNoRowsAddsNothing) {
  expectMeanLabel({dir.write("a", "x,label\n1,1\n1,2\n"), dir.write("b", "x,label\n"),
                   dir.write("c", "x,label\n1,9\n")},
                  3, 4);
}

TEST_P(Processes, IdleTrainersAddNothingToTheMean) {
  expectMeanLabel({dir.write("a", "x,label\n1,1\n1,5\n")}, 2, 3);
}

TEST_P(Processes, NoRowAtAllNamesTheFiles) {
  EXPECT_THAT(refusalOf(runOn({dir.write("a.csv", "x,label\n"), dir.write("b.csv", "")})),
              AllOf(HasSubstr("a.csv"), HasSubstr("b.csv")));
}

TEST_P(Processes, ATakenPortIsNamed) {
  const Listener taken;
  EXPECT_THAT(refusalOf({"run", SmallJob().write(dir), "--mode", GetParam(), "--server-endpoints",
                         taken.endpoint()},
                        1),
              AllOf(HasSubstr(taken.endpoint()), HasSubstr("in use")));
}

TEST_P(Processes, AJobRunsAgainOnTheSamePorts) {
  const std::string endpoints = [] {
    const Listener first, second;
    return first.endpoint() + "," + second.endpoint();
  }();
  for (int run = 0; run < 2; ++run)
    EXPECT_THAT(outputOf({"run", SmallJob().write(dir), "--mode", GetParam(), "--trainers", "2",
                          "--server-endpoints", endpoints}),
                HasSubstr("1 step"));
}

TEST_P(Processes, TwoJobsAtOnceNeitherCollideNorJoin) {
  const auto run = [&](const char *name) {
    return Words{"run", referenceFile(name), "--json", "--out", dir.path(name)} + inMode(2, 2);
  };
  Command first(run("deepfm")), second(run("two_tower"));
  const Finished deepfm = first.wait(), twoTower = second.wait();
  expectWholeRun("deepfm", dir.path("deepfm"), deepfm);
  expectWholeRun("two_tower", dir.path("two_tower"), twoTower);
}

TEST_P(Processes, ProxyVariablesChangeNothing) {
  const Listener proxy;
  Words variables{"no_proxy=", "NO_PROXY="};
  for (const char *name :
       {"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"})
    variables.push_back(fmt::format("{}=http://{}", name, proxy.endpoint()));
  const Words run{"run", referenceFile("deepfm"), "--json", "--out", dir.path("out")};
  const Finished finished = Command(run + inMode(2, 2), variables).wait();
  expectWholeRun("deepfm", dir.path("out"), finished);
  EXPECT_FALSE(proxy.wasDialled());
}

// Command::wait checks that no role is left, here and for every job that finishes.
TEST_P(Processes, ASignalToTheLauncherAloneEndsEveryRole) {
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    SCOPED_TRACE(signal);
    std::filesystem::remove_all(dir.path("out"));
    Command job(endlessRun());
    const llvm::json::Array roles = runningRoles();
    ASSERT_EQ(roles.size(), 5);
    ::kill(job.pid(), signal);
    EXPECT_NE(job.wait().status, 0);
    for (const llvm::json::Value &role : roles) {
      const std::string endpoint = role.getAsObject()->getString("endpoint").value_or("").str();
      EXPECT_TRUE(Listener(std::stoi(endpoint.substr(endpoint.rfind(':') + 1))).isListening());
    }
  }
}

TEST_P(Processes, AKilledRoleIsNamed) {
  Command job(endlessRun());
  ::kill(pidOf("server", 1), SIGKILL);
  const Finished finished = job.wait();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("server 1"));
}

TEST_P(Processes, ASilentRoleIsNamedWhenTheTimeoutRunsOut) {
  Command job(endlessRun() + Words{"--timeout", "5", "--startup-timeout", "200"});
  ::kill(pidOf("trainer", 1), SIGSTOP);
  const Finished finished = job.wait();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("trainer 1"));
}

TEST_P(Processes, ShareMemoryUnlessTheTransportIsTcp) {
  for (const std::string transport : {"auto", "tcp"}) {
    std::filesystem::remove_all(dir.path("out"));
    Command job(endlessRun() + Words{"--transport", transport});
    std::ifstream maps(fmt::format("/proc/{}/maps", pidOf("trainer", 0)));
    int mapped = 0;
    for (std::string line; std::getline(maps, line);)
      mapped += line.find("/memfd:shardc-") == std::string::npos ? 0 : 1;
    // Its own, and that of the four other roles.
    EXPECT_EQ(mapped, transport == "auto" ? 5 : 0);
    ::kill(job.pid(), SIGINT);
    job.wait();
  }
}

TEST_P(Processes, ARunHoldsItsFolder) {
  const Words run{"run", SmallJob{.train = "epochs = 100_000_000"}.write(dir), "--out",
                  dir.path("out")};
  const Command job(run);
  EXPECT_EQ(pidOf("trainer", 0), job.pid()) << "a local run lists itself";
  EXPECT_THAT(refusalOf(run + inMode(1, 1)), HasSubstr("another run"));
}

INSTANTIATE_TEST_SUITE_P(Modes, Processes, testing::Values("sync", "async", "geo"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test
