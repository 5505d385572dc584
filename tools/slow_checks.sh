#!/usr/bin/env bash
# Usage: tools/slow_checks.sh [non-unity|asan|tsan|schedules|spreads]...
# Runs the named checks that take too long for CI, or all of them.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$root"

(($# > 0)) || set -- non-unity asan tsan schedules spreads
for check in "$@"; do
  case $check in
    non-unity) SHARDC_PRESET=non-unity SHARDC_WERROR=ON tools/build.sh ;;
    asan | tsan) SHARDC_PRESET=$check tools/test.sh ;;
    schedules)
      SHARDC_PRESET=release tools/build.sh test_simulation
      SHARDC_SCHEDULES=1000 build/bin/test_simulation --gtest_filter='*EverySchedule*'
      ;;
    spreads)
      SHARDC_PRESET=release SHARDC_CUDA=ON tools/build.sh test_cuda_emulated
      SHARDC_TEST_ALL_SPREADS=1 ctest --preset release --parallel "$(nproc)" -R 'Emulated.*Spread'
      ;;
    *) fail "there is no check '$check'" "name non-unity, asan, tsan, schedules or spreads" ;;
  esac
done
