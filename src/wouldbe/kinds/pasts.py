"""What came before each decision: the draws of the same user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from wouldbe.estimators.calibrated import Tuning, calibrated_dr
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.estimators.scores import Scores
from wouldbe.inference.steps import running_sum
from wouldbe.inference.terms import Ratio
from wouldbe.inference.visits import Visits, of_others
from wouldbe.kinds.scored import Scope, ScoredChunk
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.workers import fold

Parts = Sequence[Callable[[], ScoredChunk]]
# Which earlier actions count: all, the last alone, their number, or whether there is any.
# "others" adds the later ones, for an outcome of the whole cluster that is written on each row.
# "most" is whether more of a user's rows came before than after.
Memory = Literal["all", "last", "number", "any", "others", "most"]


def by_decision(part: ScoredChunk) -> ScoredChunk:
    """With each episode or slate as one decision."""
    some = next(iter(part.scores.values()))
    if not isinstance(some, EpisodeScores):
        return part
    first = np.flatnonzero(some.step == 0)

    def at_first(values: Any) -> Any:
        return None if values is None else values[first]

    return ScoredChunk(
        row_index=part.row_index[first],
        sample_weight=at_first(part.sample_weight),
        cluster=at_first(part.cluster),
        scores=_Decisions(part.scores),
        held_out={name: rows[first] for name, rows in part.held_out.items()},
        time=at_first(part.time),
        visits=part.visits,
    )


class _Decisions(dict[tuple[str, str], Scores]):
    """Each unit's total reward, residual and doubly robust term, made when they are asked for."""

    def __init__(self, by_row: dict[tuple[str, str], Scores]) -> None:
        self.by_row = by_row

    def __missing__(self, key: tuple[str, str]) -> Scores:
        s = self.by_row[key]
        [term] = calibrated_dr(s, Tuning())
        assert isinstance(s, EpisodeScores)
        assert isinstance(term, Ratio)
        errors = s.discount * (s.reward - s.model_parts.predicted)
        draw, residual, total = (np.bincount(s.unit, x) for x in (s.draw, errors, term.numerator))
        reward, weight = s.unit_outcomes, 1 + draw
        values = {"q_hat": reward - residual, "v_hat": total - weight * residual}
        return self.setdefault(key, Scores(reward=reward, weight=weight, **values))


class Draws(NamedTuple):
    """Each row's 1 and w − 1, times what the row counts for."""

    counts: Floats
    counted: Floats

    @classmethod
    def of(cls, part: ScoredChunk, policy: str, outcome: str, scope: Scope) -> "Draws":
        draw = part[policy, outcome].draw
        counts = np.ones(len(draw)) if part.sample_weight is None else part.sample_weight
        if (rows := part.within(scope).rows) is not None:
            # Where a policy learned from the logged action, w − 1 need not have mean zero.
            counts = counts * np.bincount(rows, minlength=len(draw))
        return cls(counts, counts * draw)

    def recalled(self, memory: Memory, user: Ints, visits: Visits | None) -> Floats:
        """Sums each row's past. Without times, any of the user's other rows may be earlier."""
        values = self.counts if memory in ("number", "any", "most") else self.counted
        if visits is None or memory == "others":
            return of_others(user, values)
        if memory == "most":
            return (2 * visits.earlier(values) > of_others(user, values) + 1e-6).astype(float)
        return visits.last(values) if memory in ("last", "any") else visits.earlier(values)


def before(step: Ints, draws: Floats, memory: Memory) -> Floats:
    held = draws if memory == "last" else running_sum(step, draws)
    return np.where(step == 0, 0, np.roll(held, 1))


@dataclass(frozen=True)
class UserPasts:
    """For users other than the cluster, whose rows may lie in any chunk."""

    by_row_index: dict[tuple[str, Memory], Floats]  # by policy

    @classmethod
    def of(
        cls, parts: Parts, users: Ints, policies: Sequence[str], outcome: str, scope: Scope
    ) -> Self:
        def columns(whole: ScoredChunk) -> list[tuple[Any, ...]]:
            part = by_decision(whole)
            draws = (np.array(Draws.of(part, each, outcome, scope)) for each in policies)
            return [(part.row_index, part.time, *draws)]

        rows, time, *counted = map(np.hstack, zip(*fold(parts, columns), strict=True))
        user, pasts = users[rows], {}
        visits = Visits.of(user, time, rows)
        memories: tuple[Memory, ...] = "all", "last", "number", "any", "others"
        for policy, draws in zip(policies, counted, strict=True):
            for memory in memories:
                pasts[policy, memory] = np.zeros(len(users))
                pasts[policy, memory][rows] = Draws(*draws).recalled(memory, user, visits)
        return cls(pasts)

    def earlier(self, part: ScoredChunk, policy: str, memory: Memory) -> Floats:
        return self.by_row_index[policy, memory][part.row_index]
