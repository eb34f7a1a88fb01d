"""One pass over the rows: what the logging policy could do, and what the candidates would."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wouldbe.kinds import kind_of
from wouldbe.kinds.base import Kind
from wouldbe.kinds.scored import held_out_rows
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.decisions import Usage
from wouldbe.policies.forms import BadOutput
from wouldbe.policies.support import Support, find_absences
from wouldbe.util.arrays import Floats
from wouldbe.util.merging import Mergeable
from wouldbe.util.wording import count, listing
from wouldbe.validation.propensities.audit import Audit, DrawCounts, days_of
from wouldbe.validation.propensities.repeats import draw_shares
from wouldbe.validation.running import running_findings
from wouldbe.validation.suite import Finding
from wouldbe.validation.unexplored import find_holes

EXAMPLES = 5


@dataclass(frozen=True)
class Overlap(Mergeable):
    """Totals over the log."""

    usage: Usage
    population: float
    counts: dict[int, Floats]  # by day, then action
    uneven_chunks: int  # those whose propensities are not uniform
    bad_outputs: dict[tuple[str, str], list[int]]  # the first rows, by policy and problem
    bad_rows: dict[tuple[str, str], int]
    rows_after_training: dict[str, int]  # by policy
    draws: DrawCounts | None  # the audit's, which so needs no pass of its own

    @classmethod
    def of(cls, kind: Kind, audit: Audit | None, chunk: Chunk) -> "Overlap":
        faults = {}
        try:
            usage = kind.usage(chunk)
        except BadOutput as fault:
            usage, faults = Usage(), {(fault.policy, fault.problem): fault.row_indices}
        policies, held_out = kind.config.policies, held_out_rows(kind.config, chunk)
        # A table shows every absence by itself, but a fallback must know which ones recur.
        falls_back, actions = any(p.falls_back for p in policies.values()), len(kind.actions)
        seeks_absences = chunk.time is not None and (chunk.logging is None or falls_back)
        return cls(
            usage,
            chunk.counts.sum(),
            _daily_counts(chunk, actions) if actions and seeks_absences else {},
            int(actions > 0 and not _is_uniform(chunk, actions)),
            {key: rows[:EXAMPLES].tolist() for key, rows in faults.items()},
            {key: len(rows) for key, rows in faults.items()},
            {name: int(held_out[name].sum()) for name in held_out if policies[name].trained_until},
            audit.count(chunk) if audit else None,
        )


class Described(NamedTuple):
    kind: Kind  # with all that the log shows of its support
    overlap: Overlap


def measure_overlap(log: Log, audit: Audit | None) -> Described:
    support = Support(np.array([not log.action_counts.get(each) for each in log.actions], bool))
    kind = kind_of(log, support)
    overlap = kind.fold_chunks("Checking support", log, partial(Overlap.of, kind, audit))
    support = replace(support, is_uniform=not overlap.uneven_chunks)
    if overlap.counts:
        support = replace(support, absences=find_absences(overlap.counts))
    if kind.width > 1 and log.config.shape.is_drawn_by_row:
        support = replace(support, holes=find_holes(log, support))
    kind = kind.with_support(support)
    if support.absences or support.holes or (support.is_uniform and support.never.any()):
        # Less is supported than it seemed.
        again = kind.fold_chunks("Checking support", log, partial(Overlap.of, kind, None))
        overlap = replace(again, draws=overlap.draws)
    return Described(kind, overlap)


def _is_uniform(chunk: Chunk, actions: int) -> bool:
    choices = actions if chunk.eligible is None else chunk.eligible.sum(axis=1)
    return bool(
        chunk.propensity is not None and np.abs(chunk.propensity * choices - 1).max() < 1e-6
    )


def _daily_counts(chunk: Chunk, actions: int) -> dict[int, Floats]:
    """The draws of each action or, given the logger's table, those that were due."""
    days, index = days_of(chunk.day)
    if chunk.logging is not None:
        due = np.array([np.bincount(index, each) for each in chunk.logging.T], float)
        return dict(zip(days, due.T, strict=True))
    cells = np.bincount(index * actions + chunk.action, draw_shares(chunk), len(days) * actions)
    return dict(zip(days, cells.reshape(-1, actions).astype(float), strict=True))


def overlap_findings(log: Log, overlap: Overlap) -> list[Finding]:
    findings = [
        Finding(
            "policy_outputs",
            {"rows_with_a_bad_output": overlap.bad_rows[policy, problem]},
            f"The code of policy '{policy}' {problem} on "
            f"{count(overlap.bad_rows[policy, problem], 'row')}: "
            f"{listing(log.locate(rows[:EXAMPLES]))}. "
            "Return one action a row, or probabilities that sum to 1.",
            policy=policy,
        )
        for (policy, problem), rows in overlap.bad_outputs.items()
    ]
    for check, quantity, by_policy, fault, fine in (
        (
            "support",
            "share_unsupported",
            overlap.usage.unsupported,
            "the logger could not",
            "The logger could take",
        ),
        (
            "eligibility",
            "share_ineligible",
            overlap.usage.ineligible,
            "are not allowed",
            "The rows allow",
        ),
    ):
        findings += [
            Finding(
                check,
                {quantity: float(lost.by_action.total() / overlap.population)},
                f"Policy '{policy}' takes actions that {fault}: "
                f"{lost.describe(log, overlap.population)}."
                if lost.rows
                else "",
                f"{fine} every action that the candidates choose.",
                policy,
            )
            for policy, lost in by_policy.items()
        ]
    if log.actions and log.config.columns.action:
        counts = sorted((log.action_counts.get(each, 0), each) for each in log.actions)
        rarest = listing(f"'{label}' ({count(rows, 'row')})" for rows, label in counts[:3])
        message = f"The log holds {count(len(counts), 'action')}; the rarest: {rarest}."
        fault = f"{message} So few rows say little of a candidate that favours them."
        findings.append(
            Finding("action_counts", {"rows_of_rarest_action": counts[0][0]}, fault, message)
        )
    return [*findings, *running_findings(log)]
