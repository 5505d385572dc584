#pragma once

#include <array>

namespace shardc::test::emulated {

/// Where a fiber, or the thread that runs it, goes on.
using Context = std::array<void *, 5>;

/// Saves the caller in `from`, and calls `body`, which must never return, on a new stack.
void startFiber(Context &from, void (*body)());
void switchFiber(Context &from, Context &to);

} // namespace shardc::test::emulated
