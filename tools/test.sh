#!/usr/bin/env bash
# Usage: tools/test.sh [CTEST_OPTION...]
# Builds everything and runs the tests.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${test_packages[@]}"
"$root/tools/build.sh"
cd "$root"
ctest --preset "$preset" --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" "$@"
"${PYTHON:-python3}" -c 'import torch' 2>/dev/null ||
  echo "note: skipped the Python package's tests, which need PyTorch; tools/test_wheel.sh runs them"
