#!/usr/bin/env bash
# Usage: tools/wheel.sh
# Builds a wheel that holds its own shared libraries, into build-wheel/dist, and prints its path.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${build_packages[@]}" python3-venv
use_python_packages auditwheel==6.8.2 patchelf==0.19.3.0

dist=$root/build-wheel/dist
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
rm -rf "$dist"
# CMake's own name for the compiler, so that ccache finds the objects of tools/build.sh.
CXX=${CXX:-c++} pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$plain" "$root" >&2
auditwheel repair --wheel-dir "$dist" "$plain"/*.whl 2>"$plain/log" ||
  fail "auditwheel could not repair the wheel: $(tail -n 5 "$plain/log")" "build it on Debian 12"
echo "$dist"/*.whl
