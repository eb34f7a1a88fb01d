"""The example's verdicts and intervals, against its simulator's exact values."""

import runpy
from pathlib import Path

from kit import holds

import wouldbe

EXAMPLE = Path(__file__).parents[2] / "examples" / "episodes"


def test_the_example():
    world = runpy.run_path(str(EXAMPLE / "simulate.py"))
    result, value = wouldbe.evaluate(None, EXAMPLE / "wouldbe.yaml"), world["exact_value"]
    for name, policy in world["POLICIES"].items():
        gain = value(policy) - value(world["LOGGER"])
        assert holds(result.policies[name].metrics["margin"].gain, gain)
    assert [each.verdict for each in result.policies.values()] == ["launch", "pilot", "revise"]
