#pragma once

#include "tests/runtime/cuda/emulation/machine.h"
#include "tests/support/testing.h"

namespace shardc::test {

/// For tests that change the emulated machine.
class EmulatedMachine : public testing::Test {
protected:
  ~EmulatedMachine() override { machine = {}; }

  emulated::Machine &machine = emulated::machine();
};

} // namespace shardc::test
