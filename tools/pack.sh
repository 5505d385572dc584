#!/usr/bin/env bash
# Usage: tools/pack.sh [--build FOLDER] FILE.tar.gz
# Packs shardc, the conformance suite, the samples and the benchmark, with their libraries, for a
# GPU machine that cannot build them. Unpacked there, shardc-gpu/tools/gpu_test.sh and
# gpu_benchmark.sh run them.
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
mkdir -p "$top"/{bin,libexec,lib,spare}

# Through a script, so that the packed libraries reach these programs and not the target's Python.
for program in "${programs[@]}"; do
  strip -o "$top/libexec/$program" "$build/bin/$program"
  cat >"$top/bin/$program" <<'SCRIPT'
#!/bin/sh
top=$(dirname "$(readlink -f "$0")")/..
path=$top/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
installed=$(PATH=$PATH:/usr/sbin:/sbin ldconfig -p)
for spare in "$top"/spare/*; do
  case $installed in
    *"${spare##*/} ("*) ;;
    *) path=$path:$spare ;;
  esac
done
LD_LIBRARY_PATH=$path exec "$top/libexec/${0##*/}" "$@"
SCRIPT
  chmod +x "$top/bin/$program"
done

# The C and C++ runtimes stay the target's, since its driver is loaded beside them.
ldd "$top"/libexec/* |
  awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so/ { print $3 }' |
  sort -u | xargs -d '\n' cp --target-directory="$top/lib"

# NCCL and its plugins open these too, and only the target's own work with its InfiniBand drivers.
# Each gets a folder, which is searched only where the target lacks that library.
for library in "$top"/lib/*; do
  name=${library##*/}
  if [[ $name =~ ^lib(ibverbs|rdmacm|mlx[45]|efa|nl-.*|fabric|uc[mpst]|numa|hwloc)\.so ]]; then
    mkdir "$top/spare/$name"
    mv "$library" "$top/spare/$name"
  fi
done

tar -C "$root" --exclude=__pycache__ -c LICENSE docs/guide/gpu.md samples \
  tests/fixtures/{reference,zoo,paddle/ops,paddle/pir/ops} \
  tools/{benchmark,common.sh,gpu_{steps,test,benchmark}.sh} | tar -C "$top" -x
tar -C "$staging" -czf "$staging/archive" shardc-gpu
mv "$staging/archive" "$1"
du -h "$1"
