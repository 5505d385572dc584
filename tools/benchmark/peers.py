"""The Python packages that shardc is measured against, and how a module that uses one starts."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from tools.benchmark.process import BenchmarkError, Command

TORCH, FBGEMM, NUMPY, PADDLE = "torch", "fbgemm_gpu", "numpy", "paddle"

TORCH_SETTINGS = [
    "GLOO_SOCKET_IFNAME=lo",
    # Huge pages for the tables, and a heap that keeps its memory from one step to the next.
    "THP_MEM_ALLOC_ENABLE=1",
    f"MALLOC_MMAP_THRESHOLD_={1 << 30}",
    f"MALLOC_TRIM_THRESHOLD_={16 << 30}",
    # A pool of compiler processes would start up beside the timed steps.
    "TORCHINDUCTOR_COMPILE_THREADS=1",
]
SETTINGS = {
    TORCH: TORCH_SETTINGS,
    FBGEMM: TORCH_SETTINGS,
    NUMPY: ["OPENBLAS_NUM_THREADS=1"],
    PADDLE: [
        "GLOG_minloglevel=2",  # In geo the server otherwise logs every row.
        # In tens of milliseconds. A geo trainer whose step takes longer exchanges after every step.
        "FLAGS_communicator_send_wait_times=50",
        "FLAGS_LAUNCH_BARRIER=0",  # It waits for the server in naps of 3 s. Ours is quicker.
    ],
}
# Some machines set these for every program, which can halve the speed of OpenBLAS.
HINDRANCES = ["--unset=OPENBLAS_CORETYPE", "--unset=OPENBLAS_L2_SIZE"]


def variable_of(package: str) -> str:
    """The variable that names the package's Python. FBGEMM needs one version of PyTorch."""
    return "FBGEMM_PYTHON" if package == FBGEMM else "PYTHON"


def other_python(package: str) -> str:
    return os.environ.get(variable_of(package), "") if package == FBGEMM else ""


def is_installed(package: str) -> bool:
    return bool(other_python(package)) or find_spec(package) is not None


def find_openblas() -> str:
    """The library that $OPENBLAS names, or Debian's libopenblas0-serial, or nothing."""
    debian = Path("/usr/lib").glob("*/openblas-serial/libopenblas.so.0")
    named = os.environ.get("OPENBLAS")
    if named and not Path(named).is_file():  # The loader would only warn, and run without it.
        raise BenchmarkError(f"OPENBLAS names no file: '{named}'; give the path of libopenblas.so")
    return named or str(next(debian, ""))


def peer_command(package: str, module: str, folder: Path, threads: int = 1) -> Command:
    caches = [
        # Where a package was installed without bytecode, compiling it takes longer than a run.
        "PYTHONDONTWRITEBYTECODE=",
        f"PYTHONPYCACHEPREFIX={sys.pycache_prefix or folder / 'bytecode'}",
        f"TORCHINDUCTOR_CACHE_DIR={folder / 'inductor'}",
    ]
    variables = [*HINDRANCES, f"OMP_NUM_THREADS={threads}", *caches, *SETTINGS[package]]
    python = other_python(package) or sys.executable
    return ["env", *variables, python, "-m", f"tools.benchmark.{module}"]
