#pragma once

#include "runtime/roles/stop_request.h"

#include <sys/types.h>

/// Settings that belong to a whole process. Only the command and spawned roles make them, first
/// thing in `main`; a library call never does.
namespace shardc::tools {

/// Catches the last resorts, raises the soft limit on open files to the hard one, and lets SIGTERM,
/// SIGINT and SIGHUP make `stopRequestOfSignals`. While that request has no listener these signals
/// end the process, as a second SIGINT does unless a launcher must clean up first. The same holds
/// for PID 1, which the system spares every signal that it does not handle.
void setUpCommandProcess();
/// The same, but a role ignores the signals that a terminal sends to the whole process group. The
/// launcher answers those for all roles.
void setUpRoleProcess();

runtime::StopRequest &stopRequestOfSignals();

/// Makes a spawned role's stop request, in the name of `signal`.
void passStopSignal(pid_t role, int signal);

} // namespace shardc::tools
