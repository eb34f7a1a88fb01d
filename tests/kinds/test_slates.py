import numpy as np
import pandas as pd
import pytest
from kit import codes, config_for, holds, judge_one, three_actions
from worlds.traps.slates import banner, feed

import wouldbe
from wouldbe.logs import log as log_module

APPEAL, LOGGER = np.array([1.0, 0.5, 0.0, -1.0]), np.array([1.5, 1.0, 1.0, 1.5])
BEST = {"sql": "position"}  # item 0, then item 1
BY_ITEM = ("iips", "sniips", "pseudo_inverse")


def pairs(slates=1500, seed=0, repeats=False, above=0.0, below=0.0, scores=LOGGER):
    """Two of four items. Each earns its appeal, less a share of its neighbour's."""
    rng, scores = np.random.default_rng(seed), np.broadcast_to(scores, (2, 4))
    top = scores[0] / scores[0].sum()
    second = scores[1] * (repeats | ~np.eye(4, dtype=bool))
    second = second / second.sum(axis=1, keepdims=True)
    first = rng.choice(4, slates, p=top)
    item = np.column_stack([first, rng.multinomial(1, second[first]).argmax(axis=1)])
    table = np.stack([np.broadcast_to(top, (slates, 4)), second[first]], axis=1).reshape(-1, 4)
    mean = APPEAL[item] - [below, above] * APPEAL[item[:, ::-1]]
    return pd.DataFrame(
        {
            "slate": np.repeat(np.arange(slates), 2),
            "position": np.tile([0, 1], slates),
            "action": item.ravel(),
            "p": table[np.arange(2 * slates), item.ravel()],
            "p_slot": np.array([top, top @ second])[[0, 1], item].ravel(),
            "reward": rng.normal(mean, 0.5).ravel(),
            **{f"p_{k}": table[:, k] for k in range(4)},
        }
    )


def config(policy=BEST, columns=(), **settings):
    mapped = {"slate": "slate", "position": "position", "marginal_propensity": "p_slot"}
    mapped |= {"logging_probs": None, "features": None, **dict(columns)}
    return config_for({"candidate": policy}, mapped, **settings)


def judge(log, policy=BEST, columns=(), **settings):
    return wouldbe.evaluate(log, config(policy, columns, **settings)).policies["candidate"]


def estimates(policy):
    return policy.metrics["reward"].estimates


def test_two_slates_by_hand():
    log = pd.DataFrame(
        {
            "slate": [1, 1, 2, 2],
            "position": [1, 2, 1, 2],
            "action": list("abbb"),
            "p": [0.5, 0.25, 0.5, 0.25],
            "t": [1.0, 0.5, 0.25, 0.5],
            "reward": [1.0, 2.0, 4.0, 8.0],
        }
    )
    found = estimates(judge(log, {"prob": "t"}, {"marginal_propensity": "p"}))
    del found["calibrated_dr"]
    assert {name: each.estimate for name, each in found.items()} == pytest.approx(
        {
            "sips": (4 * 3 + 1 * 12) / 2,
            "snsips": (4 * 3 + 1 * 12) / 5,
            "rips": (2 * 1 + 4 * 2 + 0.5 * 4 + 1 * 8) / 2,
            "snrips": (2 * 1 + 0.5 * 4) / 2.5 + (4 * 2 + 1 * 8) / 5,
            "iips": (2 * 1 + 2 * 2 + 0.5 * 4 + 2 * 8) / 2,
            "sniips": (2 * 1 + 0.5 * 4) / 2.5 + (2 * 2 + 2 * 8) / 4,
            "pseudo_inverse": (3 * 3 + 1.5 * 12) / 2,
            "cascade_dr": None,
        }
    )


@pytest.mark.parametrize("predictions", ["q_{action}", None])
def test_a_one_slot_slate_is_the_bandit_case(predictions):
    log = three_actions(500).assign(position=1)
    policy = {"sql": "if(x > 0, 'b', 'a')", "epsilon": 0.2}
    columns = {"id": "id", "predictions": predictions}
    bandit, slate = (
        judge_one(log, policy, columns | more).metrics["reward"]
        for more in ({}, {"slate": "id", "position": "position"})
    )
    for name, found in slate.estimates.items():
        twin = "dr" if name == "cascade_dr" else "snips" if name.startswith("sn") else "ips"
        twin = name if name == slate.estimator else twin
        assert found.model_dump() == pytest.approx(bandit.estimates[twin].model_dump()), name
    assert slate.gain.model_dump() == pytest.approx(bandit.gain.model_dump())


@pytest.mark.parametrize(
    ("depends_on", "basis", "above", "below"),
    [("item", "sniips", 0, 0), (None, "cascade_dr", 0.3, 0), ("slate", "snsips", 0.3, 0.6)],
)
def test_each_headline_finds_the_truth_where_it_applies(depends_on, basis, above, below):
    policy = judge(pairs(above=above, below=below), reward_depends_on=depends_on)
    metric = policy.metrics["reward"]
    assert policy.verdict == "launch"
    assert holds(metric.value, 1.5 - above - 0.5 * below)
    assert holds(metric.value, metric.estimates[basis].estimate)


