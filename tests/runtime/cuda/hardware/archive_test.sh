#!/usr/bin/env bash
# Usage: archive_test.sh BUILD
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../../tools/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$root/tools/pack.sh" --build "$1" "$work/shardc.tar.gz"
cd "$work"
(($(stat -c %s shardc.tar.gz) < 50 << 20)) || fail "the archive has 50 MiB or more" "pack less"
mkdir "other place"
tar -C "other place" -xzf shardc.tar.gz
top="$work/other place/shardc-gpu"
"$top/tools/gpu_test.sh" --cpu
"$top/tools/gpu_benchmark.sh" --cpu
grep -q '^| FM | 512 | shardc | [0-9]' gpu_benchmark.log || fail "the log lacks a figure" "keep it"

# A Python whose wheels hold the libraries, a driver that only the variable reaches, and no GPU.
mkdir -p wheels/nvidia/{cu13,nccl}/lib
touch wheels/nvidia/__init__.py
if CUDA_VISIBLE_DEVICES='' LD_LIBRARY_PATH=/driver PYTHONPATH=$work/wheels \
  "$top/tools/gpu_test.sh" --log no_gpu.log >/dev/null; then
  fail "the tests passed without a GPU" "see tools/gpu_test.sh"
fi
grep -qx "LD_LIBRARY_PATH=/driver:$work/wheels/nvidia/cu13/lib:$work/wheels/nvidia/nccl/lib" no_gpu.log ||
  fail "the wheels' libraries do not follow the driver's" "see tools/gpu_steps.sh"
grep -q 'use --device cpu' no_gpu.log || fail "the log lacks the cause" "see tools/gpu_steps.sh"

if is_debian_12 && objdump -T "$top"/libexec/* "$top"/lib/* "$top"/spare/*/* |
  grep -E 'GLIBC_2\.3[5-9]'; then
  fail "these symbols need more than glibc 2.34" "avoid them, or change docs/guide/gpu.md"
fi

# The loader names each library that it starts, those opened at run time too.
log_the_loader() {
  LD_DEBUG=libs "$top/bin/shardc" run "$top/tests/fixtures/reference/deepfm/job.toml" 2>loader.log
}

log_the_loader
if grep "calling init: $top/.*libibverbs" loader.log; then
  fail "the packed libibverbs hides this machine's" "see tools/pack.sh"
fi

# On a machine that has no such library.
mkdir bare
ln -s /bin/true bare/ldconfig
PATH=$work/bare:$PATH log_the_loader
grep -q "calling init: $top/.*libhwy" loader.log ||
  fail "the packed libraries were not used" "see tools/pack.sh"
if grep 'calling init:' loader.log | grep -vF "$top" |
  grep -vE '/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s))\.so'; then
  fail "these libraries came from this machine" "pack them in tools/pack.sh"
fi
