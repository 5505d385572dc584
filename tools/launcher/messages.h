#pragma once

#include "ir/support/error.h"
#include "ir/support/packing.h"
#include "runtime/net/channel.h"
#include "runtime/net/endpoint.h"

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

/// What the launcher and a spawned role tell each other. The launcher sends its version and an
/// Assignment, the role reports where it listens, and the launcher sends the endpoints of all
/// roles. The role's last report says how it ended.
namespace shardc {
namespace tools {

/// The first argument of a spawned role's command line. The second is its socket's descriptor.
inline constexpr const char *kRoleArgument = "internal-role";

/// The release of this code. Packed values mean the same only within one release.
const char *launcherVersion();

/// What all roles get alike. It holds the job's secrets, and may be too large for a socket's
/// buffer, so it travels in an InheritedFile.
struct Briefing {
  runtime::ChannelOptions links;
  std::vector<runtime::Peer> roles;
  std::string task;
};

struct Assignment {
  runtime::Peer self;
  std::vector<runtime::Peer> peers;
  runtime::Endpoint endpoint;
  int generation = 0;
  pid_t launcher = 0;
  int briefingDescriptor = -1;
};

struct Report {
  using Clock = std::chrono::steady_clock;
  enum class Kind : uint8_t { Listening, News, Done, Failed, Stopped };

  Kind kind = Kind::Failed;
  std::string text; ///< The endpoint, the news, the result, or a failed role's last words.
  std::optional<Error> error;
  /// All processes of a machine share this clock.
  Clock::time_point time = Clock::now();

  std::string encode() const;
  static Report decode(std::string_view message);
};

} // namespace tools

SHARDC_PACKED_FIELDS(runtime::Tls, cert, key, ca);
SHARDC_PACKED_FIELDS(runtime::Security, token, tls, admitsAnyone);
SHARDC_PACKED_FIELDS(runtime::ChannelOptions, self, peers, jobId, timeout, startupTimeout,
                     generation, fingerprint, security, sharesMemory, usesUcx);
SHARDC_PACKED_FIELDS(runtime::Endpoint, address, port);
SHARDC_PACKED_FIELDS(tools::Briefing, links, roles, task);
SHARDC_PACKED_FIELDS(tools::Assignment, self, peers, endpoint, generation, launcher,
                     briefingDescriptor);

} // namespace shardc
