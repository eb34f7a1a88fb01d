"""How often wouldbe is wrong, on worlds with known truth.

    uv run python benchmarks/calibration.py [--runs 1000] [--peers PYTHON] [SECTION ...]

`--peers` names a Python with Open Bandit Pipeline and vw-estimators installed.
"""

import argparse
import json
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import error_rates
import numpy as np
import pandas as pd
from tables import show
from threadpoolctl import threadpool_limits
from worlds import episodes, one_step, recommenders

SECTIONS = ("intervals", "kinds", "episodes", "launches", "pilots", "nights", "audit", "peers")
PEER_WORLDS = (
    *("accounts", "good overlap", "digits", "breast cancer", "repeated users, undeclared"),
    *("weak overlap", "rare clicks", "heavy-tailed revenue", "Thompson sampling"),
)


def misses(low, high, truth):
    """Among the intervals that were given."""
    return ((low > truth) | (high < truth))[low.notna()].mean()


def intervals(each, worlds):
    for name, world in worlds.items():
        runs = pd.DataFrame(each(partial(error_rates.one_run, world)))
        reach = 1.96 * runs.gain_se
        normal = runs.gain_estimate - reach, runs.gain_estimate + reach
        given = runs[runs.gain_low.notna() & runs.gain_se.notna()]
        row = {
            "Gain missed": misses(runs.gain_low, runs.gain_high, runs.true_gain),
            "Normal interval missed": misses(*normal, runs.true_gain),
            "Withheld": (runs.gain_low.isna() & (runs.verdict != "refused")).mean(),
            "Refused": (runs.verdict == "refused").mean(),
        }
        if runs.true_value.notna().any():
            row["Value missed"] = misses(runs.value_low, runs.value_high, runs.true_value)
        width = (given.gain_high - given.gain_low).mean() / (3.92 * given.gain_se).mean()
        yield {"World": name} | {k: f"{v:.1%}" for k, v in row.items()} | {"Width": f"{width:.2f}"}


def launches(each):
    for name, settings in {
        "None better": {},
        "None better, skewed rewards": {"skewed": True},
        "One better by six standard errors": {"lead": 6},
    }.items():
        runs = each(partial(error_rates.twenty_candidates, **settings))
        verdicts, allowed, raw = zip(*runs, strict=True)
        launched = [v[0] == "launch" if "lead" in settings else "launch" in v for v in verdicts]
        truth = settings.get("lead", 0)
        yield {
            "Twenty candidates": name,
            "Launched": f"{np.mean(launched):.1%}",
            "Winner's bias, raw": f"{np.nanmean(raw) - truth:+.2f}",
            "Winner's bias, as stated": f"{np.nanmean(allowed) - truth:+.2f}",
        }


def pilots(each):
    for name, world in error_rates.PILOT_WORLDS.items():
        plans = [run for run in each(partial(error_rates.follow_the_plan, world)) if run]
        settled, promised = np.mean(plans, axis=0)
        yield {
            "World": name,
            "Plans followed": len(plans),
            "Promised": f"{promised:.0%}",
            "Settled": f"{settled:.1%}",
        }


def nights(each):
    for name, length, window in (
        ("30 nights, growing", 30, 30),
        ("365 nights, 7-day window", 365, 7),
    ):
        launched = each(partial(error_rates.any_false_launch, nights=length, window=window))
        yield {"History with no true gain": name, "Any launch": f"{np.mean(launched):.1%}"}


def peers(each, python):
    for name in PEER_WORLDS:
        world = one_step.WORLDS[name]
        ours = pd.DataFrame(each(partial(error_rates.one_run, world)))
        with TemporaryDirectory() as folder:
            for seed in ours.seed:
                world(seed)[0].to_parquet(Path(folder) / f"{seed:06}.parquet")
            script = Path(__file__).parent / "peers" / "intervals.py"
            found = json.loads(subprocess.check_output([python, script, folder]))
        found["wouldbe"] = ours[["value_estimate", "value_low", "value_high"]].to_numpy()
        row = {"World": name}
        for tool in ("wouldbe", "Open Bandit Pipeline", "Cressie-Read"):
            point, low, high = (pd.Series(column) for column in np.array(found[tool], float).T)
            rmse = np.sqrt(((point - ours.true_value) ** 2).mean())
            covered = 1 - misses(low, high, ours.true_value)
            row[tool] = f"{covered:.0%} / {(high - low).mean():.3g} / {rmse:.3g}"
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--only", default="", help="worlds whose name holds this")
    parser.add_argument("--peers", metavar="PYTHON")
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.processes, initializer=threadpool_limits, initargs=(1,)) as pool:

        def each(run, share=1.0):
            return list(pool.map(run, range(round(asked.runs * share)), chunksize=10))

        def only(worlds):
            return {name: world for name, world in worlds.items() if asked.only in name}

        if "intervals" in asked.sections:
            show("Intervals", intervals(each, only(one_step.WORLDS)))
        if "kinds" in asked.sections:
            show("Catalogues, slates and prices", intervals(each, only(recommenders.WORLDS)))
        if "episodes" in asked.sections:
            show("Episodes", intervals(each, only(episodes.WORLDS)))
        if "launches" in asked.sections:
            show("Launches (bias in standard errors)", launches(each))
        if "pilots" in asked.sections:
            show("Pilot plans", pilots(partial(each, share=0.4)))
        if "nights" in asked.sections:
            show("Nightly looks", nights(each))
        if "peers" in asked.sections and asked.peers:
            show("The value: coverage / width / RMSE", peers(partial(each, share=0.1), asked.peers))
    if "audit" in asked.sections:
        import audit

        audit.main()


if __name__ == "__main__":
    main()
