"""A chunk after scoring: what the reducer reads."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wouldbe.estimators.scores import Scores
from wouldbe.inference.reducer import Summands
from wouldbe.inference.terms import Terms
from wouldbe.util.arrays import Bools, Floats, Ints, renumber


class Judged(NamedTuple):
    """The rows that a policy did not learn from."""

    policy: str


class Segment(NamedTuple):
    column: str
    value: str


Scope = frozenset[Judged | Segment]  # the rows that meet every condition
EVERYWHERE: Scope = frozenset()


class Series(NamedTuple):
    """An estimator, or a method of `Scores` by name, on one policy, outcome and scope."""

    terms: Callable[..., Terms] | str
    policy: str
    outcome: str
    scope: Scope = EVERYWHERE
    threshold: float | None = None


@dataclass(frozen=True)
class ScoredChunk:
    row_index: Ints
    sample_weight: Floats | None
    cluster: Ints | None
    scores: dict[tuple[str, str], Scores]  # by policy and outcome
    judged: dict[str, Bools] = field(default_factory=dict)  # by policy, if not on every row
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    rows: Ints | None = None  # of `scores`, if this is a view of some
    _views: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, key: tuple[str, str]) -> Scores:
        if self.rows is None:
            return self.scores[key]
        if key not in self._views:
            self._views[key] = self.scores[key].take(self.rows)
        scores: Scores = self._views[key]
        return scores

    def within(self, scope: Scope) -> "ScoredChunk":
        if scope and scope not in self._views:
            rows = np.flatnonzero(np.all([self._meets(each) for each in scope], axis=0))
            self._views[scope] = ScoredChunk(
                self.row_index[rows],
                None if self.sample_weight is None else self.sample_weight[rows],
                None if self.cluster is None else renumber(self.cluster[rows]),
                self.scores,
                rows=rows,
            )
        return self._views[scope] if scope else self

    def summands(self, key: Series) -> Summands:
        view = self.within(key.scope)
        scores = view[key.policy, key.outcome]
        terms = getattr(type(scores), key.terms) if isinstance(key.terms, str) else key.terms
        threshold = () if key.threshold is None else (key.threshold,)
        return Summands(terms(scores, *threshold), view.sample_weight, view.cluster)

    def lean(self) -> "ScoredChunk":
        """Without caches, or what only the tallies need."""
        scores = {
            key: replace(scores, expected_square=None, expected_square_of_gain=None)
            for key, scores in self.scores.items()
        }
        return replace(self, scores=scores, _views={})

    def _meets(self, condition: Judged | Segment) -> Any:
        if isinstance(condition, Judged):
            return self.judged[condition.policy]
        labels = self.segments[condition.column]
        return labels.codes == labels.categories.get_indexer([condition.value])[0]
