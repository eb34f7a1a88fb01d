"""Names the likely cause of a failed audit from the shape of the propensities, with its remedy."""

from collections.abc import Iterator, Sequence

import numpy as np

from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.wording import number
from wouldbe.validation.propensities.counts import Draws
from wouldbe.validation.suite import PROPENSITIES, Finding

NEARLY_ALL = 0.95
MIN_ROWS = 200  # for the shape of the propensities to say anything
REMEDY = "Log the probability with which the action served was drawn, at the time of drawing"


def likely_cause(
    sample: Draws, days: Sequence[int], surplus: Sequence[str], lacks_exploration: bool
) -> str:
    """`days` are those that the fault is confined to; `surplus`, the actions drawn too often."""
    rows = np.isin(sample.rows.day, days) if days else np.ones(len(sample.propensity), bool)
    cause = _cause(sample, rows, surplus, lacks_exploration)
    way_out = "leave those days out" if days else "set `propensities: estimated`"
    return f"Likely cause: {cause}. {REMEDY}; for these logs, {way_out}."


def favourite_findings(sample: Draws) -> Iterator[Finding]:
    """Notes a log whose every propensity is above 1/K.

    That proves no fault, since the logging policy may have had fewer actions to choose from.
    """
    p = sample.propensity
    if sample.rows.logging is not None or len(p) < MIN_ROWS:
        return
    is_even = np.abs(1 / p - np.round(1 / p)) < 0.05 / p**0.5
    least = {"propensity_over_uniform": float(np.min(p * sample.choices))}
    if not PROPENSITIES.allows(least) and is_even.mean() < NEARLY_ALL:
        fault = (
            f"Every propensity is above one over the number of actions (the least is "
            f"{number(p.min())}), yet a logger that favours one action must disfavour another. "
            "Either the greedy action's probability was logged whatever was drawn, or the "
            "exploration rows were lost, or not every action was allowed: then map "
            "`columns.eligible`."
        )
        yield Finding("audit_favourites", least, fault)


def _cause(sample: Draws, rows: Bools, surplus: Sequence[str], lacks_exploration: bool) -> str:
    p, relative = sample.propensity[rows], (sample.propensity * sample.choices)[rows]
    if _nearly_all(np.abs(relative - 1) < 0.02):
        return (
            "the propensity was logged as 1/K, though the logger was not uniform (if it drew "
            "once for several rows, name what they share as `columns.cluster`)"
        )
    if lacks_exploration and sample.rows.logging is None and _nearly_all(relative > 1):
        return (
            "the greedy action's probability was logged whatever was drawn, or the exploration "
            "rows were lost"
        )
    if _is_rounded(p):
        return "the propensities were rounded"
    if lacks_exploration:
        return (
            "exploration rows were lost, or the logger was greedier than its stale probabilities "
            "say (if rows were sampled on purpose, map `columns.weight`)"
        )
    if len(surplus) == 1:
        return (
            f"draws were overridden with '{surplus[0]}' after sampling, as by a rule or a "
            "fallback, or the propensities are stale"
        )
    return (
        "the propensities are stale, from another version of the logger than the one that drew, "
        "or actions were overridden or rows dropped after sampling"
    )


def _is_rounded(p: Floats) -> bool:
    """Many values, all on a coarse grid. A few round values are just a logger set by hand."""
    return len(np.unique(p)) > 5 and _nearly_all(np.abs(p * 100 - np.round(p * 100)) < 1e-4)


def _nearly_all(holds: Bools) -> bool:
    return bool(holds.sum() > NEARLY_ALL * len(holds))
