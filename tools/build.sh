#!/usr/bin/env bash
# Usage: tools/build.sh [TARGET...]
# Installs missing packages, then builds shardc and all tests, or only the named targets.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${build_packages[@]}"

settings=()
for name in SHARDC_WERROR SHARDC_CUDA SHARDC_ARROW SHARDC_ARROW_WHEEL; do
  [[ -z ${!name:-} ]] || settings+=("-D$name=${!name}")
done
# Once configured, Ninja runs CMake again by itself whenever that is needed.
if [[ ! -f $build/build.ninja ]] || ((${#settings[@]} > 0)); then
  cmake -S "$root" --preset "$preset" --log-level=WARNING "${settings[@]}"
fi

# Relative paths in ccache's keys let all clones share its results.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
