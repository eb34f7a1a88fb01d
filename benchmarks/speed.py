"""Speed beside Open Bandit Pipeline, start-up costs, and growth with the log's size.

    uv run python benchmarks/speed.py [--peers PYTHON] [--seed N] [SECTION ...]

`scale` needs about 40 GB of temporary disk at its default sizes.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tables import show
from timing import WOULDBE, saved, timed
from worlds import large

import wouldbe

SECTIONS = ("peer", "start", "scale", "cluster")
PEER_LOGS = ((12_000, 4), (1_000_000, 4), (200_000, 80))
EMPTY_FLOW = """
import wouldbe  # for its settings, which turn telemetry off
import duckdb, great_expectations, mlflow, pandas, prefect, sklearn.ensemble
prefect.flow(lambda: None, name="empty")()
"""


def in_process(config):
    started = time.perf_counter()
    result = wouldbe.evaluate(None, config)
    return time.perf_counter() - started, result


def beside_the_peer(folder, python, seed, repeats, logs):
    """The peer runs once; each of our times is a median. Both exclude imports when in process."""
    in_process(large.config(large.write(folder / "warm.parquet", 2_000, 4, seed)))
    for rows, actions in PEER_LOGS[:logs]:
        path = large.write(folder / f"{rows}_{actions}.parquet", rows, actions, seed)
        script = timed(python, Path(__file__).parent / "peers" / "job.py", path, str(actions))
        peer, config = json.loads(script.output), large.config(path)
        seconds, results = zip(*(in_process(config) for _ in range(repeats)), strict=True)
        commands = [
            timed(WOULDBE, "run", saved(config, folder / f"{path.stem}_{k}"))
            for k in range(repeats)
        ]
        ours, command = median(seconds), median(each.seconds for each in commands)
        errors = [
            policy.metrics["reward"].value.se / peer["errors"][name]
            for name, policy in results[0].policies.items()
        ]
        yield {
            "Log": f"{rows:,} rows, {actions} actions",
            "Peer, in process": f"{peer['seconds']:.1f} s",
            "`evaluate`": f"{ours:.2f} s, {peer['seconds'] / ours:.1f}×",
            "Peer's script": f"{script.seconds:.1f} s, {script.gigabytes:.2f} GB",
            "`wouldbe run`": f"{command:.1f} s, {script.seconds / command:.1f}×, "
            f"{commands[0].gigabytes:.2f} GB",
            "DR's standard error, ours over the peer's": f"{min(errors):.3f} to {max(errors):.3f}",
        }


def start_up(folder, seed, repeats):
    config = large.config(large.write(folder / "small.parquet", 12_000, 4, seed))
    good, bad = saved(config, folder / "good"), saved(config | {"polices": 1}, folder / "bad")
    home = {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    commands = {
        "The stack's imports and an empty flow": lambda: timed(
            sys.executable, "-c", EMPTY_FLOW, **home
        ),
        "`wouldbe run`, 12,000 rows": lambda: timed(WOULDBE, "run", good),
        "`wouldbe --help`": lambda: timed(WOULDBE, "--help"),
        "A config error": lambda: timed(WOULDBE, "run", bad, expect=2),
    }
    for name, command in commands.items():
        first, *later = (command().seconds for _ in range(1 + repeats))
        yield {"Command": name, "First time": f"{first:.2f} s", "Later": f"{median(later):.2f} s"}


def scale(folder, seed, sizes, with_keys):
    for rows in sizes:
        config = large.config(
            path := large.write(folder / "scale.parquet", rows, 4, seed, with_keys)
        )
        config["columns"] |= {"id": "id", "cluster": "user"} if with_keys else {}
        run = timed(WOULDBE, "run", saved(config, folder / "scale"))
        shutil.rmtree(folder / "scale")
        yield {
            "Rows": f"{rows:,}",
            "Parquet": f"{path.stat().st_size / 1e9:.2f} GB",
            "`wouldbe run`": f"{run.seconds:.0f} s",
            "Peak memory": f"{run.gigabytes:.2f} GB",
        }


def cluster(folder, seed):
    """The small log shows what start-up takes. The local scheduler runs in the flow's process."""
    for rows in (12_000, 10**7):
        config = large.config(large.write(folder / "log.parquet", rows, 4, seed))
        path = saved(config | {"dask": {"workers": 2}}, folder / f"cluster{rows}")
        run = timed(WOULDBE, "run", path, "--json")
        spread, whole = json.loads(run.output), wouldbe.evaluate(None, config).to_dict()
        gains = [
            [each["policies"][name]["metrics"]["reward"]["gain"][key] for each in (spread, whole)]
            for name in large.POLICIES
            for key in ("estimate", "se", "low", "high")
        ]
        yield {
            "Rows": f"{rows:,}",
            "`wouldbe run`": f"{run.seconds:.0f} s",
            "CPU in the flow's process": f"{run.own_cpu:.1f} s",
            "CPU in the others": f"{run.children_cpu:.1f} s",
            "Largest gap from one process": f"{max(abs(a - b) for a, b in gains):.0e}",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--peers", metavar="PYTHON", help="has Open Bandit Pipeline installed")
    parser.add_argument("--seed", type=int, default=100, help="picks the world")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**6, 10**7, 10**8])
    parser.add_argument("--logs", type=int, help="how many of the peer's logs, smallest first")
    parser.add_argument("--keys", action="store_true", help="for scale: map ids and clusters")
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "peer" in asked.sections and asked.peers:
            rows = beside_the_peer(folder, asked.peers, asked.seed, asked.repeats, asked.logs)
            show("Beside the peer", rows)
        if "start" in asked.sections:
            show("Start-up", start_up(folder, asked.seed, asked.repeats))
        if "scale" in asked.sections:
            show("Scale", scale(folder, asked.seed, asked.sizes, asked.keys))
        if "cluster" in asked.sections:
            show("On two Dask workers", cluster(folder, asked.seed))


if __name__ == "__main__":
    main()
