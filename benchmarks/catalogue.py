"""The error of mips against ips; time and memory for catalogues, slates and prices.

uv run python benchmarks/catalogue.py [--runs 100] [--rows 1000000]
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from tables import show
from worlds.recommenders import catalogue, price, slate

import wouldbe

COMPARED = ["ips", "dr", "mips"]


def error(runs):
    errors, flagged = [], 0
    for seed in range(runs):
        log, config, gain = catalogue(seed, rows=10_000, actions=1_000)
        result = wouldbe.evaluate(log, config | {"estimators": COMPARED})
        estimates = result.policies["candidate"].metrics["reward"].estimates
        baseline = result.metrics["reward"].logged.estimate
        errors.append([estimates[name].estimate - baseline - gain for name in COMPARED])
        flagged += estimates["mips"].low is None
    mse = np.mean(np.square(errors), axis=0)
    for name, each in zip(COMPARED, mse, strict=True):
        yield {
            "Estimator": name,
            "MSE of the gain": f"{each:.4f}",
            "Against ips": f"{each / mse[0]:.3f}",
            "Direct effect wrongly found": f"{flagged} of {runs}" if name == "mips" else "",
        }


LARGE = {
    "10,000 actions": (
        lambda rows: catalogue(0, rows=rows, actions=10_000),
        {"random": {"uniform": True}, "first": {"always": 0}},
    ),
    "Slates of three": (
        lambda rows: slate(0, slates=rows // 3),
        {"random": {"uniform": True}, "first": {"sql": "position"}},
    ),
    "Prices": (lambda rows: price(0, rows), {"low": {"always": 9}, "high": {"always": 11}}),
}


def cost(name, rows):
    world, others = LARGE[name]
    log, config, gain = world(rows)
    config["policies"] |= others
    start, cpu = time.perf_counter(), time.process_time()
    [metric] = wouldbe.evaluate(log, config).policies["candidate"].metrics.values()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # KiB on Linux
    return {
        "Log": name,
        "Rows": f"{len(log):,}",
        "Seconds": f"{seconds:.1f}",
        "CPU seconds": f"{cpu:.1f}",
        "Peak memory": f"{peak:.2f} GiB",
        "Gain": f"{metric.gain.low:.3f} to {metric.gain.high:.3f}",
        "True gain": f"{gain:.3f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1_000_000)
    asked = parser.parse_args()
    show("1,000 actions in 20 categories, 10,000 rows", error(asked.runs))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # so that each peak is its own
        costs = pool.map(cost, LARGE, [asked.rows] * len(LARGE))
        show("Three policies, imports included", costs)
