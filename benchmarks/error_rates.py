"""Simulations of how often intervals miss and verdicts err. `calibration.py` runs them."""

import numpy as np
from worlds.one_step import Synthetic, as_log, draw_actions, truth_in

import wouldbe
from wouldbe import DataError
from wouldbe.config import load_config
from wouldbe.estimators.bandit import dr
from wouldbe.estimators.scores import Scores
from wouldbe.inference.intervals import interval, verdict_tail
from wouldbe.inference.reducer import measure
from wouldbe.kinds.scored import ScoredChunk, Series

CANDIDATES = 20


def evaluate(log, config):
    """`wouldbe.evaluate`, less the side estimators of one-step logs. None if the log is refused."""
    is_plain = load_config(config).shape.is_one_choice
    try:
        return wouldbe.evaluate(log, config | ({"estimators": ["dr"]} if is_plain else {}))
    except DataError:
        return None


def one_run(world, seed):
    log, config, gain, *value = world(seed)
    row = {"seed": seed, "true_gain": gain, "true_value": value[0] if value else np.nan}
    if (result := evaluate(log, config)) is None:
        return row | {"verdict": "refused"}
    policy = result.policies["candidate"]
    metric = next(iter(policy.metrics.values()))
    for name, stated in (("gain", metric.gain), ("value", metric.value)):
        fields = stated.model_dump(exclude={"reason"})
        row |= {f"{name}_{key}": np.nan if v is None else v for key, v in fields.items()}
    return row | {"verdict": policy.verdict}


def twenty_candidates(seed, skewed=False, lead=0.0):
    """No action matters, so every gain is exactly zero; but the first has `lead` standard errors.

    Returns the verdicts, then the recommended gain with and without allowance for the pick.
    """
    rng, rows = np.random.default_rng(seed), 1_400
    x, logging = rng.normal(size=(rows, 4)), np.full((rows, 4), 0.25)
    action = draw_actions(rng, logging)
    picks = [(x @ rng.normal(size=(4, 4))).argmax(axis=1) for _ in range(CANDIDATES)]
    picks = [np.full(rows, 3), *(pick % 3 if lead else pick for pick in picks[1:])]
    noise = rng.lognormal(0, 1.2, rows) if skewed else rng.normal(size=rows)
    # The gain is 3/4 of the effect, and its standard error is √(3 / rows).
    reward = x[:, 0] + noise + (action == 3) * lead * np.sqrt(3 / rows) * 4 / 3
    columns = {f"pick_{k}": pick for k, pick in enumerate(picks)}
    log, config = as_log(x, action, reward, logging, logging, **columns)
    result = evaluate(
        log, config | {"policies": {name: {"column": name, "held_out": True} for name in columns}}
    )
    if result is None:
        return ["refused"], np.nan, np.nan
    chosen, verdicts = result.recommendation, [p.verdict for p in result.policies.values()]
    if chosen.policy is None:
        return verdicts, np.nan, np.nan
    raw = result.policies[chosen.policy].metrics["reward"].gain.estimate
    return verdicts, *(each / np.sqrt(3 / rows) for each in (chosen.gain.estimate, raw))


def follow_the_plan(world, seed):
    """Whether the planned trial launches a candidate that beats the bar by the plan's margin."""
    log, config, *_ = world(seed)
    result = evaluate(log, config)
    if result is None or (plan := result.policies["candidate"].pilot_plan) is None:
        return None
    rng = np.random.default_rng([seed, 1])
    x = rng.normal(size=(plan.decisions, 4))
    old = world.logging(x)
    log, config = world.log(rng, x, plan.share * world.target(x) + (1 - plan.share) * old)
    log = log.assign(**{f"old_{k}": column for k, column in enumerate(old.T)})
    config["policies"]["old"] = {"probs": "old_{action}", "held_out": True}
    bar = {"min_gain": truth_in(world)[0] - plan.detectable_gain}
    result = evaluate(log, config | {"baseline": "old", "decision": bar})
    return result is not None and result.policies["candidate"].verdict == "launch", plan.power


PILOT_WORLDS = {
    "weak overlap": Synthetic(sharpness=2.0),
    "clicks": Synthetic(outcome="click", base_rate=0.05),
    "very weak overlap": Synthetic(sharpness=3.5),
    "heavy-tailed revenue": Synthetic(outcome="revenue", base_rate=0.1),
}


def any_false_launch(seed, nights, window, rows_a_night=200):
    """A history with no true gain, judged nightly by the product's reducer and bound.

    The reward model is fixed, and no gate on evidence applies; gates only prevent launches.
    """
    rng, rows = np.random.default_rng(seed), nights * rows_a_night
    reward, agrees = rng.exponential(size=rows), rng.random(rows) < 0.25
    ones = np.ones(rows)
    scores = {
        name: Scores(reward=reward, weight=weight, q_hat=ones, v_hat=ones)
        for name, weight in (("candidate", 4.0 * agrees), ("logger", ones))
    }
    gain = Series(dr, "candidate", "y") - Series(dr, "logger", "y")
    for night in range(1, nights + 1):
        seen = np.arange(max(night - window, 0) * rows_a_night, night * rows_a_night)
        chunk = ScoredChunk(seen, None, None, {(n, "y"): s for n, s in scores.items()}, rows=seen)
        measured = measure([lambda chunk=chunk: chunk], [gain])[gain]
        if interval(measured, verdict_tail(0.95, candidates=1, look=night)).low > 0:
            return True
    return False
