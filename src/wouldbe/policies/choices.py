"""A policy's probabilities on one chunk, in two forms: a table, or one action a row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wouldbe.policies.support import CERTAIN, LoggingPolicy, Unsupported
from wouldbe.util.arrays import Bools, Floats, Ints, at_action, row_dot

MANY_ACTIONS = 200  # beyond these, tables of rows by actions are avoided


@dataclass(frozen=True)
class Predictions:
    """The reward model q on one chunk, as a table of rows by actions."""

    table: Floats
    action: Ints  # the logged one

    @cached_property
    def q_hat(self) -> Floats:
        return self.at(self.action)

    @cached_property
    def mean(self) -> Floats:
        """Over all actions: what a label that the model never saw is credited with."""
        return np.asarray(self.table.mean(axis=1))

    def at(self, action: Ints) -> Floats:
        return at_action(self.table, action)

    def part_of_mean(self, actions: Bools, rows: Ints) -> Floats:
        return np.asarray(self.table[rows] @ actions / len(actions))


@dataclass(frozen=True)
class Choice:
    """π as a table. Without one, only its probability of the logged action is known."""

    logged: Floats
    table: Floats | None = None
    unseen: Mapping[str, Floats] = field(default_factory=dict)  # labels outside the log's actions
    # The mass left to a logger whose probabilities are unknown. In `table` it lies on the logged
    # action, which is a draw from them: that is right for sums over actions, but not for weights.
    deferred: Floats | None = None
    unmended: "Choice | None" = None  # the choice before it fell back, if it did anywhere

    def scaled(self, by: Any) -> "Choice":
        """The probabilities times a number, or times one for each row."""
        table = None if self.table is None else self.table * np.reshape(by, (-1, 1))
        unseen = {label: mass * by for label, mass in self.unseen.items()}
        deferred = None if self.deferred is None else self.deferred * by
        return Choice(self.logged * by, table, unseen, deferred)

    def mixed_with(self, uniform: "Choice", share: Any) -> "Choice":
        """(1 − share) π + share × uniform."""
        own, added = self.scaled(1 - share), uniform.scaled(share)
        table = None if own.table is None or added.table is None else own.table + added.table
        return Choice(own.logged + added.logged, table, own.unseen, own.deferred)

    def spread(self, logging: LoggingPolicy) -> "Choice":
        """The same, with any deferred mass spread as the model of the logger would spread it."""
        if self.deferred is None or self.table is None:
            return self
        if logging.probabilities is None:
            return Choice(self.logged)
        zero = logging.zero_propensity
        modelled = logging.probabilities if zero is None else logging.probabilities * ~zero
        table = self.table + modelled * (self.deferred / modelled.sum(axis=1))[:, None]
        table[np.arange(len(table)), logging.chunk.action] -= self.deferred
        return Choice(self.logged, table.clip(0), self.unseen)

    def unsupported(self, logging: LoggingPolicy) -> Floats | None:
        """The mass, row by row, on actions that the logging policy could not take."""
        mass = sum(self.unseen.values(), self._zero_propensity_mass(logging))
        return mass if mass.any() else None

    def unsupported_by_action(self, logging: LoggingPolicy, actions: list[str]) -> Unsupported:
        masses = dict(self.unseen)
        if self.table is not None and logging.zero_propensity is not None:
            lost = self.table * logging.zero_propensity
            masses |= {actions[a]: lost[:, a] for a in np.flatnonzero(lost.any(axis=0))}
        return Unsupported.of(masses, logging.chunk).in_holes(self.table, logging)

    def second_moment(self, logging: LoggingPolicy, less: "Choice | None" = None) -> Floats | None:
        """E[w² | x] = Σ π² / μ or, for a difference from another policy, Σ (π − π′)² / μ."""
        if self.table is None or logging.inverse is None or (less and less.table is None):
            return None
        table = self.table - less.table if less and less.table is not None else self.table
        return np.asarray(np.einsum("ij,ij,ij->i", table, table, logging.inverse))

    def tables(self, logging: LoggingPolicy) -> tuple[Floats, Floats] | None:
        """π and w, for each action or group of like actions."""
        if self.table is None or logging.inverse is None:
            return None
        return self.table, self.table * logging.inverse

    def v_hat(self, q: Predictions) -> Floats:
        """Σ π q."""
        if self.table is None:
            return q.q_hat
        return np.asarray(row_dot(self.table, q.table) + self._unseen_value(q))

    def imputed(self, q: Predictions, logging: LoggingPolicy) -> Floats | None:
        """The part of `v_hat` that comes from unsupported actions."""
        value = self._zero_propensity_value(q, logging) + self._unseen_value(q)
        return value if np.any(value) else None

    def volumes(self, logging: LoggingPolicy) -> Floats:
        """The decisions that each action would get; without a table, by reweighting."""
        chunk, actions = logging.chunk, len(logging.support.never)
        if self.table is not None:
            return np.asarray(np.einsum("i,ij->j", chunk.counts, self.table))
        reweighted = chunk.counts * self.logged / logging.propensity
        return np.bincount(chunk.action, reweighted, actions).astype(float)

    def category_weight(self, category: Ints, logged: Ints, marginal: Floats) -> Floats:
        """Its mass on the logged action's category, over the logger's."""
        deferred = 0.0 if self.deferred is None else self.deferred
        return (self.category_mass(category, logged) - deferred) / marginal + deferred

    def category_mass(self, category: Ints, logged: Ints) -> Floats:
        """The mass on the logged action's category."""
        assert self.table is not None
        return row_dot(self.table, (category[:, None] == category[logged]).T)

    def _unseen_value(self, q: Predictions) -> Any:
        return sum(self.unseen.values()) * q.mean if self.unseen else 0.0

    def _zero_propensity_mass(self, logging: LoggingPolicy) -> Floats:
        if self.table is None:
            return np.where(logging.propensity >= CERTAIN, 1 - self.logged, 0.0)
        zero = logging.zero_propensity
        return np.zeros(len(self.logged)) if zero is None else row_dot(self.table, zero)

    def _zero_propensity_value(self, q: Predictions, logging: LoggingPolicy) -> Any:
        if self.table is None or logging.zero_propensity is None:
            return 0.0
        return np.einsum("ij,ij,ij->i", self.table, q.table, logging.zero_propensity)


