#pragma once

#include "ir/support/error.h"

#include <string>

namespace shardc {

/// ", under `ulimit -v 200000`" where this process's memory has such a limit, and else empty.
std::string underMemoryLimit();

Error outOfMemory();

/// Whether std::thread threw this exception because the system refused to start a thread.
bool isRefusedThread(const std::exception &exception);
/// `why` is the system's message.
Error cannotStartThread(std::string_view why);

} // namespace shardc
