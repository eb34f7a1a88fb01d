"""Point estimates agree with other libraries' on a small simulated log. peer/make.py made both."""

import json
from pathlib import Path

import pytest
from kit import judge_one

PEER = Path(__file__).parent / "peer"
FIGURES = json.loads((PEER / "figures.json").read_bytes())


@pytest.mark.parametrize("peer", FIGURES["estimates"])
def test_estimates_match(peer):
    policy, columns = {"probs": "t_{action}"}, {"predictions": "q_{action}"}
    judged = judge_one(PEER / "log.csv", policy, columns, estimators="all", **FIGURES["settings"])
    ours, theirs = judged.metrics["reward"].estimates, FIGURES["estimates"][peer]
    assert {name: ours[name].estimate for name in theirs} == pytest.approx(theirs, abs=1e-9)
