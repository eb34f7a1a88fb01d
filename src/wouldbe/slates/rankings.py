"""Each policy form, as probabilities over slates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wouldbe.inference.steps import running_log_product, share
from wouldbe.policies.choices import Choice, Chooser
from wouldbe.slates.layout import any_above
from wouldbe.util.arrays import Bools, Floats


class Ranking(NamedTuple):
    given_above: Choice  # at each position, after the logged items above it
    by_item: Choice | None  # at each position, whatever is above; None if that does not follow


@dataclass(frozen=True, kw_only=True)
class Ranker(Chooser):
    taken: Bools  # rows by items: those that stand above, if no slate may repeat one
    logged_marginal: Floats | None = None

    def rank(self, name: str, is_independent: bool = False) -> Ranking:
        """`is_independent`: the policy fills each position without regard to the others."""
        policy = self.config.policies[name]
        own = self._form(name, policy)
        by_item = own if is_independent or _is_fixed(own) else None
        if policy.uniform:
            by_item = self.uniform_by_item
        elif policy.logging:
            by_item = None if self.logged_marginal is None else Choice(self.logged_marginal)
        if name in self.chunk.marginal_choices:
            by_item = Choice(self.chunk.marginal_choices[name])
        return self._exploring(own, by_item, policy.epsilon)

    def uniform(self) -> Choice:
        free = ~self.taken if self.chunk.eligible is None else self.chunk.eligible & ~self.taken
        return self.from_table(free / np.maximum(free.sum(axis=1, keepdims=True), 1))

    @cached_property
    def uniform_by_item(self) -> Choice | None:
        """Known where a slate's positions share one pool of items, or share no item."""
        eligible, step = self.chunk.eligible, self.chunk.steps
        if eligible is None or not self.taken.any():
            return super().uniform()
        first = eligible[np.arange(len(step)) - step]
        if np.array_equal(eligible | self.taken, first):
            return self.from_table(first / first.sum(axis=1, keepdims=True))
        return None if (eligible & any_above(step, eligible)).any() else super().uniform()

    def _exploring(self, own: Choice, by_item: Choice | None, epsilon: float) -> Ranking:
        """A share of whole slates is random. The items above tell how likely this is one."""
        if not epsilon:
            return Ranking(own, by_item)
        random, step = self.uniform(), self.chunk.steps
        with np.errstate(divide="ignore"):
            kept, drawn = (
                np.log(prior)
                + np.where(step == 0, 0, np.roll(running_log_product(step, each.logged), 1))
                for prior, each in ((1 - epsilon, own), (epsilon, random))
            )
        given_above = scaled(own, 1 - (chance := share(drawn, np.logaddexp(kept, drawn))))
        added = scaled(random, chance)
        assert added.table is not None
        table = None if given_above.table is None else given_above.table + added.table
        mixed = Choice(given_above.logged + added.logged, table, given_above.novel)
        if by_item is None or self.uniform_by_item is None:
            return Ranking(mixed, None)
        return Ranking(mixed, by_item.mixed_with(self.uniform_by_item, epsilon))


def scaled(choice: Choice, by: Floats) -> Choice:
    """Each row's probabilities times that row's factor."""
    table = None if choice.table is None else choice.table * by[:, None]
    return Choice(choice.logged * by, table, {k: mass * by for k, mass in choice.novel.items()})


def _is_fixed(choice: Choice) -> bool:
    return choice.table is not None and bool(((choice.table == 0) | (choice.table == 1)).all())
