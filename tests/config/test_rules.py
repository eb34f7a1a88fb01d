import pytest

from wouldbe import ConfigError
from wouldbe.config import load_config

EPISODES = {"episode": "e", "step": "s"}
SLATES = {"slate": "s", "position": "k"}
CONTINUOUS = {"propensity": None, "density": "d"}
REWARDS = {"source": "events.csv", "columns": {"paid": {"column": "amount"}}}


def config(columns=(), policy=None, **top):
    return {
        "columns": {"action": "a", "propensity": "p", **dict(columns)},
        "metrics": {"revenue": {"column": "r"}},
        "policies": {"new": policy or {"uniform": True}},
        **top,
    }


def metric(**keys):
    return {"m": {"column": "r", **keys}}


REFUSED = [
    ("columns.propensity", config({"propensity": None})),
    ("columns.density", config({"density": "d"}, {"always": 1})),
    ("columns.episode", config({"episode": "e"})),
    ("columns.position", config({"position": "k"})),
    ("columns.slate", config(EPISODES | SLATES)),
    ("columns.logging_probs", config({"logging_probs": "p_"})),
    ("columns.features[0]", config({"features": ["A"]})),
    ("columns.features[1]", config({"features": ["x", "r"]})),
    ("columns.features[0]", config({"features": ["p"]})),
    (
        "columns.features[0]",
        config({"features": ["p_x"], "logging_probs": "p_{action}"}, actions=["x"]),
    ),
    ("columns.features[0]", config({"features": ["paid"], "id": "i"}, rewards=REWARDS)),
    ("columns.features", config({"features": ["x", "x"]})),
    ("columns.predictions", config(EPISODES | {"predictions": "q{action}"}, {"logging": True})),
    ("segments[0]", config(segments=["r"])),
    ("gamma", config(gamma=0.9)),
    ("window", config(window="7d")),
    ("rewards", config(rewards=REWARDS)),
    ("baseline", config(baseline="old")),
    ("actions", config(actions=[1, "1"])),
    ("actions", config(actions=[])),
    ("capacity.y", config(actions=["x"], capacity={"y": 0.2})),
    ("metrics.m.cost.y", config(actions=["x"], metrics=metric(cost={"y": 1}))),
    ("metrics.m.bounds", config(metrics=metric(bounds=[1, 0]))),
    ("estimators[1]", config(estimators=["dr", "wdr"])),
    ("estimators[0]", config(CONTINUOUS, {"always": 1}, estimators=["matched"])),
    ("thresholds.swich_dr", config(thresholds={"swich_dr": 5})),
    ("policies", config(policies={str(n): {"uniform": True} for n in range(201)})),
    ("policies.logging", config(policies={"logging": {"uniform": True}})),
    ("policies.new.always", config(policy={"always": "y"}, actions=["x"])),
    ("policies.new.probs", config(policy={"probs": "target"})),
    ("policies.new.file", config(policy={"column": "c", "file": "f.csv"})),
    ("policies.new.file", config({"id": "i"}, {"uniform": True, "file": "f.csv"})),
    ("policies.new.trained_until", config(policy={"column": "c", "trained_until": "2026-01-31"})),
    ("policies.new.trained_until", config({"time": "t"}, {"sql": "c", "trained_until": 20260131})),
    ("policies.new.epsilon", config(policy={"logging": True, "epsilon": 0.1})),
    ("policies.new.learn", config(EPISODES, {"learn": "greedy"})),
    ("policies.new.learn", config(CONTINUOUS, {"learn": "greedy"})),
    ("policies.new.marginal_prob", config(policy={"prob": "q", "marginal_prob": "m"})),
]
ACCEPTED = [
    config({"propensity": None}, propensities="estimated"),
    config({"propensity": None, "logging_probs": "p_{action}"}, {"logging": True, "epsilon": 0.1}),
    config({"id": "i", "logging_probs": "prob"}, logging_file="long.csv"),
    config({"logging_probs": "p_{action}", "features": ["p_value"]}),
    config(EPISODES | {"predictions": "q{action}"}, gamma=0.9, estimators=["wdr"]),
    config({"id": "i"}, {"probs": "prob", "file": "long.csv"}),
    config(SLATES, estimators=["snrips", "cascade_dr"]),
    config(CONTINUOUS, {"sql": "price * 1.1"}, estimators=["clipped_dr"]),
    config(policy={"always": "never logged"}, baseline="new", estimators=["adaptive_dr"]),
    config(policies={"logging": {"logging": True}}),
    config(policies={str(n): {"uniform": True} for n in range(200)}),
]


@pytest.mark.parametrize(("place", "given"), REFUSED)
def test_a_broken_rule_is_refused_at_its_key_alone(place, given):
    with pytest.raises(ConfigError) as caught:
        load_config(given)
    [problem] = str(caught.value).splitlines()[1:]
    assert problem.startswith(f"  {place}: ")


@pytest.mark.parametrize("given", ACCEPTED)
def test_a_sound_config_is_accepted(given):
    assert list(load_config(given).policies) == list(given["policies"])
