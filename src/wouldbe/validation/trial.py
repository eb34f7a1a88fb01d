"""Checks a trial's assignment, and hands on the log in the reading that its design allows."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.config.recounts import recounts_in
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs import Log
from wouldbe.logs.actions import tally
from wouldbe.logs.arms import Totals, read_by_action, reads_rewards
from wouldbe.logs.expressions import blaming_expressions
from wouldbe.logs.labels import Vocabulary
from wouldbe.policies.choices import MANY_ACTIONS, Choice
from wouldbe.policies.forms import BadOutput, Chooser
from wouldbe.policies.mixture import Mixture
from wouldbe.util.wording import count, listing, number, percent
from wouldbe.validation.assignment import SIZES_LEVEL, Assignment
from wouldbe.validation.feed.attribution import attribution_findings, gaps, users_keep_their_action
from wouldbe.validation.independence.search import with_found_clusters
from wouldbe.validation.mediators import without_mediators
from wouldbe.validation.own_effects import OwnEffects
from wouldbe.validation.repeated import with_single_counts
from wouldbe.validation.rivals import rival_findings
from wouldbe.validation.rows.profile import row_findings
from wouldbe.validation.running import running_findings
from wouldbe.validation.silence import with_tracked_counts
from wouldbe.validation.suite import FEED, OVERLAP, ROWS, TRIAL, Finding, SuiteRun

SAMPLE_ROWS = 10_000


class Reading(NamedTuple):
    log: Log
    runs: list[SuiteRun]
    is_verified: bool  # whether the shares are all that there is to audit


class _NoMixture(Exception):
    """Says why the arms' mixture cannot be rebuilt."""


def read_trial(rows: Log) -> Reading:
    """`rows` is read by arm, and has passed the checks of its rows."""
    log, shape = rows, rows.written.shape
    runs, findings = [OVERLAP.run(list(running_findings(rows)))], list(_limit_findings(rows))
    repeats: list[Finding] = []
    if shape.unit_key:
        most, split = _unit_sizes(rows)
        log, repeats = with_single_counts(rows, "unit")
        log, findings = log.summed(Totals("unit", most)), [*findings, split]
    log, ties = with_found_clusters(log)
    assignment = Assignment.of(log, shape.unit)
    findings.append(ratio := assignment.ratio_finding())
    shares, is_verified = log.config.shares, True
    if not (is_planned := TRIAL.allows(ratio.quantities)) and assignment.counts.all():
        shares = dict(zip(shares, assignment.counts / assignment.counts.sum(), strict=True))
        log = log.read_as(log.config.model_copy(update={"arms": shares}))
    words = f"Each {shape.unit} drew an arm, and the arms are compared as they were served."
    log, silences = with_tracked_counts(log)
    is_spanned = False
    if assignment.is_by_cluster:
        findings += [assignment.crossover_finding(), *_switching_findings(log)]
        is_spanned = _needs_one_span(log, assignment)
        log, changing = without_mediators(log, assignment.changing)
        ties += changing
        if not shape.unit_key:
            log, repeats = with_single_counts(log, "cluster")
        by_row, (log, words) = log, _by_cluster(log, assignment, is_spanned)
        if by_row.users and not log.users:
            ties.append(_outlasting_finding(by_row))
    rivals = list(rival_findings(log))
    if not assignment.is_by_cluster and log.written.columns.arm and shape.is_one_choice:
        try:
            log, is_random = _by_action(log, shares)
            is_verified = not (is_random and is_planned)
            silences = []
            words = (
                "Each decision drew an arm. Propensities are those of the arms' mixture, so a row "
                "counts for every policy that would have acted alike."
            )
        except _NoMixture as cause:
            words += f" Their mixture cannot be rebuilt: {cause}"
    findings += [_baseline_finding(log, words), *rivals, *silences]
    if rows.written.rewards and rows.written.rewards.by and not is_spanned:
        # Any totals are of the cluster's rows, which then cover more time where there are more.
        is_summed = any(each.how == "mean" for each in recounts_in(log.config).values())
        runs.append(FEED.run(list(attribution_findings(rows, is_summed))))
    return Reading(log, [*runs, ROWS.run([*ties, *repeats]), TRIAL.run(findings)], is_verified)


def _baseline_finding(log: Log, words: str) -> Finding:
    is_whole = log.config.is_logger(log.config.baseline)
    fault = f"{words} Gains are over all arms together. For a control arm, name it as `baseline`."
    return Finding(
        "arms", {"arms_in_the_baseline": len(log.config.shares) * is_whole}, fault, words
    )


