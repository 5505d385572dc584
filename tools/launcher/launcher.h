#pragma once

#include "ir/support/error.h"
#include "runtime/net/channel.h"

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
  /// What the channels of all roles share. Each gets its own `self`, `peers` and `generation`.
  runtime::ChannelOptions links;
  /// Where to list the roles, as JSON, while they run. Empty for nowhere.
  std::string rolesFile;
  int maxRestarts = 0;
  /// Called in the launcher each time that it has forked all roles.
  std::function<void()> onForked = [] {};
  /// Called before the roles start again, with the error that ended them.
  std::function<void(int generation, const Error &)> onRestart;
  /// Whether SIGTERM, SIGHUP and a first SIGINT are left to trainer 0, which saves a checkpoint and
  /// then ends the job.
  bool savesOnSignal = false;
  /// Null, or where a role leaves its last words before it throws. Those of a forked role are
  /// brought to the same list in the launcher, which gives all roles a few seconds for that. A
  /// restart empties the list.
  std::vector<std::string> *lastWords = nullptr;
};

/// A role's work. It calls connect() and close() on the channel itself.
using RoleMain = std::function<std::string(runtime::Peer, runtime::Channel &)>;

/// Runs each role in a process of its own, linked over gRPC, and returns what trainer 0 returned.
/// If any role fails, or SIGINT, SIGTERM or SIGHUP arrives, it throws the error that came first
/// and was no echo of another, unless it may restart all roles instead. No role outlives the call,
/// or the caller.
///
/// A role with no peers gets no port and, unless it may be restarted, runs in this process.
///
/// It forks without exec, so the caller must have no threads and must never have used gRPC.
std::string launch(const LaunchOptions &options, const RoleMain &roleMain);

/// Runs one role in this process, while something else starts the others. `options.endpoints` holds
/// those of all roles, and `options.links` the job's id. When it loses a peer and may restart, it
/// waits for the job to form again.
std::string joinAs(runtime::Peer self, const LaunchOptions &options, const RoleMain &roleMain);

} // namespace shardc::tools
