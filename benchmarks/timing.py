"""Times a command in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

WOULDBE = Path(sys.executable).with_name("wouldbe")


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the process and its children together, sampled
    output: str


def timed(*command, folder=None, expect=0, **variables):
    started, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=folder, env=os.environ | variables, **pipes) as process:
        while True:
            try:
                output, errors = process.communicate(timeout=0.25)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, _resident(process))
    if process.returncode != expect:
        raise RuntimeError(f"{command} exited {process.returncode}:\n{errors}")
    return Timed(time.perf_counter() - started, peak / 1e9, output)


def saved(config, folder):
    """Beside a config of its own, each run starts with an empty home."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "wouldbe.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def _resident(process):
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0