def _outlasting_finding(log: Log) -> Finding:
    fault = (
        f"An action changes what follows for the same {log.users!r}, which totals for each "
        f"{log.cluster!r} leave out. Set `columns.cluster: {log.users}` if that holds each one "
        "whole, or run a trial by it."
    )
    return Finding("beyond_the_totals", {"users_across_totals": 1}, fault)


def _needs_totals(log: Log, assignment: Assignment) -> bool:
    is_asked = any(log.config.metrics[name].total for name in log.config.deciding_metrics)
    return assignment.has_totals and (is_asked or assignment.sizes_differ)


def _needs_one_span(log: Log, assignment: Assignment) -> bool:
    """Whether events that name only a user must, and can, be counted over the same days for all."""
    config, reads = log.written, partial(reads_rewards, log.written, log.mapping.log)
    if not (config.rewards and config.rewards.by) or config.shape.unit_key:
        return False
    if not assignment.has_totals:
        return False
    deciding = [config.metrics[name] for name in config.deciding_metrics]
    of_events = [{reads(text) for text in (m.column, m.per) if text} for m in deciding]
    # A ratio of events to something of the decisions' has no meaning over a span.
    if {True} not in of_events or {True, False} in of_events or not users_keep_their_action(log):
        return False
    return _needs_totals(log, assignment) or bool(gaps(log, "total", SIZES_LEVEL))


def _by_cluster(log: Log, assignment: Assignment, is_spanned: bool) -> tuple[Log, str]:
    cluster, config = repr(log.cluster), log.config
    words = f"Each value of {cluster} drew an arm, and is one unit."
    if not (is_spanned or _needs_totals(log, assignment)):
        return log, words
    sizes = dict(zip(log.actions, assignment.sizes.tolist(), strict=True))
    control = config.policies[config.baseline].always if config.baseline in config.policies else ""
    usual = sizes.get(control or "") or float(assignment.planned @ assignment.sizes)
    means = listing(f"{number(size)} in {arm!r}" for arm, size in sizes.items())
    words += f" Its mean number of {assignment.unit}s is {means}."
    sums = {name: metric for name, metric in log.written.metrics.items() if not metric.per}
    # Other metrics keep their meaning for one decision, if they have one.
    totals = [
        name
        for name, metric in sums.items()
        if name == config.primary
        or metric.total
        or (is_spanned and reads_rewards(log.written, log.mapping.log, metric.column))
    ]
    # With equally many rows, a guardrail's total says no more than its mean, and has more noise.
    sizes_differ = assignment.sizes_differ
    both_ways = [
        name
        for name in config.deciding_metrics
        if name in sums and (name == config.primary or (sizes_differ and name not in totals))
    ]
    if is_spanned:
        log = log.over_one_span()
        words += " All its reward events count, over the same days in every arm."
    if totals:
        words += f" Its total of {listing(map(repr, totals))} is divided by {number(usual)}."
    most = int(assignment.rows.sum(axis=1).max())
    # A span's events are on its first row, and a switchback's totals keep their days.
    late = [] if is_spanned or log.switchback else list(assignment.late_parts())
    totals += [n for n, each in recounts_in(config).items() if each.of in totals and not each.per]
    how = Totals(
        "cluster", most, usual, totals, assignment.unit, both_ways, late, bool(log.switchback)
    )
    return log.summed(how), words


def _by_action(by_arm: Log, shares: dict[str, float]) -> tuple[Log, bool]:
    """Returns the log under the mixture, and whether some arm draws its actions at random."""
    config = by_arm.written
    if not config.columns.action:
        raise _NoMixture("`columns.action` is not mapped.")
    for arm in shares:
        policy = config.policies.get(arm)
        if not policy or policy.logging or policy.learner or policy.otherwise == LOGGER:
            raise _NoMixture(f"the config does not say what {arm!r} would do on the others' rows.")
    # The arms' actions explain a silent arm, so only this recount still applies.
    means = {n: each for n, each in recounts_in(by_arm.config).items() if each.how == "events"}
    config = config.model_copy(update={"metrics": config.metrics | means})
    try:
        with blaming_expressions():
            log = by_arm.read_as(read_by_action(config, shares))
            if fault := next((f.fault for f in row_findings(log.mapping) if f.fault), None):
                raise _NoMixture(fault)
    except (ConfigError, DataError) as error:
        raise _NoMixture(error) from None
    if len(log.actions) > MANY_ACTIONS:
        raise _NoMixture(f"there are more than {MANY_ACTIONS} actions.")
    mixture = Mixture(log.config, log.actions)
    return log.with_propensities(mixture), _hold_to_arms(log, by_arm, mixture)