@dataclass(frozen=True, kw_only=True)
class SparseChoice(Choice):
    """`action` with probability `greedy_share`, and otherwise any action at random.

    It gives the same numbers as a table, at a cost of rows + actions in place of rows × actions.
    """

    action: Ints  # −1 for an unseen label
    greedy_share: float

    def mixed_with(self, uniform: Choice, share: float) -> Choice:
        mixed, greedy_share = super().mixed_with(uniform, share), (1 - share) * self.greedy_share
        return replace(self, logged=mixed.logged, unseen=mixed.unseen, greedy_share=greedy_share)

    def unsupported_by_action(self, logging: LoggingPolicy, actions: list[str]) -> Unsupported:
        chunk, unseen = logging.chunk, super().unsupported_by_action(logging, actions)
        if (mass := self.unsupported(logging)) is None:
            return unseen
        lost = np.zeros(len(actions))
        for rows, zero in logging.support.zero_groups(chunk):
            logged = np.bincount(chunk.action[rows], (chunk.counts * self.logged)[rows], len(lost))
            lost += zero * (self.volumes(logging, rows) - logged)
        by_action = Counter({actions[a]: lost[a] for a in np.flatnonzero(lost > 1e-12)})
        return Unsupported.at(unseen.by_action + by_action, chunk.row_index[mass > 0])

    def second_moment(self, logging: LoggingPolicy, less: Choice | None = None) -> Floats | None:
        if not logging.support.is_uniform or not isinstance(less, SparseChoice | None):
            return None
        actions = len(logging.support.never)
        own = self._cross_moment(self, actions)
        if less is None:
            return own
        return own + less._cross_moment(less, actions) - 2 * self._cross_moment(less, actions)

    def tables(self, logging: LoggingPolicy) -> tuple[Floats, Floats] | None:
        if not logging.support.is_uniform:
            return None
        actions, at_random = len(logging.support.never), 1 - self.greedy_share
        greedy = self.greedy_share * (self.action >= 0) + at_random / actions
        others = np.full(len(greedy), at_random)
        return np.array([greedy, others * (1 - 1 / actions)]).T, np.array(
            [greedy * actions, others]
        ).T

    def v_hat(self, q: Predictions) -> Floats:
        return self._greedy_value(q) + (1 - self.greedy_share) * q.mean

    def volumes(self, logging: LoggingPolicy, rows: Any = slice(None)) -> Floats:
        counts, actions = logging.chunk.counts[rows], len(logging.support.never)
        greedy = self.greedy_share * np.bincount(self.action[rows] + 1, counts, actions + 1)[1:]
        return np.asarray(greedy + (1 - self.greedy_share) * counts.sum() / actions)

    def category_mass(self, category: Ints, logged: Ints) -> Floats:
        agrees = np.append(category, -1)[self.action] == category[logged]
        at_random = np.bincount(category)[category[logged]] / len(category)
        return np.asarray(self.greedy_share * agrees + (1 - self.greedy_share) * at_random)

    def _cross_moment(self, other: "SparseChoice", actions: int) -> Floats:
        """Σ π π′ / μ, under uniform logging."""
        own, others = (each.greedy_share * (each.action >= 0) for each in (self, other))
        masses = (own + 1 - self.greedy_share) * (others + 1 - other.greedy_share)
        return np.asarray(masses + own * others * (actions * (self.action == other.action) - 1))

    def _greedy_value(self, q: Predictions) -> Floats:
        if not self.greedy_share:
            return np.zeros(len(self.action))
        return self.greedy_share * np.where(self.action < 0, q.mean, q.at(self.action))

    def _zero_propensity_mass(self, logging: LoggingPolicy) -> Floats:
        mass, logged = np.zeros(len(self.action)), logging.chunk.action
        for rows, zero in logging.support.zero_groups(logging.chunk):
            mass[rows] = self.greedy_share * np.append(zero, False)[self.action[rows]]
            mass[rows] += (1 - self.greedy_share) * zero.mean()
            mass[rows] -= self.logged[rows] * zero[logged[rows]]
        return mass

    def _zero_propensity_value(self, q: Predictions, logging: LoggingPolicy) -> Floats:
        value, groups = np.zeros(len(self.action)), list(logging.support.zero_groups(logging.chunk))
        greedy = self._greedy_value(q) if groups else value
        for rows, zero in groups:
            value[rows] = greedy[rows] * np.append(zero, False)[self.action[rows]]
            value[rows] += (1 - self.greedy_share) * q.part_of_mean(zero, rows)
            value[rows] -= (self.logged * q.q_hat)[rows] * zero[q.action[rows]]
        return value