@pytest.mark.parametrize(
    ("depends_on", "effect", "remedy"), [("item", "above", "above"), (None, "below", "slate")]
)
def test_a_refuted_assumption_withholds_the_verdict(depends_on, effect, remedy):
    policy = judge(pairs(**{effect: 0.4}), reward_depends_on=depends_on)
    assert (policy.verdict, codes(policy)) == ("pilot", ["slate_assumption"])
    assert f"reward_depends_on: {remedy}" in policy.reasons[0].message
    assert policy.metrics["reward"].gain.low is None
    assert holds(estimates(policy)["snsips"], 1.1 if effect == "above" else 1.3)


@pytest.mark.parametrize(("stolen", "code"), [(0.2, "slate_assumption"), (0, "gain_shown")])
def test_an_effect_from_two_positions_below_is_seen(stolen, code):
    case = banner(1, None, stolen)
    assert codes(wouldbe.evaluate(case.log, case.config).policies["candidate"])[0] == code


@pytest.mark.parametrize("depends_on", ["item", "slate"])
def test_a_length_that_follows_the_items_withholds_the_verdict(depends_on):
    log, settings, *_ = feed(0, None, depends_on=depends_on, slates=1000)
    policy = wouldbe.evaluate(log, settings).policies["candidate"]
    assert (policy.verdict, codes(policy)) == ("pilot", ["slate_assumption"])
    assert "length" in policy.reasons[0].message
    assert policy.metrics["click"].gain.low is None


def test_a_length_that_follows_the_items_is_harmless_if_only_the_top_earns():
    log, settings, *_ = feed(0, None, depends_on="slate", slates=1000)
    log = log.assign(click=log.click * (log.position == 0))
    policy = wouldbe.evaluate(log, settings).policies["candidate"]
    assert holds(policy.metrics["click"].gain, 0.1)


def test_padding_the_positions_that_were_not_reached_gives_the_truth():
    log, settings, gain, *_ = feed(0, None, is_padded=True, depends_on="above")
    policy = wouldbe.evaluate(log, settings).policies["candidate"]
    assert policy.verdict == "reject"
    assert holds(policy.metrics["click"].gain, gain)


def test_an_estimator_that_the_config_rules_out_has_no_interval():
    found = estimates(judge(pairs(400), reward_depends_on="above"))
    assert (found["iips"].low, found["rips"].reason) == (None, None)
    assert "reward_depends_on" in found["iips"].reason


def test_pseudo_inverse_needs_independent_positions_and_additive_rewards():
    ranked = judge(pairs(400), columns={"marginal_propensity": "p"})
    assert "independently" in estimates(ranked)["pseudo_inverse"].reason
    log = pairs(repeats=True, above=0.3, below=0.3)
    assert holds(estimates(judge(log))["pseudo_inverse"], 1.05)
    is_best = (log.action == log.position).groupby(log.slate).transform("all")
    synergy = estimates(judge(log.assign(reward=log.reward + 2 * is_best)))["pseudo_inverse"]
    assert synergy.low is None
    assert "adds its own part" in synergy.reason


def test_marginals_alone_decide_only_once_their_assumption_is_declared():
    log, columns = pairs(), {"propensity": None}
    assumed = judge(log, columns=columns)
    assert (assumed.verdict, assumed.reasons[0].code) == ("pilot", "slate_assumption")
    assert judge(log, columns=columns, reward_depends_on="item").verdict == "launch"


def test_wrong_marginals_are_seen():
    policy = judge(pairs(), columns={"marginal_propensity": "p_slot / 2"})
    assert policy.verdict == "launch"
    assert "at its position are right" in estimates(policy)["iips"].reason


def test_what_is_not_logged_leaves_estimators_out():
    log = pairs(400)
    found = estimates(judge(log, columns={"marginal_propensity": None}))
    assert all("marginal_propensity" in found[name].reason for name in BY_ITEM)
    found = estimates(judge(log, {"probs": "p_{action}"}))
    assert all("marginal_prob`" in found[name].reason for name in BY_ITEM)
    by_item = judge(log, columns={"propensity": None}).metrics["reward"]
    assert holds(by_item.value, by_item.estimates["sniips"].estimate)
    assert "columns.propensity" in by_item.estimates["rips"].reason


def test_a_uniform_logger_implies_its_marginals():
    log = pairs(400, scores=np.ones(4))
    given, implied = (
        estimates(judge(log, columns={"marginal_propensity": column}))["iips"]
        for column in ("p_slot", None)
    )
    assert implied.estimate == pytest.approx(given.estimate)


@pytest.mark.parametrize("repeats", [False, True])
def test_epsilon_mixes_whole_slates(repeats):
    log = pairs(300, repeats=repeats)
    policies = {"fixed": BEST, "random": {"uniform": True}, "mixed": BEST | {"epsilon": 0.25}}
    result = wouldbe.evaluate(log, config() | {"policies": policies})
    for name in ("sips", "rips", "iips"):
        fixed, random, mixed = (estimates(p)[name].estimate for p in result.policies.values())
        assert mixed == pytest.approx(0.75 * fixed + 0.25 * random)
    whole = 1 / (16 if repeats else 12) / log.groupby("slate").p.transform("prod")
    random = estimates(result.policies["random"])["sips"].estimate
    assert random == pytest.approx((whole * log.reward).sum() / 300)


