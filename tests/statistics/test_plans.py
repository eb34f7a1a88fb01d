"""Plans have the sizes that textbook formulas give, and their configs read their trials."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from kit import config_for, holds, three_actions
from plans import follow
from plans import planned as open_logs
from trials import unchecked
from worlds.plans import EXPLORING, FIVE, WORLDS

import wouldbe
from wouldbe.inference.power import Question, TrialVariance, best_shares, least_with_power, power
from wouldbe.report.terminal import render_terminal

Z2 = (1.96 + 0.9015) ** 2  # for a power of 80% / 0.98, since the checks may hold back 2%


def planned(world, log=None, decision=(), **settings):
    world = WORLDS[world] if isinstance(world, str) else world
    config = world.config | settings | {"decision": world.config["decision"] | dict(decision)}
    return unchecked(world.log(np.random.default_rng(0)) if log is None else log, config)


def two_arms(noises, df=1e6):
    return TrialVariance(np.array(noises), np.eye(2), 0.0, df)


def test_a_known_variance_gives_the_textbook_size_and_an_unsure_one_more():
    def size(df):
        asked = [Question(two_arms([1.0, 1.0], df), 0.1)]
        return least_with_power(lambda n: power(asked, np.array([0.5, 0.5]), 0.025, n))

    assert size(1e6) == pytest.approx(4 * Z2 / 0.01, rel=1e-3)
    assert 1.1 < size(10) / size(1e6) < 1.3


@pytest.mark.parametrize(("cap", "share"), [(0.9, 0.75), (0.6, 0.6)])
def test_the_best_shares_are_neymans_within_the_cap(cap, share):
    variance = two_arms([1.0, 9.0])
    limits = [(np.array([0, 1]), cap)]
    found = best_shares([variance], np.full(2, 0.5), limits)
    assert found == pytest.approx([1 - share, share], abs=0.01)


@pytest.mark.parametrize(
    ("world", "variance", "margin"),
    [
        ("guardrail", 4 * 0.02 * 0.98, 0.002),
        ("high value", 4 * 0.1 * 100**2, None),
        ("rare events", 2 * (0.01 * 0.99 + 0.013 * 0.987), 0.003),
        ("assigned by user", 4 * (1 + 5), 0.1),
    ],
)
def test_a_plan_is_sized_for_the_hardest_question_where_the_policies_differ(
    world, variance, margin
):
    plans = [result.policies["new"].pilot_plan for result, _ in open_logs(WORLDS[world], 5)]
    implied = [plan.decisions * (margin or plan.detectable_gain) ** 2 / Z2 for plan in plans]
    assert 0.9 < np.median(implied) / variance < 1.25


def test_a_ratio_is_planned_in_its_own_units():
    log = WORLDS["skewed revenue"].log(np.random.default_rng(0)).assign(four=4)
    whole = planned("skewed revenue", log, {"detectable_gain": 0.2, "min_gain": 0.8}).trial
    metrics = {"reward": {"column": "reward", "per": "four"}}
    decision = {"detectable_gain": 0.05, "min_gain": 0.2}
    ratio = planned("skewed revenue", log, decision, metrics=metrics).trial
    assert ratio.decisions == pytest.approx(whole.decisions, rel=0.15)
    assert ratio.cost is None


def test_more_rows_of_the_same_accounts_are_said_not_to_help():
    policy = planned("100 accounts").policies["new"]
    assert "of the same 100 values of 'account' cannot settle it" in policy.next_step
    assert policy.pilot_plan.clusters == 100
    se = policy.metrics["reward"].gain.se
    assert policy.pilot_plan.detectable_gain == pytest.approx(Z2**0.5 * se, rel=0.03)
    stated = planned("100 accounts", decision={"detectable_gain": 0.1}).trial
    assert stated.clusters == pytest.approx(100 * Z2 * (se / 0.1) ** 2, rel=0.05)


def test_accounts_that_come_and_go_set_no_floor():
    log = WORLDS["100 accounts"].log(np.random.default_rng(0))
    log["at"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(log.account // 4, "D")
    columns = WORLDS["100 accounts"].config["columns"] | {"time": "at"}
    trial = planned("100 accounts", log, {"detectable_gain": 0.1}, columns=columns).trial
    assert trial.clusters is None
    means = log.groupby(["account", "action"]).reward.mean().unstack()
    assert trial.decisions == pytest.approx(200 * Z2 * (means.B - means.A).var() / 0.01, rel=0.15)


def test_days_are_whole_weeks_and_then_the_rewards_window(tmp_path):
    log = EXPLORING.log(np.random.default_rng(0))[:2_800].rename_axis("id").reset_index()
    log["at"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(log.id * 9, "min")  # 160 a day
    late = pd.DataFrame({"id": [0], "at": [pd.Timestamp("2026-02-01")], "reward": [0.0]})
    pd.concat([log[["id", "at", "reward"]], late]).to_csv(tmp_path / "events.csv", index=False)
    rewards = {"source": str(tmp_path / "events.csv"), "time": "at", "window": "3d"}
    rewards["columns"] = {"reward": {"column": "reward"}}
    columns = EXPLORING.config["columns"] | {"time": "at", "id": "id"}
    result = planned(EXPLORING, log.drop(columns="reward"), columns=columns, rewards=rewards)
    assert 14 < result.trial.decisions / 160 < 20
    assert result.trial.days == result.policies["new"].pilot_plan.days == 21 + 3


def test_one_trial_keeps_to_the_cap_and_needs_under_half_of_five_pilots():
    result = planned(FIVE, decision={"max_share": 0.2})
    trial, policies = result.trial, result.policies
    (_, rest), *shares = trial.shares.items()
    assert (len(shares), sum(trial.shares.values())) == (5, pytest.approx(1))
    assert 0.8 <= rest < 0.82
    assert trial.decisions < sum(policies[name].pilot_plan.decisions for name, _ in shares) / 2
    gain = sum(share * policies[name].metrics["reward"].gain.estimate for name, share in shares)
    assert trial.cost == pytest.approx(-trial.decisions * gain)
    assert trial.worst_cost > trial.cost


def test_a_guardrail_that_the_log_holds_does_not_size_the_trial():
    log = WORLDS["guardrail"].draw(np.random.default_rng(0), 20_000, None, 0.0)
    metrics = WORLDS["guardrail"].config["metrics"]
    metrics = metrics | {"churn": metrics["churn"] | {"guardrail": 0.008}}
    result = planned("guardrail", log, {"detectable_gain": 0.1}, metrics=metrics)
    assert result.policies["new"].metrics["churn"].guardrail == "held"
    assert result.trial.decisions == pytest.approx(4 * Z2 / 0.01, rel=0.1)
    assert result.policies["new"].pilot_plan.decisions > 2.5 * result.trial.decisions
    assert "guardrail" not in yaml.safe_load(result.trial.config)["metrics"]["churn"]


def test_aimed_exploration_saves_decisions_and_earns():
    result = planned(EXPLORING)
    aimed = result.trial.exploration
    assert aimed.shares == {"new": pytest.approx(0.09, abs=0.01)}
    assert aimed.decisions == pytest.approx((1 / 0.09 + 1 / 0.91) * Z2 / 0.01, rel=0.2)
    assert aimed.decisions_as_now == pytest.approx((1 / 0.01 + 1 / 0.91) * Z2 / 0.01, rel=0.3)
    estimate = result.policies["new"].metrics["reward"].gain.estimate
    assert aimed.gain == pytest.approx(0.09 * estimate + 0.04, abs=0.015)
    shown = " ".join(render_terminal(result).split())
    assert result.trial.message in shown
    assert aimed.message in shown
    assert "arm: arm" in result.to_html()


@pytest.mark.parametrize("name", ["weak overlap", "episodes", "slates", "prices"])
def test_the_written_config_reads_the_trial(name):
    [(result, rng)] = open_logs(WORLDS[name], 1)
    trial = result.trial
    ample = trial.model_copy(update={"decisions": 3 * trial.decisions})
    assert follow(WORLDS[name], ample, rng) == [True]


def test_the_written_config_holds_no_credential_and_nothing_from_memory():
    log = FIVE.log(np.random.default_rng(0))
    policies = {
        "array": {"column": np.where(log.score > 0.5, "B", "A"), "held_out": True},
        "odd\nname: x": {"sql": "if(score > 0.4 and 'https://u:hunter2@h/' > '', 'B', 'A')"},
    }
    config = FIVE.config | {"policies": policies, "baseline": "logging", "estimators": ["dr"]}
    text = wouldbe.evaluate(log, config).trial.config
    written = wouldbe.config.load_config(yaml.safe_load(text))
    assert "hunter2" not in text
    assert list(written.arms) == ["incumbent", *policies]
    assert (written.policies["incumbent"].prob, written.policies["array"].column) == (
        "incumbent_prob",
        "array_choice",
    )


@pytest.mark.parametrize(
    "policy", [{"score": "score", "treat": "B", "otherwise": "A"}, {"learn": "greedy"}]
)
def test_a_learned_policy_explores_in_its_trial_as_it_was_judged(policy):
    log = FIVE.log(np.random.default_rng(0))
    log["reward"] += 0.2 * (log.action == "B")
    policies = {"old": FIVE.config["policies"]["old"], "new": policy | {"epsilon": 0.2}}
    decision = {"min_gain": 0.15, "detectable_gain": 0.1}
    result = unchecked(log, FIVE.config | {"policies": policies, "decision": decision})
    assert yaml.safe_load(result.trial.config)["policies"]["new"]["epsilon"] == 0.2


def test_the_example_goes_from_a_pilot_to_a_hold_out():
    script = Path(__file__).parents[2] / "examples" / "trial" / "run.py"
    results = runpy.run_path(str(script))["main"]()
    verdicts = [[r.policies[n].verdict for n in r.policies if n != "current"] for r in results]
    assert verdicts == [["pilot", "pilot"], ["launch", "reject"], ["launch"]]
    assert holds(results[-1].policies["call_more"].metrics["revenue"].gain, 0.6)


def test_a_candidate_that_the_log_never_met_is_planned_from_the_others_noise():
    log = three_actions(200, logger=(0.9, 0.06, 0.04)).query("not (action == 'c' and x > 0)")
    policies = {"a": {"always": "a"}, "b": {"always": "b"}, "c": {"sql": "if(x > 0, 'c', 'a')"}}
    decision = {"detectable_gain": 0.1}
    result = unchecked(log, config_for(policies, baseline="a", decision=decision))
    assert result.policies["c"].pilot_plan.decisions == pytest.approx(2 * Z2 / 0.01, rel=0.6)
    assert list(result.trial.shares) == ["a", "b", "c"]
