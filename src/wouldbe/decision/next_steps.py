"""What to do about a verdict. A trial is advised only where more data is all that is missing."""

import math

from wouldbe.config import Config, Policy
from wouldbe.decision.evidence import Evidence
from wouldbe.decision.pilot import Design, days_for, weeks_for
from wouldbe.inference.groups import WEEK
from wouldbe.inference.power import POWER
from wouldbe.result import Estimate, Verdict
from wouldbe.util.wording import count, listing, number, percent

REMEDIES = {
    "is_baseline": "None: the others are measured against it.",
    "baseline_unsupported": "Choose a baseline that the logs support, such as the current policy.",
    "guardrail_broken": "Change it so that the guardrail holds, and evaluate it again.",
    "over_capacity": "Have it take that action less often, or raise the capacity.",
    "over_budget": "Have it take costly actions less often, or raise the budget.",
    "carry_over": "Map the log as episodes, or run a trial that keeps each user on one policy.",
    "repeated_outcome": "Put each outcome on one row, give the metric `total: true`, and evaluate "
    "again. If every row really earns it, say so under `accept` in the config.",
    "silent_arm": "Mend that arm's tracking, or leave the group out, and evaluate again. If it "
    "really earns nothing there, say so under `accept` in the config.",
    "total_or_mean": "Give that metric `total: true` or `per: 1`, and evaluate again.",
    "mean_of_events": "Give that metric a `per`, and evaluate again.",
    "rests_on_features": "Remove any feature that was recorded after the decision, and evaluate "
    "again. If all came before it, accept `leak_action` in the config.",
    "no_bounds": "Give that guardrail its `bounds`, and evaluate again.",
    "no_control": "Name the control as `baseline`, and evaluate again.",
    "reward_orphans": "Mend the ids that `rewards.id` names, and evaluate again. If those events "
    "belong to other traffic, leave them out of the feed or say so under `accept` in the config.",
    "unripe_outcomes": "Leave out the decisions that are too young, and evaluate again. If the "
    "fall is real, say so under `accept` in the config.",
    "gain_faded": "Evaluate it on recent days alone, with `window`.",
    "newest_version_worse": "Find what went wrong in its last training, or go back a version.",
    "unknown_training": "Say where it came from, with `held_out: true` or `trained_until`, and "
    "evaluate again. If it learned from all these rows, judge it on later ones.",
    "baseline_training": "Say where the baseline came from, with `held_out: true` or "
    "`trained_until`, and evaluate again.",
}
RESTRICT = "Restrict it to the actions that each row allows."
MAX_LISTED = 8  # arms in a sentence
MORE_GROUPS = (
    "Gather more of the days or groups between which the gain differs, and evaluate again. If the "
    "policy will meet the same groups, list their column as a feature or segment instead."
)
BY_VERDICT = {
    "launch": "Roll it out behind a hold-out, and keep logging each action's probability.",
    "pilot": "Give it a random share of traffic, log the propensities, and evaluate again.",
    "revise": "Have it defer to the current policy there, or start to explore those actions.",
    "reject": "Drop it, or rework it.",
}


def remedy(verdict: Verdict, codes: list[str], blocking: set[str]) -> str | None:
    """What must be put right before anything else. `blocking` names the checks that block."""
    if checks := [code for code in dict.fromkeys(codes) if code in blocking]:
        return (
            f"Mend what {listing(f'`{name}`' for name in checks)} found, and evaluate again. If "
            "you know it to be harmless, say why under `accept` in the config."
        )
    if "action_absent" in codes:
        return "Evaluate it on the days when that action was on offer, with `window` or `--as-of`."
    causes = codes if verdict == "pilot" else codes[:1]
    return next((REMEDIES[code] for code in causes if code in REMEDIES), None)


def trial_step(evidence: Evidence, design: Design) -> str:
    config, clusters, (_, *names) = evidence.config, evidence.planning.clusters, design.shares
    shares = listing((f"'{name}' {percent(design.shares[name])}" for name in names), MAX_LISTED)
    by = f"by '{clusters.name}'" if clusters and clusters.are_assigned else "at random"
    size = count(design.units, evidence.planning.unit) + " in all"
    if math.isfinite(weeks := weeks_for(evidence, design)):
        wait = days_for(evidence, design) - WEEK * weeks
        size += f", spread over {count(weeks, 'whole week')}"
        size += f" with {count(wait, 'day')} more for their rewards" if wait else ""
    steady = listing(f"'{metric}'" for metric in list(design.margins[names[0]])[1:])
    steady = steady and f", with no change in {steady} beyond what these logs show"
    return (
        f"{_more_clusters(evidence, design)}Give {shares} of traffic {by}, and the baseline the "
        f"rest, for {size}, and evaluate that log alone. That settles "
        f"{'each' if names[1:] else 'it'} {percent(POWER)} of the time if it beats or misses the "
        f"minimum gain by {_margin(config, design)}{steady}."
    )


def _more_clusters(evidence: Evidence, design: Design) -> str:
    if not ((clusters := evidence.planning.clusters) and design.clusters):
        return ""
    config, same = evidence.config, f"{count(clusters.count, 'value')} of '{clusters.name}'"
    said = f"More {evidence.planning.unit}s of the same {same} cannot settle it."
    if not ((sharper := design.sharper) and sharper.clusters):
        return f"{said} The trial needs {design.clusters:,} of them. "
    return (
        f"{said} Seeing a gain of {_margin(config, sharper)} takes {sharper.clusters:,} of them, "
        f"and {count(sharper.units, evidence.planning.unit)}. What follows is for "
        f"{design.clusters:,} new ones. "
    )


def _margin(config: Config, design: Design) -> str:
    margins = sorted(each[config.primary] for each in design.margins.values())
    return " to ".join(dict.fromkeys(number(margins[end], digits=2) for end in (0, -1)))


def support_step(config: Config, policy: Policy, code: str) -> str:
    """For a policy that takes actions which are `ineligible`, or else `unsupported`."""
    explore = "" if code == "ineligible" else ", or start to explore those actions"
    if policy.score:
        return f"Make its score null on those rows, or name another `otherwise`{explore}."
    if policy.learn:
        return f"Map the features that tell where those actions were taken{explore}."
    if policy.prob or not config.shape.can_fall_back:
        return RESTRICT if code == "ineligible" else BY_VERDICT["revise"]
    if policy.otherwise is not None:
        return f"Its `otherwise` is no way out on those rows. Write `otherwise: logging`{explore}."
    if code == "ineligible":
        return "Say what it does on those rows, with `otherwise`: another action, or `logging`."
    return (
        "Have it defer to the current policy there, with `otherwise: logging`, or name another "
        f"action under `otherwise`{explore}."
    )


def usual_step(
    config: Config, policy: Policy, verdict: Verdict, code: str, fallback_gain: Estimate | None
) -> str:
    """`code` is that of the verdict's first reason."""
    if code == "ineligible":
        return support_step(config, policy, code)
    if verdict == "launch" and len(config.shares) > 2 and config.is_logger(config.baseline):
        return "It beats the mix of all arms. Roll it out only if no other arm does better."
    ends = (fallback_gain.low, fallback_gain.high) if fallback_gain else ()
    sign = config.metrics[config.primary].sign
    improvements = [sign * end for end in ends if end is not None]
    if verdict == "revise" and improvements and max(improvements) < config.decision.min_gain:
        return (
            "Rework it, or start to explore those actions. Deferring to the current policy "
            f"there would not do: the improvement would be at most {number(max(improvements))}."
        )
    return support_step(config, policy, code) if code == "unsupported" else BY_VERDICT[verdict]
