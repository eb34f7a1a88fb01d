"""Accuracy, memory and speed on episodes. `calibration.py` measures their intervals.

    uv run python benchmarks/episodes.py [--runs 500] [--peers PYTHON] [SECTION ...]

`--peers` names a Python with SCOPE-RL installed.
"""

import argparse
import json
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
import pandas as pd
import psutil
from tables import show
from threadpoolctl import threadpool_limits
from worlds import episodes as worlds

import wouldbe

SECTIONS = ("modelfail", "horizon", "dm", "memory", "peers")
# From the result files of Bibaut, Malenica, Vlassis and van der Laan (ICML 2019).
PUBLISHED_MSE = {"wdr": 4.56e-4, "magic": 5.61e-4}
STEPS, LONGEST = 1_000_000, 10_000
# The defaults of SCOPE-RL's estimators, and of its `OffPolicyEvaluation`.
RESAMPLES = 10_000, 100


def estimates(log, config):
    metric = wouldbe.evaluate(log, config).policies["candidate"].metrics["reward"]
    return pd.Series({name: each.estimate for name, each in metric.estimates.items()}, dtype=float)


def errors(world, names, seed):
    log, config, _, value = world(seed)
    return estimates(log, config | {"estimators": names})[names] - value


def model_fail(each):
    squares = each(partial(errors, worlds.model_fail(), list(PUBLISHED_MSE))) ** 2
    for name, published in PUBLISHED_MSE.items():
        yield {
            "Estimator": name,
            "Runs": squares[name].count(),
            "MSE": f"{squares[name].mean():.2e}",
            "Its standard error": f"{squares[name].sem():.1e}",
            "Published": f"{published:.2e}",
        }


def horizon(each):
    names = ["drl", "wdr", "marginal_is", "dm"]
    for name, world in worlds.LONG.items():
        rmse = np.sqrt((each(partial(errors, world, names), 0.2) ** 2).mean())
        row = {"World": name} | {key: f"{value:.3g}" for key, value in rmse.items()}
        yield row | {"drl / wdr": f"{rmse.drl / rmse.wdr:.2f}"}


def fitted_q(each):
    found = each(partial(errors, worlds.three_steps(20_000), ["dm", "wdr", "first_step_dm"]), 0.04)
    for name, error in found.items():
        yield {
            "Estimator": name,
            "Runs": error.count(),
            "Mean error": f"{error.mean():+.4f}",
            "Largest error": f"{error.abs().max():.4f}",
        }


def ragged(rows, longest):
    """Conversations of varying length, and one more of `longest` steps."""
    world = worlds.conversation(0.1, episodes=rows // 5)
    log = world.log(0).sort_values(["episode", "step"]).head(rows - longest)
    long = worlds.endless(worlds.conversation(0.1, episodes=1), longest).log(1)
    return pd.concat([log, long.assign(episode=-1)], ignore_index=True), world.config


def cost(rows, longest):
    """Run in a fresh process. Memory is the peak over what the imports and the log itself hold."""
    wouldbe.evaluate(*ragged(1_000, 25))
    log, config = ragged(rows, longest)
    process, done = psutil.Process(), Event()
    resident = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            resident.append(process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    wouldbe.evaluate(log, config)
    done.set()
    grown = max(resident) - resident[0]
    return {
        "Steps": f"{len(log):,}",
        "Longest episode": f"{longest:,}",
        "Seconds": f"{time.perf_counter() - started:.1f}",
        "Memory": f"{grown / 1e6:,.0f} MB",
        "Bytes a step": f"{grown / len(log):,.0f}",
        "One padded table would take": f"{8 * log.episode.nunique() * longest / 1e6:,.0f} MB",
    }


def memory():
    for rows, longest in ((STEPS // 4, LONGEST), (STEPS, 25), (STEPS, LONGEST)):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            yield fresh.submit(cost, rows, longest).result()


def peers(python, steps=10):
    """The peer is timed from arrays; wouldbe from a frame, with its checks and diagnostics."""
    world = worlds.endless(worlds.conversation(0.1, episodes=STEPS // steps), steps)
    log, config = world.log(0).sort_values(["episode", "step"], ignore_index=True), world.config
    q = ((steps - log.step.to_numpy()) * (1 + (log.state == "calm").to_numpy()))[:, None] / [
        3,
        2.8,
        2.6,
    ]
    log[["q_0", "q_1", "q_2"]] = q
    config["columns"]["predictions"] = "q_{action}"
    config["estimators"] = ["tis", "pdis", "sntis", "snpdis", "dr", "wdr", "dm"]
    estimates(log.head(1_000), config)  # neither side's imports are timed
    started = time.perf_counter()
    ours = estimates(log, config)
    seconds = time.perf_counter() - started
    with TemporaryDirectory() as folder:
        np.savez(
            arrays := Path(folder) / "log.npz",
            action=log.action,
            reward=log.reward,
            pscore=log.propensity,
            evaluation_policy_action_dist=log.filter(like="target_"),
            state_action_value_prediction=q,
        )
        for resamples in RESAMPLES:
            script = Path(__file__).parent / "peers" / "scope.py"
            output = subprocess.check_output([python, script, arrays, str(steps), str(resamples)])
            peer = json.loads(output.splitlines()[-1])
            yield {
                "SCOPE-RL's resamples": f"{resamples:,}",
                "SCOPE-RL": f"{peer['seconds']:.1f} s",
                "wouldbe": f"{seconds:.1f} s",
                "Ratio": f"{peer['seconds'] / seconds:.1f}",
                "Largest difference": f"{(ours - pd.Series(peer['values'])).abs().max():.0e}",
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--peers", metavar="PYTHON")
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.processes, initializer=threadpool_limits, initargs=(1,)) as pool:

        def each(run, share=1.0):
            return pd.DataFrame(pool.map(run, range(max(round(asked.runs * share), 2))))

        if "modelfail" in asked.sections:
            show("ModelFail, 1,000 episodes", model_fail(each))
        if "horizon" in asked.sections:
            show("RMSE at horizon 50, with a Markov state", horizon(each))
        if "dm" in asked.sections:
            show("The three-step world, 20,000 episodes; the true value is 7", fitted_q(each))
    if "memory" in asked.sections:
        show("Ragged episodes", memory())
    if "peers" in asked.sections and asked.peers:
        show("A million steps: seven estimators and intervals, from given Q", peers(asked.peers))


if __name__ == "__main__":
    main()
