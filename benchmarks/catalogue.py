"""Large catalogues: the error of mips against ips, and memory at 10,000 actions.

uv run python benchmarks/catalogue.py [--runs 100] [--rows 1000000]
"""

import argparse
import resource
import time

import numpy as np
from tables import show
from worlds.recommenders import catalogue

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


def memory(rows):
    log, config, gain = catalogue(0, rows=rows, actions=10_000)
    config["policies"] |= {"random": {"uniform": True}, "first": {"always": 0}}
    start, cpu = time.perf_counter(), time.process_time()
    found = wouldbe.evaluate(log, config).policies["candidate"].metrics["reward"].gain
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # KiB on Linux
    yield {
        "Rows": f"{rows:,}",
        "Seconds": f"{seconds:.1f}",
        "CPU seconds": f"{cpu:.1f}",
        "Peak memory": f"{peak:.2f} GiB",
        "Gain": f"{found.low:.3f} to {found.high:.3f}",
        "True gain": f"{gain:.3f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1_000_000)
    asked = parser.parse_args()
    show("1,000 actions in 20 categories, 10,000 rows", error(asked.runs))
    show("10,000 actions, three policies", memory(asked.rows))
