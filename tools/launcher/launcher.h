#pragma once

#include "runtime/channel/channel.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shardc::tools {

struct LaunchOptions {
  /// Trainer 0 is among them.
  std::vector<runtime::Peer> roles;
  /// Fixed addresses, as HOST:PORT. Every other role gets a free loopback port.
  std::map<runtime::Peer, std::string> endpoints;
  std::function<std::vector<runtime::Peer>(runtime::Peer)> peersOf;
  runtime::Seconds timeout{60};
  /// Where to list the roles, as JSON, while they run. Empty for nowhere.
  std::string rolesFile;
};

/// A role's work. It calls connect() and close() on the channel itself.
using RoleMain = std::function<std::string(runtime::Peer, runtime::Channel &)>;

/// Runs each role in a process of its own, linked over gRPC, and returns what trainer 0 returned.
/// If any role fails, or SIGINT, SIGTERM or SIGHUP arrives, it throws the error that came first
/// and was no echo of another. No role outlives the call, or the caller.
///
/// It forks without exec, so the caller must have no threads and must never have used gRPC.
std::string launch(const LaunchOptions &options, const RoleMain &roleMain);

/// Runs trainer 0 in this process, with no peers and no port.
std::string runAlone(const std::string &rolesFile, const RoleMain &roleMain);

} // namespace shardc::tools
