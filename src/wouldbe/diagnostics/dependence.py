"""What a gain owes to the days that the log covers, and to each unit's earlier actions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from wouldbe.diagnostics.logger_change import outdated_gain
from wouldbe.diagnostics.timeline import Timeline
from wouldbe.diagnostics.totals import assess_totals
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.groups import DAYS
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.quantities import Quantity
from wouldbe.inference.weights import MIN_ESS
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.kinds.carry_over import Shift, unseen_shift
from wouldbe.kinds.churn import MovedRows, moved_rows
from wouldbe.kinds.pasts import UserPasts
from wouldbe.kinds.periods import period_shift
from wouldbe.result import Reason
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import by_clock, count, number, percent

RUN_ON = (
    "Let the trial run on, or give the metric `total: true` if it adds up, or `per: 1` if only the "
    "mean of single decisions counts."
)
ALL_ROWS = "Totals need all of a cluster's rows, so sample whole clusters or none."
BY_USER = "Run a trial that keeps each on one policy, and give its `arms`."
AS_EPISODES = (
    "Map the log as episodes, with `columns.episode` and `columns.step`. If one draw served all of "
    "an episode, give the test's `arms` in place of propensities."
)


def with_dependence(estimates: Estimates, policy: str, kinds: PolicyAssessment) -> PolicyAssessment:
    """What the kind found of the policy, and then these doubts and notes, and a table."""
    config = estimates.config
    if estimates.is_baseline(policy) or estimates.gain(policy, config.primary).no_point:
        return kinds
    found = replace(kinds, doubts=[*kinds.doubts], notes=[*kinds.notes], tables={**kinds.tables})
    at_stake = estimates.at_stake(policy)
    assess_totals(estimates, policy, at_stake, found)
    for metric in at_stake:
        gain = estimates.estimands.gain(policy, metric, estimates.estimands.scope(policy)).point
        if not np.isfinite(estimates[gain].se):
            continue
        found.doubts += islice(_carry_over(estimates, policy, metric, gain), 1)
        found.notes += _few_groups(estimates, policy, metric, gain)
        days = estimates.groups.sums.get(gain, {}).get(DAYS)
        if days and len(days.groups) > 1 and days.squares.any():
            whole = estimates[gain]
            timeline = Timeline(config, days, whole.value, whole.se, _levelled(estimates, gain))
            found.doubts += _fading(estimates, policy, metric, timeline)
            if metric == config.primary and config.columns.time:
                found.tables["gain_over_time"] = timeline.table()
    return found


def _levelled(estimates: Estimates, gain: Quantity) -> Floats | None:
    """The lift's influence on a day is the gain's, less the lift times the baseline's."""
    if not (days := estimates.groups.of_lift(gain).get(DAYS)):
        return None
    value, lift = estimates[gain].value, estimates[estimates.groups.lifts[gain]].value
    return value + value / lift * days.totals / days.shares if np.isfinite(lift) and lift else None


def _fading(estimates: Estimates, policy: str, metric: str, timeline: Timeline) -> Iterator[Reason]:
    """The first reason, if any, for which the last days do not bear out the whole."""
    clock = estimates.facts.clock
    fades = chain(
        () if clock else outdated_gain(estimates.estimands, policy, metric, timeline),
        timeline.change(metric),
        timeline.decay() if metric == estimates.config.primary else (),
    )
    for each in islice(fades, 1):
        yield Reason(code=each.code, message=by_clock(clock, each.message)) if clock else each


def _carry_over(estimates: Estimates, policy: str, metric: str, gain: Quantity) -> Iterator[Reason]:
    # The kind tests a Markov state within episodes. These tests are between them.
    config = estimates.config.model_copy(update={"markov": False})
    facts, parts = estimates.facts, estimates.scored.parts
    names, scope = (policy, config.baseline), estimates.estimands.scope(policy)
    for user in filter(None, [facts.users, facts.cluster]):
        codes = facts.user_codes if user == facts.users else None
        pasts = None if codes is None else UserPasts.of(parts, codes, names, metric, scope)
        if config.adds_up(metric) and (
            moved := moved_rows(config, parts, policy, metric, gain, pasts)
        ):
            if moved.unsettles:
                yield _moved(estimates, metric, gain, moved, f"'{user}'")
        elif shift := unseen_shift(config, parts, policy, metric, gain, pasts):
            yield _shifted(estimates, metric, gain, shift, f"'{user}'")
    if (lanes := facts.lane_codes) is not None and (
        shift := period_shift(config, parts, policy, metric, estimates[gain], lanes)
    ):
        yield _shifted(estimates, metric, gain, shift, "period")


def _moved(
    estimates: Estimates, metric: str, gain: Quantity, moved: MovedRows, user: str
) -> Reason:
    config, unit = estimates.config, estimates.config.shape.unit
    remedy = BY_USER if config.shape.step_key or config.arms else AS_EPISODES
    if moved.is_one_draw and not config.metrics[metric].total:
        remedy = RUN_ON
    elif moved.is_one_draw and config.arms:
        remedy = ALL_ROWS
    message = (
        f"The actions change how many {unit}s each {user} has: the policy would bring about "
        f"{percent(abs(moved.rows))} {'more' if moved.rows > 0 else 'fewer'}. With those counted, "
        f"its gain in '{metric}' is about {number(moved.gain, signed=True)} per logged {unit}, "
        f"where single {unit}s show {number(estimates[gain].value, signed=True)}. {remedy}"
    )
    return Reason(code="carry_over", message=message)


def _shifted(estimates: Estimates, metric: str, gain: Quantity, shift: Shift, user: str) -> Reason:
    unit, earlier = estimates.config.shape.unit, f"the earlier actions for the same {user}"
    if shift.source == "use":
        whole = estimates[gain].value
        message = (
            f"The gain in '{metric}' is {number(whole, signed=True)}, but on the later half of the "
            f"{unit}s of each {user} it is {number(whole + shift.size, signed=True)}, which "
            "sampling noise does not explain. Let the test run on, and judge its last days."
        )
        return Reason(code="gain_faded", message=message)
    remedy = BY_USER if estimates.config.shape.step_key else AS_EPISODES
    if shift.source == "periods":
        earlier = "the actions of the periods before"
        remedy = "Run longer periods, and leave out the start of each."
    message = (
        f"'{metric}' moves with {earlier}. Had the policy acted there too, its gain would move by "
        f"about {number(shift.size, signed=True)}, which an estimate of single {unit}s leaves "
        f"out. {remedy}"
    )
    return Reason(code="carry_over", message=message)


def _few_groups(estimates: Estimates, policy: str, metric: str, gain: Quantity) -> Iterator[Reason]:
    """Says so if the rows would settle the matter, and their few groups do not."""
    config, whole = estimates.config, estimates.gain(policy, metric)
    tail = verdict_tail(config.decision.confidence, len(config.candidates))
    (low, high), by_row = whole.interval(tail), replace(whole, covers=None).interval(tail)
    if not low <= (bar := config.turning_gain(metric)) <= high or by_row.low <= bar <= by_row.high:
        return
    for name, sums in estimates.groups.differing(gain).items():
        if sums.effective_groups < MIN_ESS:
            groups, remedy = count(len(sums.groups), "day"), "More days would settle it."
            if name is not DAYS:
                groups = f"{count(len(sums.groups), 'value')} of '{name}'"
                remedy = "If the policy will meet the same ones, list it as a feature or segment."
            message = (
                f"The gain in '{metric}' differs beyond noise between the log's {groups}, so they "
                f"are the units, and more rows of them would not help. {remedy}"
            )
            yield Reason(code="few_clusters", message=message)
