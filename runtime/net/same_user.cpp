#include "runtime/net/same_user.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <llvm/ADT/ScopeExit.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>
#include <system_error>

namespace shardc::runtime {

static Error kernelWillNotSay(const std::string &why) {
  return failure("",
                 "the system does not tell which user is at the other end of a connection ({}), "
                 "so every role needs the same SHARDC_TOKEN",
                 why)
      .fix("set SHARDC_TOKEN to the same secret for every role");
}

/// The owner of the connected socket that has this address and this peer; see sock_diag(7).
static std::optional<uid_t> ownerOfSocket(const Endpoint &own, const Endpoint &peer) {
  const uint8_t family = own.isIpv6() ? AF_INET6 : AF_INET;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{.header = {.nlmsg_len = sizeof request,
                       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                       .nlmsg_flags = NLM_F_REQUEST},
            .body = {.sdiag_family = family,
                     .sdiag_protocol = IPPROTO_TCP,
                     .id = {.idiag_sport = htons(own.port),
                            .idiag_dport = htons(peer.port),
                            .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  ::inet_pton(family, own.address.c_str(), request.body.id.idiag_src);
  ::inet_pton(family, peer.address.c_str(), request.body.id.idiag_dst);

  struct {
    nlmsghdr header;
    union {
      inet_diag_msg found;
      nlmsgerr problem;
    };
  } reply{};
  const int kernel = ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  const auto closeKernel = llvm::make_scope_exit([&] { ::close(kernel); });
  if (kernel < 0 || ::send(kernel, &request, sizeof request, 0) < 0 ||
      ::recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) < 0)
    throw kernelWillNotSay(lastSystemError());
  if (reply.header.nlmsg_type == NLMSG_ERROR && reply.problem.error != -ENOENT)
    throw kernelWillNotSay(std::generic_category().message(-reply.problem.error));
  // The kernel falls back on a listener, and a socket that its process has closed seems root's.
  if (reply.header.nlmsg_type == NLMSG_ERROR || reply.found.idiag_state != TCP_ESTABLISHED ||
      reply.found.idiag_inode == 0)
    return std::nullopt;
  return reply.found.idiag_uid;
}

void requireOwnUser(const ChannelOptions &options, const Connection &connection) {
  if (!options.security.token.empty() || options.security.admitsAnyone)
    return;
  const Endpoint &remote = connection.remote;
  const std::optional<uid_t> user = ownerOfSocket(remote, connection.own);
  if (user == ::geteuid())
    return;
  const std::string rule =
      fmt::format("with no SHARDC_TOKEN, {} links only to processes of its own user ({})",
                  options.self.name(), ::geteuid());
  if (user)
    throw failure("", "{} belongs to another user ({}), and {}", remote.text(), *user, rule);
  throw Error(Fault::Peer, "",
              fmt::format("the system shows no process at {}, and {}", remote.text(), rule));
}

} // namespace shardc::runtime
