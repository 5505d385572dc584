#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/sockets.h"

namespace shardc::runtime {

/// In a job with no token, asks the kernel who holds the other end of this process's connection,
/// and throws unless that is this user. The fault is Fault::Peer if nobody on this
/// machine holds it, as when the peer has just ended.
void requireOwnUser(const ChannelOptions &options, const Connection &connection);

} // namespace shardc::runtime
