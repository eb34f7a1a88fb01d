"""The last that is asked of the log. Later stages see only these facts and the scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wouldbe.config import Config
from wouldbe.logs import Log
from wouldbe.logs.arms import reads_rewards
from wouldbe.logs.clocks import days_by, possible_clock
from wouldbe.logs.provenance import undeclared_source
from wouldbe.policies.support import Unsupported
from wouldbe.scoring.shards import Scored
from wouldbe.util.arrays import Ints

SAMPLE_ROWS = 10_000
MOST_EXPLAINED = 0.1  # of the outcome's variance, by a trend in time


@dataclass(frozen=True)
class LogFacts:
    written: Config  # as the user gave it, which the reading of a trial changes
    rows: int
    rows_read: int  # more than `rows`, if those hold totals
    decisions: float  # that the rows stand for
    actions: list[str]
    action_counts: dict[str, int]
    cluster: str | None  # declared or found
    span: tuple[datetime, datetime] | None
    group_codes: dict[str, Ints]  # by row index, of other columns whose rows may be dependent
    users: str | None  # a column other than the cluster, within which actions carry over
    user_codes: Ints | None  # by row index
    lane_codes: Ints | None  # the same, if it is a switchback
    clock: str | None  # an unmapped column that stands in for the time
    days: Ints | None  # by row index, by that column
    segment_values: dict[str, list[str]]  # by column, in the order of their codes
    orphan_share: float  # of reward events, those that name no decision
    from_events: set[str]  # the metrics' columns and expressions that read reward events
    # By policy, in words:
    undeclared_sources: dict[str, str | None]  # what may hide a model fitted on these rows
    heaviest: dict[str, str]  # the unit with the largest weight
    unsupported: dict[str, str]  # the actions and rows, if it has any
    ineligible: dict[str, str]
    fallen_back: dict[str, str]


def facts_of(log: Log, scored: Scored) -> LogFacts:
    config, usage, written = log.config, scored.usage, log.written
    decisions, events = usage.decisions(log.rows), log.reward_events
    orphans = events.fates["orphan"] if events else 0
    texts = {text for m in written.metrics.values() for text in (m.column, m.per) if text}
    weights = {name: scored.aggregates[name].weights for name in config.policies}
    clock, days = _stand_in_time(log)

    def described(by_policy: Mapping[str, Unsupported]) -> dict[str, str]:
        return {name: own.describe(log, decisions) for name, own in by_policy.items() if own.rows}

    return LogFacts(
        written=written,
        rows=log.rows,
        rows_read=log.rows_read,
        decisions=decisions,
        actions=log.actions,
        action_counts=log.action_counts,
        cluster=log.cluster,
        span=log.span,
        group_codes={name: log.codes(name) for name in log.groups},
        users=log.users,
        user_codes=log.codes(log.users) if log.users else None,
        lane_codes=log.lane_codes(),
        clock=clock,
        days=days,
        segment_values={name: log.segment_values(name) for name in config.segments},
        orphan_share=orphans / (events.fates["events"] + events.fates["outside"])
        if events and orphans
        else 0,
        from_events={text for text in texts if reads_rewards(written, log.mapping.log, text)},
        undeclared_sources={name: undeclared_source(log, name) for name in config.policies},
        heaviest={
            name: log.locate_unit(own.heaviest[0][1])
            for name, own in weights.items()
            if not own.is_weightless
        },
        unsupported=described(usage.unsupported),
        ineligible=described(usage.ineligible),
        fallen_back=described(usage.fallen_back),
    )


def _stand_in_time(log: Log) -> tuple[str | None, Ints | None]:
    """A column that predicts the outcome, as the day of a last visit does, cannot be it."""
    spans_days = log.config.shape.unfolds_in_time or log.rows < log.rows_read  # as totals may
    if not spans_days and (clock := possible_clock(log.mapping)):
        days, sample = days_by(log.mapping, clock), log.sample(SAMPLE_ROWS)
        pair = np.array([days[sample.row_index], sample.outcomes[log.config.primary]])
        (of_days, both), (_, of_outcomes) = np.cov(pair, bias=True)
        if both**2 <= MOST_EXPLAINED * of_days * of_outcomes:
            return clock, days
    return None, None
