"""Runs each page's Python blocks in order, in a copy of samples/shop, and the Python sample."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["README.md", "docs/guide/tutorial.md", "docs/guide/retrieval.md"])
def test_the_page_runs(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    shutil.copytree(ROOT / "samples/shop", tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)
    assert any(tmp_path.glob("*.features.json"))


def test_the_retrieval_sample_beats_recommending_the_most_popular_items(tmp_path):
    for script in ("make_data.py", "train.py"):
        subprocess.run([sys.executable, ROOT / "samples/retrieval" / script, tmp_path], check=True)
    train, test = (pd.read_csv(tmp_path / name) for name in ("train.csv", "test.csv"))
    top = pd.read_csv(tmp_path / "recommendations.csv").melt("user", value_name="item")
    assert top.merge(train).empty
    popular = train.item.value_counts().index[:20]
    assert len(top.merge(test)) > 1.5 * test.item.isin(popular).sum()
