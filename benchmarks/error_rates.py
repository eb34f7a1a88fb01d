"""Simulations of how often verdicts err. `calibration.py` runs them."""

import numpy as np
from trials import unchecked
from worlds.one_step import Synthetic, as_log, draw_actions, truth_in

CANDIDATES = 20


def guardrail_state(seed, rate, corner, margin, rows=10_000):
    """Incidents occur at `rate`, and 30% of the time if the candidate's action meets the corner.

    The logger takes that action there with chance 0.004. `margin` is in units of the true harm.
    """
    rng = np.random.default_rng(seed)
    is_corner = rng.random(rows) < corner
    logging = np.where(is_corner[:, None], [0.996, 0.004], [0.7, 0.3])
    action = draw_actions(rng, logging)
    chance = np.where(is_corner & (action == 1), 0.3, rate * (1 + 0.5 * action))
    harm = corner * 0.996 * (0.3 - rate) + (1 - corner) * 0.7 * 0.5 * rate
    incident, target = 1 * (rng.random(rows) < chance), np.eye(2)[np.ones(rows, int)]
    x = 1.0 * is_corner[:, None]
    log, config = as_log(x, action, rng.normal(action), logging, target, incident=incident)
    config["metrics"]["incident"] = {
        "column": "incident",
        "goal": "min",
        "guardrail": margin * harm,
    }
    return unchecked(log, config).policies["candidate"].metrics["incident"].guardrail


GUARDRAILS = {
    "Common incidents": {"rate": 0.05, "corner": 0},
    "Rare incidents": {"rate": 0.0005, "corner": 0},
    "Harm in a corner that is seldom drawn": {"rate": 0.002, "corner": 0.03},
}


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
    policies = {name: {"column": name, "held_out": True} for name in columns}
    result = unchecked(log, config | {"policies": policies})
    chosen, verdicts = result.recommendation, [p.verdict for p in result.policies.values()]
    if chosen.policy is None:
        return verdicts, np.nan, np.nan
    raw = result.policies[chosen.policy].metrics["reward"].gain.estimate
    return verdicts, *(each / np.sqrt(3 / rows) for each in (chosen.gain.estimate, raw))


def follow_the_plan(world, seed):
    """Whether the planned trial launches a candidate that beats the bar by the plan's margin."""
    log, config, *_ = world(seed)
    result = unchecked(log, config)
    if (plan := result.policies["candidate"].pilot_plan) is None:
        return None
    rng = np.random.default_rng([seed, 1])
    x = rng.normal(size=(plan.decisions, 4))
    old = world.logging(x)
    log, config = world.log(rng, x, plan.share * world.target(x) + (1 - plan.share) * old)
    log = log.assign(**{f"old_{k}": column for k, column in enumerate(old.T)})
    config["policies"]["old"] = {"probs": "old_{action}", "held_out": True}
    bar = {"min_gain": truth_in(world)[0] - plan.detectable_gain}
    result = unchecked(log, config | {"baseline": "old", "decision": bar})
    return result.policies["candidate"].verdict == "launch", plan.power


PILOT_WORLDS = {
    "weak overlap": Synthetic(sharpness=2.0),
    "clicks": Synthetic(outcome="click", base_rate=0.05),
    "very weak overlap": Synthetic(sharpness=3.5),
    "heavy-tailed revenue": Synthetic(outcome="revenue", base_rate=0.1),
}
