#pragma once

#include "ir/support/error.h"
#include "runtime/metrics/events.h"

#include <sys/types.h>

/// With --caller, the command works for the program that started it, such as the Python package.
namespace shardc::tools {

/// From now on, events and errors are lines of JSON, and the caller's end asks for a stop.
void workForCaller(pid_t caller);
bool hasCaller();

/// Both write to standard error, for the caller or for a person.
void report(const Error &error);
void report(const Diagnostic &diagnostic);

} // namespace shardc::tools
