#pragma once

#include "runtime/channel/endpoint.h"
#include "tools/launcher/launcher.h"
#include "tools/launcher/report.h"

namespace shardc::tools {

/// The whole life of a forked role: bind, report the endpoint, learn everyone's (in the order of
/// `options.roles`), run `roleMain`, report how that went, and exit.
[[noreturn]] void liveAsRole(runtime::Peer self, const runtime::Endpoint &endpoint,
                             const std::string &jobId, const LaunchOptions &options,
                             const RoleMain &roleMain, ControlSocket &launcher) noexcept;

} // namespace shardc::tools
