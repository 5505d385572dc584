#pragma once

#include "runtime/net/endpoint.h"
#include "tools/launcher/launcher.h"
#include "tools/launcher/report.h"

namespace shardc::tools {

/// Inside a handler: the exception as an Error, and whether it is a JobStopped.
Error currentError();
bool isJobStopped();

/// The whole life of a forked role: bind, report the endpoint, learn everyone's (in the order of
/// `options.roles`), run `roleMain`, report how that went, and exit.
[[noreturn]] void liveAsRole(runtime::Peer self, const runtime::Endpoint &endpoint,
                             const LaunchOptions &options, const RoleMain &roleMain,
                             ControlSocket &launcher) noexcept;

} // namespace shardc::tools
