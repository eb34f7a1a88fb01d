"""Features against the action: given right propensities, they can tell nothing more of it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Bools, Floats, Ints
from wouldbe.util.wording import number, percent
from wouldbe.validation.audit import MAX_ACTIONS, Audit
from wouldbe.validation.counts import Counts, Draws, statistic
from wouldbe.validation.judge import Finding
from wouldbe.validation.repeats import scrambled

MAX_LEVELS, COARSE, FINE = 16, 3, 32  # groups of one feature
GIVES_AWAY = 1.5  # times as many right guesses as the propensities allow
DROP_IT = "If it was recorded after the decision, remove it from `columns.features`."


class Groups(NamedTuple):
    of_row: Ints
    names: list[str]  # each completes "where 'x' is …"


def groups_of(column: pd.Series, ranges: int) -> Groups:
    """So many ranges of equal size, or else its commonest values. Gaps come last."""
    known = _sorted_numbers(column)
    if np.count_nonzero(np.diff(known)) >= MAX_LEVELS:
        edges = np.unique(known[np.arange(1, ranges) * len(known) // ranges])
        numbers, tops = column.to_numpy(), [number(edge) for edge in edges]
        index = np.asarray(np.sum(numbers > edges[:, None], axis=0, dtype=np.int8), np.intp)
        between = [f"from {low} to {high}" for low, high in pairwise(tops)]
        names = [f"at most {tops[0]}", *between, f"above {tops[-1]}"]
    else:
        codes, values = pd.factorize(column)
        commonest = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")
        index = np.append(np.minimum(np.argsort(commonest), MAX_LEVELS), 0)[codes]
        shown = [values[code] for code in commonest[:MAX_LEVELS]]
        names = [f"'{each}'" if isinstance(each, str) else f"{each:g}" for each in shown]
        names.append("a rarer value")
    index[column.isna().to_numpy()] = len(names)
    return Groups(index, [*names, "missing"])


def giveaways(audit: Audit) -> Iterator[Finding]:
    """Guesses the action from each feature alone, learning on half the rows to guess the rest."""
    sample, features = audit.sample, audit.sample.rows.features
    learns = scrambled(sample.rows.row_index) >> 63 == 0
    for name, column in features.items():
        right = _guess(column, sample, learns) == sample.rows.action
        counts = sample.matches(right * 1.0, ~learns)
        evidence = counts.evidence(sample.sample_weight.max()) - np.log10(features.shape[1])
        fault = fine = "No feature gives away the action."
        ratio = counts.ratio
        if strength := statistic(float(evidence)) * (ratio > GIVES_AWAY):
            share = np.average(right[~learns], weights=sample.sample_weight[~learns])
            fault = (
                f"The feature '{name}' gives away the action: it alone guesses "
                f"{percent(share)} of them, "
                f"{number(ratio)} times what the logged propensities "
                f"allow. {DROP_IT} If the logger acted on it, the propensities are wrong. "
                f"{audit.cause}"
            )
        yield Finding("leak_action", strength, fault, fine)


def imbalances(audit: Audit) -> Iterator[tuple[str, float, str]]:
    """For each feature, the evidence of the worst gap in any of its ranges, and that in words."""
    sample, features = audit.sample, audit.sample.rows.features
    for name, column in features.items() if sample.actions <= MAX_ACTIONS else ():
        index, names = groups_of(column, COARSE)
        counts: Counts = sample.by_action(index, len(names))
        evidence = counts.evidence(sample.sample_weight.max(), deficit=audit.has_table)
        group, action = np.unravel_index(evidence.argmax(), evidence.shape)
        strongest = evidence.max() - np.log10(features.shape[1])
        gap = audit.action_gap(int(action), counts[group, action]) if statistic(strongest) else ""
        yield name, strongest, f"Where '{name}' is {names[group]}, {gap}."


def _sorted_numbers(column: pd.Series) -> Floats:
    numbers = column.to_numpy() if pd.api.types.is_numeric_dtype(column) else np.zeros(0)
    return np.sort(numbers[np.isfinite(numbers)])


def _guess(column: pd.Series, sample: Draws, learns: Bools) -> Ints:
    """The commonest action among the learning rows with the same value, or in the same range."""
    if 2 * np.count_nonzero(np.diff(_sorted_numbers(column))) > len(column):
        level = groups_of(column, FINE).of_row
    else:
        level = pd.factorize(column)[0] + 2
        level[np.bincount(level)[level] == 1] = 0  # values that never recur are one level
    pairs = (level * sample.actions + sample.rows.action).compress(learns)
    pairs, sizes = np.unique(pairs, return_counts=True)
    levels, actions = np.divmod(pairs[np.argsort(-sizes, kind="stable")], sample.actions)
    seen, commonest = np.unique(levels, return_index=True)
    guess = np.full(level.max() + 1, -1)
    guess[seen] = actions[commonest]
    return guess[level]
