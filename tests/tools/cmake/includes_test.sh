#!/usr/bin/env bash
# Usage: includes_test.sh CMAKE
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../tools/common.sh"

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
check=("$1" "-DROOT=$tree" -P "$root/tools/cmake/CheckIncludes.cmake")

mkdir -p "$tree"/ir/{a,b,c}
printf '#include "ir/%s.h"\n' a/own b/b c/c >"$tree/ir/a/a.cpp"
printf '#include "ir/c/c.h"\n' >"$tree/ir/b/b.h"
"${check[@]}"

printf '#include "ir/a/own.h"\n' >"$tree/ir/c/c.h"
if "${check[@]}" 2>"$tree/errors"; then
  fail "a cycle of three folders passed" "mend CheckIncludes.cmake"
fi
grep -F 'ir/a/a.cpp includes ir/b/b.h' "$tree/errors"
grep -F 'ir/b/b.h includes ir/c/c.h' "$tree/errors"
grep -F 'ir/c/c.h includes ir/a/own.h' "$tree/errors"
