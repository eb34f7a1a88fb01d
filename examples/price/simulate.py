"""Writes logs.parquet: delivery fees, drawn at random within 3 of a list price.

    uv run python examples/price/simulate.py

Prints each policy's exact gain, to hold the estimates against.
"""

from pathlib import Path

import numpy as np
import pandas as pd

QUOTES, JITTER = 8_000, 3.0
POLICIES = {
    "by_distance": lambda km: 4 + 0.45 * km,
    "one_more": lambda km: list_price(km) + 1,
    "premium": lambda km: np.full_like(km, 12),
}


def list_price(km):
    return 6 + 0.3 * km


def accepts(fee, km):
    return 1 / (1 + np.exp(0.9 * (fee - 5.5 - 0.5 * km)))


def revenue(fee, km):
    return np.mean(fee * accepts(fee, km))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    km = rng.uniform(1, 10, QUOTES).round(1)
    fee = (list_price(km) + rng.uniform(-JITTER, JITTER, QUOTES)).round(2)
    accepted = (rng.random(QUOTES) < accepts(fee, km)).astype(int)
    log = pd.DataFrame({"km": km, "fee": fee, "accepted": accepted})
    log.to_parquet(Path(__file__).with_name("logs.parquet"), compression="zstd")
    km, jitter = np.linspace(1, 10, 901), np.linspace(-JITTER, JITTER, 601)[:, None]
    for name, policy in POLICIES.items():
        print(f"{name}: {revenue(policy(km), km) - revenue(list_price(km) + jitter, km):+.3f}")
