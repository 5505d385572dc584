#!/usr/bin/env bash
# Usage: tools/test_wheel.sh [PYTEST_OPTION...]
# Builds the wheel, installs it beside PyTorch, and runs the package's tests on that copy.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

wheel=$("$root/tools/wheel.sh")
use_python_packages torch==2.16.0 onnx==1.24.0 onnxscript==0.7.2 onnxruntime polars pytest
pip uninstall --quiet --yes shardc 2>/dev/null
pip install --quiet --disable-pip-version-check "$wheel"
cd "$root"
unset SHARDC_EXECUTABLE PYTHONPATH
python -B -m pytest -q "$@"
