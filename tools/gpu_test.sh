#!/usr/bin/env bash
# Usage: [PYTHON=venv/bin/python] [SHARDC_TEST_DATA=FOLDER] tools/gpu_test.sh [--cpu] [--log FILE]
# Tests the CUDA back end on this machine's GPUs, in under 10 minutes. It works in a checkout, and
# in the archive that tools/pack.sh makes. --cpu runs only what needs no GPU.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/gpu_steps.sh"

# These four are commands of steps, and so run in a shell of their own.

# lands_on_pytorch CASE FLAG... trains a reference case, and compares its test loss.
lands_on_pytorch() {
  local case=$root/tests/fixtures/reference/$1 result
  result=$("$programs/shardc" run "$case/job.toml" --json "${@:2}")
  "$python" -c 'import json, sys
ours, theirs = (json.load(file)["test"]["loss"] for file in (sys.stdin, open(sys.argv[1])))
print(f"test loss {ours}, and {theirs} in PyTorch")
sys.exit(not abs(ours - theirs) <= 1e-4)' "$case/expected.json" <<<"$result"
}

# resumes_with_the_same_bits FLAG...
resumes_with_the_same_bits() {
  local run=("$programs/shardc" run "$root/tests/fixtures/reference/deepfm/job.toml" "$@") each
  "${run[@]}" --out "$work/whole"
  "${run[@]}" --out "$work/parts" --steps 5
  "${run[@]}" --out "$work/parts" --resume
  for each in whole parts; do
    "$programs/shardc" export "$work/$each" -o "$work/$each.safetensors"
  done
  cmp "$work"/{whole,parts}.safetensors
}

# two_ranks_on_one_gpu FLAG... NCCL refuses two ranks on a GPU unless they seem to be on two hosts.
two_ranks_on_one_gpu() {
  local endpoints
  endpoints=$("$python" -c 'import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(",".join(f"127.0.0.1:{server.getsockname()[1]}" for server in servers))')
  local flags=(--mode allreduce --trainer-endpoints "$endpoints" --role trainer "$@")
  SHARDC_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
  export SHARDC_TOKEN NCCL_IB_DISABLE=1
  NCCL_HOSTID=second "$programs/shardc" run "$root/tests/fixtures/reference/batch_norm/job.toml" \
    "${flags[@]}" --index 1 &
  trap 'kill $! 2>/dev/null || true' EXIT
  NCCL_HOSTID=first lands_on_pytorch batch_norm "${flags[@]}" --index 0
  wait $!
  trap - EXIT
}

# reaches_the_census_auc FOLDER FLAG...
reaches_the_census_auc() {
  local result
  result=$("$programs/shardc" run "$root/tests/fixtures/reference/census/job.toml" --json \
    --train "$1/adult.data" --test "$1/adult.test" "${@:2}")
  "$python" -c 'import json, sys
auc = json.load(sys.stdin)["test"]["auc"]
print(f"test AUC {auc}")
sys.exit(not auc >= 0.905)' <<<"$result"
}

export -f lands_on_pytorch resumes_with_the_same_bits two_ranks_on_one_gpu reaches_the_census_auc
call=(bash -euo pipefail -c '"$@"' bash)

test_the_commands() {
  local two=(--trainers 2 --servers 1) adult=${SHARDC_TEST_DATA:-}/public/data/adult
  [[ $device == cpu ]] || two+=(--devices "0,0")
  # The first start reads all of cuBLAS from the disk.
  step "training" 90 "${call[@]}" lands_on_pytorch deepfm --device "$device"
  step "a cluster of processes" 20 "${call[@]}" lands_on_pytorch deepfm "${two[@]}"
  step "a cluster that resumes" 45 "${call[@]}" resumes_with_the_same_bits "${two[@]}"
  if [[ -n ${SHARDC_TEST_DATA:-} ]]; then
    step "the census" 60 "${call[@]}" reaches_the_census_auc "$adult" --device "$device"
  else
    echo "== the census is skipped: it needs UCI Adult in \$SHARDC_TEST_DATA/public/data/adult"
  fi
}

test_one_gpu() {
  local one_gpu=(env "CUDA_VISIBLE_DEVICES=$first_gpu")
  step "the conformance suite" 150 "${one_gpu[@]}" "${suite[@]}" \
    --gtest_filter='-LargeTable.*:*Census*'
  step "a table of over 2^31 floats" 60 "${one_gpu[@]}" "${suite[@]}" --gtest_filter='LargeTable.*'
}

test_several_gpus() {
  step "NCCL between processes, in allreduce" 30 "${call[@]}" \
    lands_on_pytorch batch_norm --mode allreduce --devices 0,1
  step "NCCL between processes, in hybrid" 30 "${call[@]}" \
    lands_on_pytorch deepfm --mode hybrid --servers 1 --devices 0,1
  step "NCCL between processes, in sharded" 30 "${call[@]}" \
    lands_on_pytorch deepfm --mode sharded --devices 0,1
  # Apart: the suite's ranks are threads, which CUDA may make wait for each other.
  step "the suite on several GPUs" 60 "${suite[@]}" \
    --gtest_filter='Collectives.*:TwoGpus.*:*Stages*:*Nccl:*IdsThatAreOnTheGpu:*_allreduce'
}

sanitize() {
  local sanitizer=(env "CUDA_VISIBLE_DEVICES=$first_gpu" "PATH=$PATH:/usr/local/cuda/bin"
    compute-sanitizer --error-exitcode 1 --target-processes all)
  # These cases cover the kernels that use shared memory.
  step racecheck 60 "${sanitizer[@]}" --tool racecheck "${suite[@]}" \
    --gtest_filter='Ops/*reduce_sum*:Ops/*update_sgd_clipped:Ops/*layer_norm:Ops/*spilled*'
  # Last, since it also instruments cuBLAS, and may need all the time that is left.
  step memcheck 300 "${sanitizer[@]}" --tool memcheck "${suite[@]}" --gtest_filter='Ops/*:RowSums.*'
}

test_all() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  export root programs python work
  suite=("$programs/gpu_conformance" --gtest_color=no)
  if [[ $device == cpu ]]; then
    test_the_commands
    step "two ranks, started by hand" 60 "${call[@]}" two_ranks_on_one_gpu
    step "the suite's checks of its own coverage" 60 "${suite[@]}" --cpu
    return
  fi

  local visible=${CUDA_VISIBLE_DEVICES:-0}
  first_gpu=${visible%%,*}
  # Without a usable GPU, this says why.
  step "finding a GPU" 60 "${suite[@]}" --gtest_filter=None >"$work/gpus"
  cat "$work/gpus"
  ((${#failed[@]} == 0)) || return 0
  test_the_commands
  test_one_gpu
  if ! grep -qx 'GPUs: 1' "$work/gpus"; then
    test_several_gpus
  elif ! attempt "two ranks on one GPU" 45 "${call[@]}" two_ranks_on_one_gpu --devices 0,0; then
    echo "note: that step does not count, since NCCL does not support what it tries"
  fi
  sanitize
}

run_steps test_all "$@"
