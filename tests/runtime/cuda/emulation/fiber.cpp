// swapcontext makes a system call at each switch, and a warp shuffle takes 64 switches. This file
// is compiled on its own, so that no caller keeps a register across one.
#include "tests/runtime/cuda/emulation/fiber.h"

#include <ucontext.h>

#include <cstddef>

namespace shardc::test::emulated {

[[gnu::noinline]] static void jumpTo(Context &to) { __builtin_longjmp(to.data(), 1); }

void switchFiber(Context &from, Context &to) {
  if (__builtin_setjmp(from.data()) == 0)
    jumpTo(to);
}

[[gnu::noinline]] static void enter(void (*body)()) {
  constexpr size_t kStackBytes = 128 << 10;
  static ucontext_t context;
  ::getcontext(&context);
  context.uc_stack = {.ss_sp = new std::byte[kStackBytes], .ss_size = kStackBytes};
  context.uc_link = nullptr;
  ::makecontext(&context, body, 0);
  ::setcontext(&context);
}

void startFiber(Context &from, void (*body)()) {
  if (__builtin_setjmp(from.data()) == 0)
    enter(body);
}

} // namespace shardc::test::emulated
