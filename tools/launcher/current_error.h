#pragma once

#include "ir/support/error.h"

/// Both functions are for use inside a `catch`.
namespace shardc::tools {

/// The exception that is being handled, as an Error.
Error currentError();
/// Whether the exception that is being handled is a JobStopped.
bool isJobStopped();

} // namespace shardc::tools
