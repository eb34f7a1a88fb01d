"""The time of one night's ingest against that of the whole month.

python benchmarks/ingest.py [--rows 10000] [--repeats 1]
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
from tables import show

from wouldbe.config import load_config
from wouldbe.logs.store import ingest
from wouldbe.scaffold.simulation import accounts_config, simulate_accounts

NIGHTS = 31
WRITERS = {"csv": pd.DataFrame.to_csv, "parquet": pd.DataFrame.to_parquet}


def timed_ingest(config, home):
    start = perf_counter()
    ingest(config, home)
    return perf_counter() - start


def one_month(files):
    """Seconds for the last file on a store that holds the others, and for all on an empty one."""
    with TemporaryDirectory() as homes:
        earlier, month = (
            load_config(accounts_config() | {"logs": paths}) for paths in (files[:-1], files)
        )
        ingest(earlier, Path(homes, "nightly"))
        return timed_ingest(month, Path(homes, "nightly")), timed_ingest(month, Path(homes, "new"))


def measure(suffix, rows, repeats):
    with TemporaryDirectory() as folder:
        files = [f"{folder}/night{night:02}.{suffix}" for night in range(NIGHTS)]
        for night, path in enumerate(files):
            WRITERS[suffix](simulate_accounts(rows, seed=night), path, index=False)
        last, whole = map(median, zip(*(one_month(files) for _ in range(repeats)), strict=True))
    return {
        "Files": suffix,
        f"All {NIGHTS}": f"{whole:.2f} s",
        f"Night {NIGHTS}": f"{last:.2f} s",
        "Share": f"{last / whole:.1%}",
    }


def main(rows=10_000, repeats=1):
    show(f"Ingest, {rows:,} rows a night", (measure(suffix, rows, repeats) for suffix in WRITERS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--repeats", type=int)
    main(**vars(parser.parse_args()))
