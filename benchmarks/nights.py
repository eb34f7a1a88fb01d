"""How often nightly runs launch a real gain, and a gain that is not there.

uv run python benchmarks/nights.py bars refits newcomer
uv run python benchmarks/nights.py gain retrained-gain --histories 100
uv run python benchmarks/nights.py growing window users retrained --histories 1000

`bars` applies the product's own bars to simulated means. The last two commands run `evaluate`
night by night, and resume where they stopped.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from bars import passing, planned_looks
from histories import HISTORIES, evidence_on, newcomer
from tables import show
from worlds.nightly import BY, DRIFT, LAST_DAY, simulate

SIMULATED_MEANS, LOGS, FIRST_SEED = 20_000, 4_000, 10_000


def real_gains(histories):
    nightly = range(7, LAST_DAY + 1)
    for name, days, settings in (
        ("One look, on day 56", [LAST_DAY], {}),
        ("Weekly", nightly[::7], {}),
        ("Nightly", nightly, {}),
        ("Nightly, with `decision.by`", nightly, BY),
    ):
        passed = passing(days, planned_looks(days, **settings), histories, DRIFT)
        yield {
            "Looks": name,
            "Launched by day 56": f"{passed.any(axis=1).mean():.1%}",
            "On day 56": f"{passed[:, -1].mean():.1%}",
        }


def no_gains(histories):
    days = range(7, 372)
    for name, settings in {
        "Growing log": {},
        "Growing log, `decision.by` on day 56": BY,
        "28-day window": {"window": 28},
        "Retrained weekly": {"retrained": 7},
    }.items():
        looks = planned_looks(days, **settings)
        launched = [passing(days, looks, histories, seed=k).any(axis=1) for k in range(3)]
        yield {"A year of nights": name, "Any launch": f"{np.any(launched, axis=0).mean():.1%}"}


def refits(logs=8):
    """A gain's step from one night to the next, beside the step that its bar assumes."""
    for day in (7, 28, 112, 364):
        steps = []
        for seed in range(logs):
            log = simulate(seed, day + 1)
            before, after = (evidence_on(log, d).policies.values() for d in (day, day + 1))
            for pair in zip(before, after, strict=True):
                one, other = (p.gains["reward"].point for p in pair)
                steps.append(other.value / other.se - one.value / one.se)
        assumed = np.sqrt(2 - 2 * min(np.sqrt(day / (day + 1)), 0.99))
        yield {"Day": day, "Step": f"{np.std(steps):.3f}", "Assumed": f"{assumed:.3f}"}


def through_evaluate(name, size, cache):
    history, seeds = HISTORIES[name], range(FIRST_SEED, FIRST_SEED + LOGS)
    step, runs = LOGS // size, []
    (cache / name).mkdir(parents=True, exist_ok=True)
    for seed in sorted(seeds, key=history.nearness)[step // 2 :: step]:
        if not (path := cache / name / f"{seed}.json").exists():
            path.write_text(json.dumps(history.run(seed)))
        runs.append(json.loads(path.read_text()))
    used = [run["leeway"] for run in runs if run.get("leeway") is not None]
    for event in runs[0]["days"]:
        seen = np.array([run["days"][event] is not None for run in runs], float)
        # Neighbours' differences give the variance of a systematic sample.
        variance = np.mean(np.diff(seen) ** 2) / 2 * (1 / len(seen) - 1 / LOGS) + seen.var() / LOGS
        yield {
            "Histories": f"`{name}`",
            "Event": event,
            "Seen in": f"{seen.sum():.0f} of {len(seen)}",
            "Share": f"{seen.mean():.1%} ± {np.sqrt(variance):.1%}",
            "Leeway exceeded in": f"{sum(u > 1 for u in used)} of {len(used)}" if used else "",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=["bars", "refits", "newcomer", *HISTORIES])
    parser.add_argument("--histories", type=int, default=100, help="to run through `evaluate`")
    parser.add_argument("--cache", type=Path, default=Path(__file__).with_name(".nights_cache"))
    asked = parser.parse_args()
    if "bars" in asked.sections:
        show("A real gain", real_gains(SIMULATED_MEANS))
        show("No gain", no_gains(SIMULATED_MEANS))
    if "refits" in asked.sections:
        show("Steps, in standard errors", refits())
    if "newcomer" in asked.sections:
        late, first = newcomer(FIRST_SEED)
        show("A newcomer's tail", [{"On night 200": late, "On a first night": first}])
    if names := [name for name in asked.sections if name in HISTORIES]:
        rows = (row for n in names for row in through_evaluate(n, asked.histories, asked.cache))
        show("Through `evaluate`", rows)


if __name__ == "__main__":
    main()
