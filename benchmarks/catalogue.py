"""Large catalogues: the error of mips against ips, and memory at 10,000 actions.

python benchmarks/catalogue.py error [--runs 100]
python benchmarks/catalogue.py memory [--rows 1000000]
"""

import argparse
import resource
import time

import numpy as np
from worlds.recommenders import catalogue

import wouldbe

COMPARED = ["ips", "dr", "mips"]


def error(runs: int) -> None:
    """10,000 rows of 1,000 actions in 20 categories."""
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
        print(f"{name:5} MSE of the gain {each:.4f}, {each / mse[0]:.3f} of ips's")
    print(f"A direct effect was wrongly found in {flagged} of {runs} runs.")


def memory(rows: int) -> None:
    log, config, gain = catalogue(0, rows=rows, actions=10_000)
    config["policies"] |= {"random": {"uniform": True}, "first": {"always": 0}}
    start, cpu = time.perf_counter(), time.process_time()
    found = wouldbe.evaluate(log, config).policies["candidate"].metrics["reward"].gain
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # KiB on Linux
    print(f"{rows:,} rows, 10,000 actions, 3 policies: {seconds:.1f} s ({cpu:.1f} s of CPU)")
    print(f"Peak memory {peak:.2f} GiB. Gain {found.low:.3f} to {found.high:.3f}; true {gain:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["error", "memory"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    error(options.runs) if options.what == "error" else memory(options.rows)
