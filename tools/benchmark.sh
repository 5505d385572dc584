#!/usr/bin/env bash
# Usage: [PYTHON=venv/bin/python] tools/benchmark.sh [--help] [--quick]
#        [--transpile | --parse | --large-table]
# Builds what the benchmark needs and runs it. PyTorch is measured too if $PYTHON can import it.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_missing "${benchmark_packages[@]}"
"$root/tools/build.sh" shardc make_benchmark_data make_table_data matmul_ceiling parse_speed >&2
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "${PYTHON:-python3}" -m tools.benchmark \
  --programs "$build/bin" "$@"
