"""Writes logs.parquet and items.csv: a shop that features one of 600 books, picked at random.

    uv run python examples/catalogue/simulate.py

Prints each policy's exact gain, to hold the estimates against.
"""

from pathlib import Path

import numpy as np
import pandas as pd

VISITS, BOOKS = 120_000, 600
GENRES = np.array(["crime", "romance", "history", "science", "cooking", "travel"])
READERS = np.array(["commuter", "student", "retired"])
# By reader and genre, the chance of a click. Books of one genre are alike, as `mips` assumes.
CLICKS = np.array(
    [
        [0.40, 0.30, 0.12, 0.15, 0.10, 0.20],
        [0.18, 0.20, 0.20, 0.42, 0.08, 0.25],
        [0.25, 0.15, 0.45, 0.12, 0.30, 0.22],
    ]
)

if __name__ == "__main__":
    rng, genre = np.random.default_rng(0), np.arange(BOOKS) % len(GENRES)
    reader, book = rng.integers(len(READERS), size=VISITS), rng.integers(BOOKS, size=VISITS)
    click = rng.random(VISITS) < CLICKS[reader, genre[book]]
    log = pd.DataFrame({"reader": READERS[reader], "book": book, "click": click.astype(int)})
    log.to_parquet(Path(__file__).with_name("logs.parquet"), compression="zstd")
    items = pd.DataFrame({"book": np.arange(BOOKS), "genre": GENRES[genre]})
    items.to_csv(Path(__file__).with_name("items.csv"), index=False)
    for name, books in {"by_reader": [0, 3, 2], "one_cookbook": [4, 4, 4]}.items():
        print(f"{name}: {CLICKS[range(len(READERS)), genre[books]].mean() - CLICKS.mean():+.3f}")
