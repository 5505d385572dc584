#pragma once

#include "ir/support/error.h"
#include "runtime/net/channel.h"
#include "runtime/net/endpoint.h"
#include "runtime/roles/stop_request.h"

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
  /// Where roles will serve /metrics, so that no link takes those ports first.
  std::map<runtime::Peer, runtime::Endpoint> metricsEndpoints;
  std::function<std::vector<runtime::Peer>(runtime::Peer)> peersOf;
  /// What the channels of all roles share. Each gets its own `self`, `peers` and `generation`.
  runtime::ChannelOptions links;
  /// Where to list the roles, as JSON, while they run. Empty for nowhere.
  std::string rolesFile;
  int maxRestarts = 0;
  /// Called before the roles start again, with the error that ended them.
  std::function<void(int generation, const Error &)> onRestart;
  /// Null if nothing can ask the job to stop.
  runtime::StopRequest *stop = nullptr;
  /// Whether a request to stop is left to trainer 0, which saves a checkpoint and then ends the
  /// job.
  bool savesOnStop = false;
  /// Null, or the list that collects the last words of roles that fail. The launcher gives spawned
  /// roles a few seconds to send theirs. A restart empties the list.
  std::vector<std::string> *lastWords = nullptr;
};

/// The program that spawned roles run. Its `main` calls `liveAsRoleIfSpawned`.
struct RoleProgram {
  /// A path, or a name to look up on the PATH.
  std::string executable;
  /// Bytes for every role, which never appear on a command line.
  std::string task;
  /// Open files that every role inherits, under the same numbers.
  std::vector<int> descriptors;
  /// Called each time that all roles have been spawned.
  std::function<void()> onSpawned = [] {};
  /// Gets what the roles `tell`, on the launcher's thread.
  std::function<void(const std::string &)> onNews = [](const std::string &) {};
};

/// Runs each role in a process of its own, links them, and returns what trainer 0 returned.
/// If any role fails, or the job is asked to stop, it throws the first error that was no echo of
/// another, unless it may restart all roles instead. No role outlives the call or the caller.
///
/// The call touches no signal and no limit, and waits only for its own children, so several threads
/// may each launch a job.
std::string launch(const LaunchOptions &options, const RoleProgram &program);

/// Runs one role in this process, while something else starts the others. `options.endpoints` holds
/// the endpoints of all roles, and `options.links` the job's id. A role that loses a peer and may
/// restart waits for the job to form again. `work` closes the channel itself.
void joinAs(runtime::Peer self, const LaunchOptions &options,
            llvm::function_ref<void(runtime::Channel &)> work);

} // namespace shardc::tools
