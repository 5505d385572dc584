#pragma once

#include "ir/support/error.h"

#include <functional>

namespace shardc::tools {

/// Turns into errors what would otherwise end the process with a signal and no cause: a file over
/// `ulimit -f`, a mapped file that shrinks, an exception that no thread catches, and a library that
/// crashes as it runs into `ulimit -v`. Call it first, before there are threads.
void catchLastResorts();

/// Sets who is told of such an error, just before the process exits. By default it is printed.
void reportLastResortsTo(std::function<void(const Error &)> reporter);

} // namespace shardc::tools
