#pragma once

#include "runtime/net/channel.h"

namespace shardc::runtime {

/// Reads the three PEM files, and refuses any that no link could be made with: gRPC would say only
/// that it cannot listen or connect.
Tls readTls(const std::string &certFile, const std::string &keyFile, const std::string &caFile);

} // namespace shardc::runtime
