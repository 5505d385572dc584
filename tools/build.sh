#!/usr/bin/env bash
# Usage: tools/build.sh [TARGET...]
# Installs missing packages, then builds shardc and all tests, or only the named targets.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${build_packages[@]}"

# Once configured, Ninja runs CMake again by itself whenever that is needed.
if [[ ! -f $build/build.ninja || -n ${SHARDC_WERROR:-}${SHARDC_CUDA:-} ]]; then
  cmake -S "$root" --preset "$preset" --log-level=WARNING \
    ${SHARDC_WERROR:+"-DSHARDC_WERROR=$SHARDC_WERROR"} ${SHARDC_CUDA:+"-DSHARDC_CUDA=$SHARDC_CUDA"}
fi

# Relative paths in ccache's keys let all clones share its results.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
