"""Writes a made-up shop's log, in which each user favours one kind of item and low prices."""

import csv
import math
import random
from pathlib import Path

KINDS = ["book", "tool", "toy"]


def make_row(chance: random.Random, users: int) -> list[str]:
    def item(kind: str) -> str:
        return f"{kind}{chance.randrange(8)}"

    user = chance.randrange(users)
    favourite, kind = KINDS[user % len(KINDS)], chance.choice(KINDS)
    seen = "|".join(item(favourite) for _ in range(chance.randrange(6)))
    price = chance.uniform(5, 50)
    logit = (2 if kind == favourite else -2) - (price - 25) / 15
    bought = chance.random() < 1 / (1 + math.exp(-logit))
    shown_price = "" if chance.random() < 0.02 else f"{price:.2f}"
    return [f"u{user}", item(kind), seen, shown_price, "yes" if bought else "no"]


def main() -> None:
    chance = random.Random(1)
    # Later files have users that the earlier ones lack.
    for name, rows, users in [
        ("day_1", 1500, 60),
        ("day_2", 1500, 80),
        ("valid", 400, 80),
        ("new", 20, 100),
    ]:
        with Path(__file__).with_name(f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["user", "item", "seen", "price", "bought"])
            writer.writerows(make_row(chance, users) for _ in range(rows))


if __name__ == "__main__":
    main()
