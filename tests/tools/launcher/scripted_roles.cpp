#include "tests/tools/launcher/scripted_roles.h"

#include "tests/runtime/net/helpers.h"
#include "tools/launcher/spawned_role.h"

#include <llvm/Support/JSON.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace shardc::tools {
namespace {

using namespace runtime;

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

void misbehave(Plot plot, Channel &channel) {
  if (plot == Plot::OtherFailsAfterItsEchoes) {
    channel.abort("oops");
    throw scriptedError();
  }
  if (plot == Plot::OtherThrowsNoError)
    throw std::runtime_error("no threads");
  if (plot == Plot::OtherExits)
    ::_exit(0);
  if (plot == Plot::OtherIsKilled || plot == Plot::OtherIsSuspended)
    ::raise(plot == Plot::OtherIsKilled ? SIGKILL : SIGSTOP);
}

std::string sumIndices(const Script &script, Peer self, Channel &channel) {
  channel.connect();
  if (self == kOther)
    misbehave(script.plot, channel);
  std::string result;
  if (self == kServer) {
    while (script.plot == Plot::SumAfterGate && !std::filesystem::exists(script.text))
      std::this_thread::sleep_for(kShort / 10);
    int sum = 0;
    for (int index = 0; index < script.trainers; ++index)
      sum += std::stoi(receiveText(channel, Peer::trainer(index), "push"));
    for (int index = 0; index < script.trainers; ++index)
      sendText(channel, Peer::trainer(index), "pull", std::to_string(sum));
  } else {
    sendText(channel, kServer, "push", std::to_string(self.index));
    result = receiveText(channel, kServer, "pull");
  }
  channel.close();
  return result;
}

void floodServer(const Script &script, Peer self, Channel &channel) {
  channel.connect();
  if (self == kServer)
    sleepForever();
  const llvm::json::Value roles =
      llvm::cantFail(llvm::json::parse(test::readText(script.rolesFile)));
  suspend(static_cast<pid_t>(roles.getAsArray()->back().getAsObject()->getInteger("pid").value()));
  channel.send(kServer, "flood", channel.allocate(64 << 20));
  channel.close();
}

[[noreturn]] void signalLauncher(const Script &script, Peer self, Channel &channel) {
  channel.connect();
  if (self == kOther)
    sendText(channel, kServer, "pid", std::to_string(::getpid()));
  if (self == kServer) {
    ::kill(std::stoi(receiveText(channel, kOther, "pid")), SIGSTOP);
    ::kill(script.target, script.signal);
  }
  sleepForever();
}

std::string followScript(SpawnedRole &role) {
  const auto script = unpack<Script>(role.takeTask());
  const Peer self = role.self();
  Channel &channel = role.openChannel();
  switch (script.plot) {
  case Plot::SumAndEchoText:
    return sumIndices(script, self, channel) + self.name() + script.text;
  case Plot::SumAndReadRolesFile:
    sumIndices(script, self, channel);
    return test::readText(script.rolesFile);
  case Plot::FloodSuspendedServer:
    floodServer(script, self, channel);
    return "";
  case Plot::AllAreSuspended:
    return std::to_string(::raise(SIGSTOP));
  case Plot::ServerNeverEnds:
    if (self == kServer)
      sleepForever();
    return "";
  case Plot::SignalLauncher:
    signalLauncher(script, self, channel);
  default:
    return sumIndices(script, self, channel);
  }
}

} // namespace
} // namespace shardc::tools

int main(int argc, char **argv) {
  shardc::tools::liveAsRoleIfSpawned({argv, argv + argc}, shardc::tools::followScript);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
