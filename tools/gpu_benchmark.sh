#!/usr/bin/env bash
# Usage: [PYTHON=venv/bin/python] tools/gpu_benchmark.sh [--cpu] [--log FILE]
# Measures shardc beside PyTorch on one GPU, in under 8 minutes. It works in a checkout, and
# in the archive that tools/pack.sh makes. --cpu only shows that it works.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/gpu_steps.sh"

measure() {
  local benchmark=("$python" -B -m tools.benchmark.gpu --programs "$programs")
  [[ $device == cuda ]] || benchmark+=(--trial-on-cpu)
  # Without this, a checkout in the working directory would hide the archive's modules.
  PYTHONSAFEPATH=1 step "the benchmark" 460 "${benchmark[@]}"
}

run_steps measure "$@"
