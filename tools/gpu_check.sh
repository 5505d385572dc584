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

# same_as_on_cpu CASE FLAG... trains a reference case on GPUs 0 and 1, as processes.
same_as_on_cpu() {
  local run=("$programs/shardc" run "$root/tests/data/reference/$1/job.toml" --json "${@:2}")
  echo "== NCCL between processes: $*"
  { timeout 5 "${run[@]}" --trainers 2 && timeout --verbose 18 "${run[@]}" --devices 0,1; } |
    "${PYTHON:-python3}" -c 'import json, sys
cpu, gpu = (json.loads(line)["test"]["loss"] for line in sys.stdin)
print(f"test loss {gpu}, and {cpu} on the CPU")
sys.exit(not abs(gpu - cpu) <= 1e-4)' || failed+=("NCCL between processes: $*")
}

if [[ $* == --cpu ]]; then
  step "training on the CPU" 200 "$programs/shardc" run "$job" --trainers 2 --servers 1
  step "the suite's checks of its own coverage" 60 "$programs/gpu_conformance" --cpu
  step "a short benchmark on the CPU" 200 "${benchmark[@]}" --trial-on-cpu
else
  # Without a usable GPU, this says why.
  timeout --verbose 25 "$programs/shardc" run "$job" --device cuda
  step "a cluster of processes" 20 "$programs/shardc" run "$job" --devices 0,0 --servers 1
  visible=${CUDA_VISIBLE_DEVICES:-0}
  one_gpu=(env "CUDA_VISIBLE_DEVICES=${visible%%,*}")
  suite=("$programs/gpu_conformance" --gtest_brief=1)
  step "the conformance suite" 75 "${one_gpu[@]}" "${suite[@]}"
  sanitize=("${one_gpu[@]}" compute-sanitizer --error-exitcode 1 --target-processes all)
  step memcheck 60 "${sanitize[@]}" --tool memcheck "${suite[@]}" --gtest_filter='Ops/*'
  # Only these cases' kernels use shared memory.
  step racecheck 30 "${sanitize[@]}" --tool racecheck "${suite[@]}" \
    --gtest_filter='Ops/*reduce_sum*:Ops/*update_sgd_clipped'
  step "the benchmark" 170 "${benchmark[@]}"
  if [[ $("${suite[@]}" --gtest_filter=None) != "GPUs: 1"$'\n'* ]]; then
    same_as_on_cpu batch_norm --mode allreduce
    same_as_on_cpu deepfm --mode hybrid --servers 1
    # Last, and apart: the suite's ranks are threads, which CUDA may make wait for each other.
    step "the suite on several GPUs" 40 "${suite[@]}" \
      --gtest_filter='Collectives.*:TwoGpus.*:*Stages*:*_allreduce'
  fi
fi

if ((${#failed[@]} > 0)); then
  printf 'failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
echo "all steps passed"
