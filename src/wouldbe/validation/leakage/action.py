"""Action leakage: given right propensities, a feature can tell nothing more of the action."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Bools, Floats, Ints, scrambled
from wouldbe.util.private import private
from wouldbe.util.wording import number, percent
from wouldbe.validation.propensities.audit import MAX_ACTIONS, Audit
from wouldbe.validation.propensities.counts import Draws, p_value
from wouldbe.validation.suite import LEAKAGE, Finding

MAX_LEVELS, COARSE, FINE = 16, 3, 32  # groups of one feature
MIN_GUESS_RATIO = 1.5  # of right guesses to those allowed; a smaller gap is left to `imbalances`
DROP_IT = "If it was recorded after the decision, remove it from `columns.features`."


class Groups(NamedTuple):
    of_row: Ints
    names: list[str]  # each completes "where 'x' is …"


def groups_of(column: pd.Series, ranges: int) -> Groups:
    """Groups rows into ranges of equal size, or else by the commonest values. Nulls come last."""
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


def action_leakage(audit: Audit) -> Iterator[Finding]:
    """Guesses the action from each feature alone, learning on half the rows to guess the rest."""
    sample, features = audit.sample, audit.sample.rows.features
    learns = scrambled(sample.rows.row_index) >> 63 == 0
    for name, column in features.items():
        right = _guess(column, sample, learns) == sample.rows.action
        counts = sample.matches(right * 1.0, ~learns)
        evidence = counts.evidence(sample.sample_weight.max()) - np.log10(features.shape[1])
        fault = fine = "No feature gives away the action."
        ratio = counts.ratio
        quantities = {"feature_p_value": p_value(evidence) if ratio > MIN_GUESS_RATIO else 1.0}
        if not LEAKAGE.allows(quantities):
            share = np.average(right[~learns], weights=sample.sample_weight[~learns])
            fault = (
                f"The feature '{name}' gives away the action: it alone guesses "
                f"{percent(share)} of them, "
                f"{number(ratio)} times what the logged propensities "
                f"allow. {DROP_IT} If the logger acted on it, the propensities are wrong. "
                f"{audit.cause}"
            )
        yield Finding("leak_action", quantities, fault, fine)


def imbalances(audit: Audit, columns: pd.DataFrame) -> Iterator[tuple[str, float, str]]:
    """Gives each column, the evidence of the worst gap in any of its ranges, and that in words."""
    sample = audit.sample
    for name, column in columns.items() if sample.actions <= MAX_ACTIONS else ():
        index, names = groups_of(column, COARSE)
        counts = sample.by_action(index, len(names))
        evidence = counts.evidence(sample.sample_weight.max(), shortfall=audit.has_table)
        group, action = np.unravel_index(evidence.argmax(), evidence.shape)
        strongest = evidence.max() - np.log10(columns.shape[1])
        gap = audit.action_gap(int(action), counts[group, action])
        where = private(f"Where '{name}' is {names[group]}", f"In one group of values of '{name}'")
        yield name, strongest, f"{where}, {gap}."


def _sorted_numbers(column: pd.Series) -> Floats:
    numbers = column.to_numpy() if pd.api.types.is_numeric_dtype(column) else np.zeros(0)
    return np.sort(numbers[np.isfinite(numbers)])


def _guess(column: pd.Series, sample: Draws, learns: Bools) -> Ints:
    """Picks the commonest action of the learning rows with the same value, or in the same range."""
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
    return np.asarray(guess[level])
