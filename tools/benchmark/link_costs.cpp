// Usage: link_costs bare|shardc TRAINERS SERVERS STEPS
// Prints, as role_costs.py does, what messages cost with nothing else: in each step, each trainer
// writes a request to every server, and reads their replies. `bare` has blocking TCP sockets.
// `shardc` takes fixed ports, so it needs a network of its own.
#include "ir/support/files.h"
#include "runtime/net/listener.h"
#include "tools/benchmark/arguments.h"

#include <llvm/ADT/STLExtras.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <functional>
#include <vector>

namespace shardc::tools {

using runtime::Peer;

constexpr ssize_t kMessageBytes = 200;

static void check(bool succeeded) {
  if (!succeeded)
    throw failure("", "a system call failed: {}", lastSystemError());
}

static std::array<int, 2> connectedPair() {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0), on = 1;
  sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto *address = reinterpret_cast<sockaddr *>(&loopback);
  socklen_t size = sizeof loopback;
  const int caller = ::socket(AF_INET, SOCK_STREAM, 0);
  check(listener >= 0 && caller >= 0 && ::bind(listener, address, size) == 0 &&
        ::listen(listener, 1) == 0 && ::getsockname(listener, address, &size) == 0 &&
        ::connect(caller, address, size) == 0);
  const std::array ends{caller, ::accept(listener, nullptr, nullptr)};
  ::close(listener);
  for (const int end : ends)
    check(::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
  return ends;
}

namespace {

struct Cluster {
  std::vector<Peer> trainers, servers;
  int64_t steps = 0;

  const std::vector<Peer> &peersOf(Peer self) const {
    return self.role == ir::Role::Trainer ? servers : trainers;
  }

  void play(Peer self, const auto &write, const auto &read) const {
    for (int64_t half = 0; half < 2 * steps; ++half)
      for (const Peer peer : peersOf(self))
        if ((half % 2 == 0) == (self.role == ir::Role::Trainer))
          write(peer);
        else
          read(peer);
  }
};

} // namespace

static std::function<void(Peer)> onBareSockets(const Cluster &cluster) {
  std::map<Peer, std::vector<int>> sockets;
  for (const Peer trainer : cluster.trainers)
    for (const Peer server : cluster.servers) {
      const auto [caller, callee] = connectedPair();
      sockets[trainer].push_back(caller);
      sockets[server].push_back(callee);
    }
  return [&cluster, sockets](Peer self) {
    const std::vector<int> &own = sockets.at(self);
    std::array<char, kMessageBytes> bytes{};
    cluster.play(
        self,
        [&](Peer to) {
          check(::write(own[to.index], bytes.data(), kMessageBytes) == kMessageBytes);
        },
        [&](Peer from) {
          check(::recv(own[from.index], bytes.data(), kMessageBytes, MSG_WAITALL) == kMessageBytes);
        });
  };
}

static std::function<void(Peer)> onChannels(const Cluster &cluster) {
  std::map<Peer, runtime::Endpoint> endpoints;
  uint16_t port = 7000;
  for (const Peer role : llvm::concat<const Peer>(cluster.trainers, cluster.servers))
    endpoints[role].port = port++;
  return [&cluster, endpoints](Peer self) {
    const auto channel =
        runtime::Listener(endpoints.at(self), {.token = "a benchmark"})
            .open({.self = self, .peers = cluster.peersOf(self), .sharesMemory = false}, endpoints);
    channel->connect();
    cluster.play(
        self, [&](Peer to) { channel->send(to, "step", channel->allocate(kMessageBytes)); },
        [&](Peer from) { channel->receive(from, "step"); });
    channel->close();
  };
}

static std::vector<pid_t> start(const std::vector<Peer> &roles,
                                const std::function<void(Peer)> &play) {
  std::vector<pid_t> started;
  for (const Peer role : roles) {
    check(started.emplace_back(::fork()) >= 0);
    if (started.back() == 0) {
      play(role);
      ::_exit(0);
    }
  }
  return started;
}

static double cpuSecondsOf(const std::vector<pid_t> &roles) {
  double seconds = 0;
  for (const pid_t role : roles) {
    int status = 0;
    rusage usage{};
    check(::wait4(role, &status, 0, &usage) == role && status == 0);
    for (const timeval &time : {usage.ru_utime, usage.ru_stime})
      seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  }
  return seconds;
}

static void measure(llvm::ArrayRef<char *> arguments) {
  const std::string_view kind = arguments.size() == 5 ? arguments[1] : "";
  if (kind != "bare" && kind != "shardc")
    throw badInput("", "usage: link_costs bare|shardc TRAINERS SERVERS STEPS");
  Cluster cluster{.steps = positiveArgument(arguments[4])};
  for (int index = 0; index < positiveArgument(arguments[2]); ++index)
    cluster.trainers.push_back(Peer::trainer(index));
  for (int index = 0; index < positiveArgument(arguments[3]); ++index)
    cluster.servers.push_back(Peer::server(index));
  const auto play = kind == "bare" ? onBareSockets(cluster) : onChannels(cluster);
  const std::vector<pid_t> servers = start(cluster.servers, play),
                           trainers = start(cluster.trainers, play);
  const auto steps = static_cast<double>(cluster.steps);
  fmt::print("{{\"trainer_seconds\": {}, \"server_seconds\": {}}}\n",
             cpuSecondsOf(trainers) / steps / static_cast<double>(trainers.size()),
             cpuSecondsOf(servers) / steps);
}

} // namespace shardc::tools

int main(int count, char **arguments) try {
  shardc::tools::measure({arguments, arguments + count});
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
