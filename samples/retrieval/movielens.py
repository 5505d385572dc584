"""Usage: movielens.py YOUR_COPY FOLDER

Writes the interactions of MovieLens-1M, from a folder that has one of these:

- train.txt and test.txt, a published split in which each line is a user and that user's items;
- GroupLens's ratings.dat, of which each user's last tenth becomes the test.
"""

import sys
from pathlib import Path

import pandas as pd


def read_lists(file: Path) -> pd.DataFrame:
    lines = [line.split() for line in file.read_text().splitlines()]
    pairs = [(line[0], item) for line in lines for item in line[1:]]
    return pd.DataFrame(pairs, columns=["user", "item"])


def split_ratings(file: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    log = pd.read_csv(file, sep="::", engine="python", names=["user", "item", "rating", "time"])
    is_test = log.groupby("user").time.rank(method="first", pct=True) > 0.9
    return log.loc[~is_test, ["user", "item"]], log.loc[is_test, ["user", "item"]]


def main(source: str, folder: str) -> None:
    copy = Path(source)
    if (copy / "train.txt").exists():
        train, test = read_lists(copy / "train.txt"), read_lists(copy / "test.txt")
    elif (copy / "ratings.dat").exists():
        train, test = split_ratings(copy / "ratings.dat")
    else:
        sys.exit(f"{copy} has neither train.txt nor ratings.dat")
    Path(folder).mkdir(parents=True, exist_ok=True)
    train.to_csv(Path(folder, "train.csv"), index=False)
    test.to_csv(Path(folder, "test.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
