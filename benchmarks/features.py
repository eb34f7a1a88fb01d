"""What each feature costs, on a small and a large log, through Python and through the command.

uv run python benchmarks/features.py [--sizes 12000 500000] [--only PATTERN]
"""

import argparse
import json
import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from tables import show
from timing import WOULDBE, saved, timed
from worlds import episodes, large, recommenders

import wouldbe
from wouldbe.config import load_config
from wouldbe.logs import open_log
from wouldbe.pipeline import validate
from wouldbe.scaffold.proposal import propose_config

CODE = "def choose(frame):\n    return (frame.x0 > 0) + 1\n"


def plain_log(rows):
    """The timing world, with the columns that the features ask for."""
    log, rng = large.simulate(rows, 4, seed=101), np.random.default_rng(0)
    words = {f"text{k}": pd.cut(log[f"x{k}"], 30).astype(str) for k in range(3)}
    target = {f"t_{a}": 0.1 + 0.6 * (log.model_choice == a) for a in range(4)}
    return log, {
        "decision": np.arange(rows),
        "visitor": rng.integers(rows // 5, size=rows),
        "region": rng.choice(list("abcde"), rows),
        "cost": rng.normal(size=rows),
        "orders": rng.poisson(2, rows),
        "t_logged": 0.1 + 0.6 * (log.model_choice == log.action),
        **{f"spare{k}": rng.integers(3 * 2**k, size=rows).astype(str) for k in range(20)},
        **words,
        **target,
    }


def as_dsjson(log):
    """Vowpal Wabbit's events, under a uniform logger, and their config."""
    orders = np.random.default_rng(0).random((len(log), 4)).argsort(axis=1) + 1
    offered = {"_multi": [{"_tag": str(action)} for action in range(4)]}
    contexts = log[[*large.FEATURES, "model_choice"]].to_dict("records")
    events = pd.DataFrame({"_label_cost": -log.reward, "a": orders.tolist()}).assign(
        p=[[0.25] * 4] * len(log), c=[context | offered for context in contexts]
    )
    renamed = re.sub(r"\b(x\d+|model_choice)\b", r"c_\1", json.dumps(large.config("")))
    return events, json.loads(renamed), ".json"


def save_model(folder):
    import mlflow  # after wouldbe, which turns its telemetry off

    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return (model_input.x0 > 0) + 1

    mlflow.pyfunc.save_model(folder, python_model=Rule(), pip_requirements=[])
    return str(folder)


def cases(rows, model):
    """By name: a log, its config and the file's suffix."""
    log, extra = plain_log(rows)
    extra["at"] = pd.date_range("2026-01-01", "2026-01-29", rows)
    plain = large.config("")

    def varied(*needs, suffix=".parquet", columns=(), policy=None, **settings):
        config = plain | {"columns": plain["columns"] | dict(columns)} | settings
        if policy:
            config["policies"] = plain["policies"] | {"model": policy}
        return log.assign(**{name: extra[name] for name in needs}), config, suffix

    texts, targets = [f"text{k}" for k in range(3)], [f"t_{a}" for a in range(4)]
    metrics = {"cost": {"column": "cost"}, "per_order": {"column": "reward", "per": "orders"}}
    chain = episodes.chain(10, episodes=rows // 10)
    yield "Plain: Parquet, six policies", varied()
    yield "CSV", varied(suffix=".csv")
    yield "CSV, gzipped", varied(suffix=".csv.gz")
    yield "JSON Lines", varied(suffix=".jsonl")
    yield "DSJSON", as_dsjson(log)
    yield "An `mlflow` policy", varied(policy={"mlflow": model})
    yield "A `probs` policy", varied(*targets, policy={"probs": "t_{action}"})
    yield "A `prob` policy", varied("t_logged", policy={"prob": "t_logged"})
    yield "A `python` policy", varied(policy={"python": "code.py:choose"})
    for learner in ("greedy", "tree", "auto"):
        yield f"`learn: {learner}`", varied(policy={"learn": learner})
    yield "A `score` policy", varied(policy={"score": "x0", "treat": 1, "otherwise": 0})
    yield "Times, over 28 days", varied("at", columns={"time": "at"})
    yield "Undeclared clusters, sought", varied("visitor")
    yield "Ids", varied("decision", columns={"id": "decision"})
    yield "Clusters", varied("visitor", columns={"cluster": "visitor"})
    yield "Five segments", varied("region", segments=["region"])
    yield "Three metrics, one a ratio", varied("cost", "orders", metrics=plain["metrics"] | metrics)
    yield "Estimated propensities", varied(propensities="estimated")
    yield "Three text features more", varied(*texts, columns={"features": large.FEATURES + texts})
    arms = {"old": {"always": 0}, "new": {"always": 1}}
    columns = {"action": "visitor % 2", "propensity": None, "cluster": "visitor"}
    trial = {"arms": "equal", "policies": arms, "baseline": "old"}
    yield "An A/B test by user", varied("visitor", columns=columns, **trial)
    keys, timed_users = ("visitor", "decision", "at", "cost"), {"id": "decision", "time": "at"}
    guarded = plain["metrics"] | {"cost": {"column": "cost", "goal": "min", "guardrail": 0.5}}
    usual = partial(varied, *keys, columns=timed_users | {"cluster": "visitor"}, metrics=guarded)
    yield "Users, ids, times and a guardrail", usual()
    yield "The same, with 20 spare columns", usual(*(f"spare{k}" for k in range(20)))
    totals = guarded | {"reward": {"column": "reward", "total": True}}
    yield (
        "An A/B test in totals, with times and a guardrail",
        usual(columns=timed_users | columns, metrics=totals, **trial),
    )
    for name, world in {
        "Episodes of 10 steps, one policy": lambda: chain(0),
        "The same, `markov`": lambda: replace(chain, markov=True)(0),
        "1,000 actions, one policy": lambda: recommenders.catalogue(0, rows, actions=1_000),
        "Slates of three, one policy": lambda: recommenders.slate(0, rows // 3),
        "Prices, one policy": lambda: recommenders.price(0, rows),
    }.items():
        yield name, (*world()[:2], ".parquet")


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def check(config):
    with open_log(None, load_config(config)) as log:
        validate(log)


def measure(rows, only, commands, model):
    """For each feature, seconds through Python and through the command."""
    for name, (log, config, suffix) in cases(rows, model):
        if not re.search(only, name):
            continue
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            path = folder / f"log{suffix}"
            if name == "DSJSON":
                log.to_json(path, orient="records", lines=True)
            else:
                duckdb.from_df(log).query("log", f"copy log to '{path}'")
            (folder / "code.py").write_text(CODE)
            config = saved(config | {"logs": str(path)}, folder)
            yield (
                name,
                seconds(wouldbe.evaluate, None, config),
                timed(WOULDBE, "run", config).seconds if re.search(commands, name) else np.nan,
            )
            if name.startswith("Plain"):
                yield "`check`", seconds(check, config), timed(WOULDBE, "check", config).seconds
                yield "The report alone", seconds(wouldbe.evaluate(None, config).to_html), np.nan
                config.unlink()
                command = timed(WOULDBE, "init", path, folder=folder)
                yield "`init`", seconds(propose_config, str(path), folder), command.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[12_000, 500_000])
    parser.add_argument("--only", default="", help="features whose name matches this pattern")
    parser.add_argument("--commands", default="", help="those to time through the command too")
    asked = parser.parse_args()
    wouldbe.evaluate(plain_log(2_000)[0], large.config(""))  # so that imports are not timed

    def row(found):
        cells = {"Feature": found[0][0]}
        for rows, (_, python, command) in zip(asked.sizes, found, strict=True):
            cells[f"{rows:,} rows: Python"] = f"{python:.2f}"
            cells[f"{rows:,} rows: command"] = "" if np.isnan(command) else f"{command:.1f}"
        return cells

    with TemporaryDirectory() as scratch:
        model = save_model(Path(scratch) / "model")
        by_size = (measure(rows, asked.only, asked.commands, model) for rows in asked.sizes)
        show("Seconds by feature", map(row, zip(*by_size, strict=True)))


if __name__ == "__main__":
    main()
