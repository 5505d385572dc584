#!/usr/bin/env bash
# Usage: [PYTHON=venv/bin/python] tools/gpu_check.sh [--cpu]
# Proves the CUDA back end on this machine's GPUs: the conformance suite, compute-sanitizer, and a
# benchmark beside PyTorch. The steps' limits add up to less than 8 minutes. It works in a checkout,
# and in the archive that tools/pack.sh makes. --cpu runs only what needs no GPU.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ $* == "" || $* == --cpu ]] || fail "unknown arguments: $*" "usage: tools/gpu_check.sh [--cpu]"
programs=$root/bin
if [[ -f $root/CMakeLists.txt ]]; then
  "$root/tools/build.sh" shardc gpu_conformance make_benchmark_data >&2
  programs=$build/bin
fi
export SHARDC_SOURCE_DIR=$root PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
job=$root/tests/data/reference/deepfm/job.toml
benchmark=("${PYTHON:-python3}" -B -m tools.benchmark.gpu --programs "$programs")
failed=()

# step NAME SECONDS COMMAND... goes on after a failure, since time on a GPU is scarce.
step() {
  echo "== $1"
  timeout --verbose --kill-after=2 "$2" "${@:3}" || failed+=("$1")
}

if [[ $* == --cpu ]]; then
  step "training on the CPU" 200 "$programs/shardc" run "$job" --trainers 2 --servers 1
  step "the suite's checks of its own coverage" 60 "$programs/gpu_conformance" --cpu
  step "a short benchmark on the CPU" 200 "${benchmark[@]}" --trial-on-cpu
else
  # Without a usable GPU, this says why.
  timeout --verbose 25 "$programs/shardc" run "$job" --device cuda
  step "a cluster of processes" 20 "$programs/shardc" run "$job" --devices 0,0 --servers 1
  step "the conformance suite" 100 "$programs/gpu_conformance" --gtest_brief=1
  sanitize=(compute-sanitizer --error-exitcode 1 --target-processes all)
  step memcheck 80 "${sanitize[@]}" --tool memcheck "$programs/gpu_conformance" --gtest_brief=1 \
    --gtest_filter='Ops/*'
  # Only these cases' kernels use shared memory.
  step racecheck 50 "${sanitize[@]}" --tool racecheck "$programs/gpu_conformance" --gtest_brief=1 \
    --gtest_filter='Ops/*reduce_sum*:Ops/*update_sgd_clipped'
  step "the benchmark" 190 "${benchmark[@]}"
fi

if ((${#failed[@]} > 0)); then
  printf 'failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
echo "all steps passed"
