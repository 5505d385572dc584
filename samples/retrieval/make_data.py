"""Usage: make_data.py FOLDER

Writes made-up interactions. Each user favours two genres, and within them the popular films.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

USERS, FILMS, GENRES = 1500, 400, 16


def main(folder: str) -> None:
    chance = np.random.default_rng(1)
    genres, appeal = chance.integers(GENRES, size=FILMS), chance.lognormal(size=FILMS)
    rows = []
    for user in range(USERS):
        weights = appeal * np.where(np.isin(genres, chance.choice(GENRES, 2)), 30, 1)
        films = chance.choice(FILMS, chance.integers(10, 40), False, weights / weights.sum())
        rows += [(f"user{user}", f"film{film}") for film in films]
    log = pd.DataFrame(rows, columns=["user", "item"])
    is_test = chance.random(len(log)) < 0.2
    Path(folder).mkdir(parents=True, exist_ok=True)
    log[~is_test].to_csv(Path(folder, "train.csv"), index=False)
    log[is_test].to_csv(Path(folder, "test.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
