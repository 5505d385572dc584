#!/usr/bin/env bash
# Usage: [PYTHON=venv/bin/python] [FBGEMM_PYTHON=other/bin/python] tools/benchmark.sh [FLAG...]
# Builds what the benchmark needs, unless --programs names a folder that has it, and runs it.
# PyTorch, FBGEMM and Paddle are measured too if a Python has them. --help lists the flags.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${benchmark_packages[@]}"
if [[ " $*" != *" --programs"* ]]; then
  targets=(shardc make_benchmark_data make_table_data link_costs matmul_ceiling parse_speed)
  [[ " $* " != *" --pipeline "* ]] || targets+=(parquet_speed)
  "$root/tools/build.sh" "${targets[@]}" >&2
  set -- --programs "$build/bin" "$@"
fi
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "${PYTHON:-python3}" -m tools.benchmark "$@"