def _hold_to_arms(log: Log, by_arm: Log, mixture: Mixture) -> bool:
    """Refuses the mixture unless each arm did what its policy says, and had no other effect."""
    pairs = np.hstack([(chunk.row_index, chunk.action) for chunk in by_arm.chunks()])
    arm_of = np.zeros(pairs[0].max() + 1, np.intp)
    arm_of[pairs[0]] = pairs[1]
    strays, is_random, effects = [], False, OwnEffects(log.config)
    for chunk in log.chunks():
        try:
            chances = np.array([choice.logged for choice in mixture.choices(chunk)])
        except BadOutput as fault:
            raise _NoMixture(f"the code of {fault.policy!r} {fault.problem}.") from None
        own = chances[arm_of[chunk.row_index], np.arange(len(chunk))]
        strays += chunk.row_index[own <= 0].tolist()
        is_random |= bool((own < 1).any())
        if not strays:
            effects.add(chunk, arm_of[chunk.row_index], chances)
    if strays:
        raise _NoMixture(
            f"on {count(len(strays), 'row')}, such as {log.locate([min(strays)])[0]}, the action "
            "is one that the arm's policy would not take."
        )
    if shown := effects.shown():
        raise _NoMixture(shown)
    return is_random


def _unit_sizes(log: Log) -> tuple[int, Finding]:
    """The most rows in an episode or slate, and whether each kept its arm."""
    most = split = 0
    for chunk in log.chunks():
        most = max(most, int(chunk.steps.max()) + 1)
        split += int(np.count_nonzero(np.diff(chunk.action)[chunk.steps[1:] > 0]))
    unit = log.config.shape.unit
    fault = (
        f"The arm changes {count(split, 'time')} from one row of its {unit} to the next. An arm "
        f"must serve the whole {unit}; if each row was a draw, map its propensity and not `arms`."
    )
    return most, Finding("crossover", {"changes_within_a_unit": split}, fault)


def _switching_findings(log: Log) -> Iterator[Finding]:
    """Finds candidates that would move a cluster between arms, which the trial never did."""
    sample = log.sample(SAMPLE_ROWS)
    assert sample.cluster is not None
    choose = Chooser(log.config, log.actions, sample, Choice(sample.propensities, sample.logging))
    for name in (name for name, policy in log.config.policies.items() if not policy.learner):
        with suppress(BadOutput):  # the check of overlap reports it
            choice = choose(name)
            table = choice.logged[:, None] if choice.table is None else choice.table
            moves = np.diff(table, axis=0).any(axis=1) & (np.diff(sample.cluster) == 0)
            share = len(np.unique(sample.cluster[1:][moves])) / (sample.cluster[-1] + 1)
            fault = (
                f"Policy {name!r} changes its choice within {percent(share)} of the values of "
                f"{log.cluster!r}. Each stayed in one arm, so the trial does not show what "
                "switching does. Have it choose by what was known before the first decision."
            )
            yield Finding("crossover", {"share_in_two_arms": float(share)}, fault, policy=name)


def _limit_findings(log: Log) -> Iterator[Finding]:
    """Where arms are policies, an arm's own rows show what it takes and what it spends."""
    config, relation = log.written, log.mapping.log
    limits = [(f"a share for {a!r}", {a: 1.0}, most) for a, most in config.capacity.items()]
    if config.budget is not None and (costs := config.metrics[config.primary].cost):
        limits.append(("a spend per decision", costs, config.budget))
    if not (limits and config.columns.arm):
        return
    action = relation.bind(config.columns.action, "").label
    for code, arm in enumerate(log.actions):
        label = f"if({log.mapping.columns['action']} = {code}, {action}, null)"
        counts = tally(relation.database, relation.view, label, "actions", config.columns.action)
        if arm == config.baseline or not (own := {a: n for a, n in counts.items() if a}):
            continue
        rows = np.array(list(own.values()))
        for what, amounts, most in limits:
            codes = map(Vocabulary(list(amounts)).index, own)
            values = np.array([0 if k is None else list(amounts.values())[k] for k in codes])
            mean = np.average(values, weights=rows)
            se = np.sqrt(np.average((values - mean) ** 2, weights=rows) / rows.sum())
            fault = f"{arm!r} had {what} of {number(mean)}, where the limit is {number(most)}."
            fine = "No arm is shown to have gone over a capacity or the budget."
            z = float((mean - most) / max(se, 1e-9))
            yield Finding("arm_limits", {"standard_errors_over": z}, fault, fine, arm)
