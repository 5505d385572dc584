#!/usr/bin/env bash
# Usage: tools/pack.sh [--build FOLDER] FILE.tar.gz
# Packs shardc, the conformance suite, the samples and the benchmark, with their libraries, for a
# GPU machine that cannot build them. Unpacked there, shardc-gpu/tools/gpu_check.sh runs them all.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

programs=(shardc gpu_conformance make_benchmark_data)
is_built=
if [[ ${1:-} == --build && $# == 3 ]]; then
  build=$2 is_built=yes
  shift 2
fi
[[ $# == 1 && $1 == *.tar.gz ]] ||
  fail "there is no archive to write" "usage: tools/pack.sh [--build FOLDER] FILE.tar.gz"
[[ ! -e $1 ]] || fail "'$1' exists" "remove it, or name another file"
[[ -n $is_built ]] || "$root/tools/build.sh" "${programs[@]}" >&2

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
top=$staging/shardc-gpu
mkdir -p "$top"/{bin,libexec,lib}

# Through a script, so that the packed libraries reach these programs and not the target's Python.
for program in "${programs[@]}"; do
  strip -o "$top/libexec/$program" "$build/bin/$program"
  cat >"$top/bin/$program" <<'SCRIPT'
#!/bin/sh
top=$(dirname "$(readlink -f "$0")")/..
LD_LIBRARY_PATH=$top/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$top/libexec/${0##*/}" "$@"
SCRIPT
  chmod +x "$top/bin/$program"
done

# The C and C++ runtimes stay the target's, since its driver is loaded beside them.
ldd "$top"/libexec/* |
  awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so/ { print $3 }' |
  sort -u | xargs -d '\n' cp --target-directory="$top/lib"

tar -C "$root" --exclude=__pycache__ -c LICENSE docs/gpu.md samples tests/data/{reference,zoo} \
  tools/{benchmark,common.sh,gpu_check.sh} | tar -C "$top" -x
tar -C "$staging" -czf "$staging/archive" shardc-gpu
mv "$staging/archive" "$1"
du -h "$1"
