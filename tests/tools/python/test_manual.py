"""Runs each page's Python blocks in order, in a copy of samples/shop."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["README.md", "docs/guide/tutorial.md"])
def test_the_page_runs(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    shutil.copytree(ROOT / "samples/shop", tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)
    assert any(tmp_path.glob("*.features.json"))
