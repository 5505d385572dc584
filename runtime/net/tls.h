#pragma once

#include "runtime/net/channel.h"

namespace shardc::runtime {

/// Reads the three PEM files, and refuses any that no link could be made with, which a link would
/// show only as a failed handshake.
Tls readTls(const std::string &certFile, const std::string &keyFile, const std::string &caFile);

} // namespace shardc::runtime
