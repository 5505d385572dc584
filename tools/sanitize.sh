#!/usr/bin/env bash
# Runs the tests of the IR, the passes, the kernels and the readers under AddressSanitizer and
# UndefinedBehaviorSanitizer, and the in-process cluster, the input workers, the links and the
# collectives under ThreadSanitizer.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$root"
# The emulated GPU's tests run under AddressSanitizer in the release build already.
unset SHARDC_CUDA

# run_suites PRESET FOLDER...
run_suites() {
  local folders=("${@:2}") IFS='|'
  SHARDC_PRESET=$1 tools/build.sh "${folders[@]/#/test_}"
  ctest --preset "$1" --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" -L "^(${folders[*]})\$"
}

run_suites asan core forms job import passes kernels data
run_suites tsan simulation arrow net collective
