#!/usr/bin/env bash
# Usage: archive_test.sh BUILD
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../tools/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$root/tools/pack.sh" --build "$1" "$work/shardc.tar.gz"
cd "$work"
(($(stat -c %s shardc.tar.gz) < 50 << 20)) || fail "the archive has 50 MiB or more" "pack less"
mkdir "other place"
tar -C "other place" -xzf shardc.tar.gz
top="$work/other place/shardc-gpu"
"$top/tools/gpu_check.sh" --cpu

if is_debian_12 && objdump -T "$top"/libexec/* "$top"/lib/* | grep -E 'GLIBC_2\.3[5-9]'; then
  fail "these symbols need more than glibc 2.34" "avoid them, or change docs/gpu.md"
fi

# The loader names each library that it starts, those opened at run time too.
LD_DEBUG=libs "$top/bin/shardc" run "$top/tests/data/reference/deepfm/job.toml" 2>loader.log
grep -q "calling init: $top/.*libhwy" loader.log ||
  fail "the packed libraries were not used" "see tools/pack.sh"
if grep 'calling init:' loader.log | grep -vF "$top" |
  grep -vE '/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s))\.so'; then
  fail "these libraries came from this machine" "pack them in tools/pack.sh"
fi