def test_positions_with_items_of_their_own_are_independent():
    log = pairs(400, scores=[[1, 1, 0, 0], [0, 0, 1, 1]])
    columns = {"marginal_propensity": None, "eligible": "p_{action} > 0"}
    found = estimates(judge(log, {"sql": "2 * position", "epsilon": 0.5}, columns))
    assert all(holds(found[name], 0.5 * 1 + 0.5 * 0.25) for name in BY_ITEM)


def test_the_logger_is_worth_its_mean_on_ragged_slates():
    log = pairs(300).query("position == 0 or slate % 3 > 0")
    policy = judge(log, {"logging": True})
    assert codes(policy) == ["is_baseline"]
    for name, found in estimates(policy).items():
        assert name == "pseudo_inverse" or found.estimate == pytest.approx(log.reward.sum() / 300)


@pytest.mark.parametrize("depends_on", ["item", "above", "slate"])
def test_a_shift_of_every_reward_moves_no_gain(depends_on):
    log = pairs(400)
    plain, shifted = (
        judge(log.assign(reward=log.reward + by), reward_depends_on=depends_on).metrics["reward"]
        for by in (0, 100)
    )
    assert (shifted.gain.estimate, shifted.gain.se) == pytest.approx(
        (plain.gain.estimate, plain.gain.se)
    )


def test_neither_row_order_nor_chunks_matter(monkeypatch):
    log = pairs(300)
    whole = judge(log).metrics["reward"]
    monkeypatch.setattr(log_module, "CHUNK_ROWS", 101)
    pieces = judge(log.sample(frac=1, random_state=0)).metrics["reward"]
    assert pieces.gain.model_dump() == pytest.approx(whole.gain.model_dump())
    assert pieces.estimates["sniips"].se == pytest.approx(whole.estimates["sniips"].se)


@pytest.mark.parametrize(
    ("policy", "depends_on", "where"),
    [
        ({"always": 0}, "above", "'0'"),  # twice in one slate
        ({"sql": "if(position = 0, 0, 9)"}, "above", "'9'"),
        ({"sql": "if(position = 0, 0, 3)"}, "above", "'3'"),  # only ever shown on top
        ({"sql": "if(position = 0, 0, 3)"}, "item", "'3'"),
        ({"sql": "if(position = 0, 0, 3)"}, "slate", "'3'"),
    ],
)
def test_going_where_the_logger_never_went(policy, depends_on, where):
    log = pairs(600, scores=[[1, 1, 1, 1], [1, 1, 1, 0]])
    found = judge(log, policy, reward_depends_on=depends_on)
    assert (found.verdict, codes(found)[0]) == ("revise", "unsupported")
    assert where in found.reasons[0].message
    assert found.metrics["reward"].value.estimate is None


def test_a_gap_below_a_path_that_was_never_drawn():
    log = pairs(40, scores=[[1, 1, 1, 1e-9], [1, 1, 1, 1]])
    policy = judge(log, {"sql": "if(position = 0, 3, 9)"})
    assert (policy.verdict, policy.diagnostics.ess) == ("revise", 0)
    assert "'9'" in policy.reasons[0].message


def test_a_table_that_ignores_the_items_above_is_refused():
    log = pairs(300).assign(**{f"p_{k}": LOGGER[k] / 5 for k in range(4)})
    with pytest.raises(wouldbe.DataError, match="given the items above"):
        judge(log, columns={"propensity": None, "logging_probs": "p_{action}"})


def test_code_that_randomises_needs_its_marginals_item_by_item(tmp_path):
    (tmp_path / "coin.py").write_text(
        "import pandas as pd\n"
        "def choose(rows):\n"
        "    return pd.DataFrame({'0': 0.5, '1': 0.5}, rows.index)\n"
    )
    with pytest.raises(wouldbe.ConfigError, match=r"candidate\.marginal_prob"):
        judge(pairs(100), {"python": f"{tmp_path}/coin.py:choose"}, reward_depends_on="item")


def test_segments_clusters_weights_costs_and_a_policy_as_baseline():
    log = pairs(1500).assign(user=lambda t: t.slate // 3, side=lambda t: t.slate % 2)
    settings = config(columns={"cluster": "user", "weight": "1 + side"}, segments=["side"])
    settings["metrics"]["reward"]["cost"] = {"0": 0.25}
    settings["policies"]["worst"] = {"sql": "3 - position"}
    policy = wouldbe.evaluate(log, settings | {"baseline": "worst"}).policies["candidate"]
    assert holds(policy.metrics["reward"].gain, 2.25)
    assert [each.rows for each in policy.segments] == [1500, 1500]
    assert policy.diagnostics.top_weight_at.startswith("slate ")
