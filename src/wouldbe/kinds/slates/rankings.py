"""The logging policy and each candidate, as probabilities over slates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.errors import ConfigError
from wouldbe.estimators.episodes import LOG_HUGE
from wouldbe.inference.steps import running_log_product, share
from wouldbe.kinds.discrete import Discrete
from wouldbe.kinds.slates.layout import Layout, any_above, items_above
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import Choice, Predictions
from wouldbe.policies.decisions import Decisions, Usage, Weights
from wouldbe.policies.forms import Chooser
from wouldbe.util.arrays import Bools, Floats, at_action

ROUNDING = 0.01  # relative, between two logged probabilities that mean the same


@dataclass(frozen=True, kw_only=True)
class Ranker(Chooser):
    taken: Bools  # rows by items: those that stand above, if no slate may repeat one
    logged_marginal: Floats | None = None

    def rank(self, name: str, is_independent: bool) -> tuple[Choice, Choice | None]:
        """The policy given the logged items above and, if that follows, whatever is above.

        `is_independent` says that it fills each position without regard to the others.
        """
        policy = self.config.policies[name]
        own = self._form(name, policy)
        by_item = own if is_independent or _is_deterministic(own) else None
        if policy.uniform:
            by_item = self.uniform_by_item
        elif policy.logging:
            by_item = None if self.logged_marginal is None else Choice(self.logged_marginal)
        if name in self.chunk.marginal_choices:
            by_item = Choice(self.chunk.marginal_choices[name])
        if not policy.epsilon:
            return own, by_item
        given_above = own.mixed_with(self.uniform(), self._chance_of_exploring(own, policy.epsilon))
        if by_item is None or self.uniform_by_item is None:
            return given_above, None
        return given_above, by_item.mixed_with(self.uniform_by_item, policy.epsilon)

    def uniform(self) -> Choice:
        free = ~self.taken if self.chunk.eligible is None else self.chunk.eligible & ~self.taken
        return self.from_table(free / np.maximum(free.sum(axis=1, keepdims=True), 1))

    @cached_property
    def uniform_by_item(self) -> Choice | None:
        """It is known where a slate's positions share one pool of items, or share no item."""
        eligible, step = self.chunk.eligible, self.chunk.steps
        if eligible is None or not self.taken.any():
            return super().uniform()
        first = eligible[np.arange(len(step)) - step]
        if np.array_equal(eligible | self.taken, first):
            return self.from_table(first / first.sum(axis=1, keepdims=True))
        return None if (eligible & any_above(step, eligible)).any() else super().uniform()

    def _chance_of_exploring(self, own: Choice, epsilon: float) -> Floats:
        """A share ε of whole slates is random. This is the posterior, given the items above."""
        step = self.chunk.steps
        with np.errstate(divide="ignore"):
            kept, random = (
                np.log(prior)
                + np.where(step == 0, 0, np.roll(running_log_product(step, each.logged), 1))
                for prior, each in ((1 - epsilon, own), (epsilon, self.uniform()))
            )
        return share(random, np.logaddexp(kept, random))


@dataclass(frozen=True)
class Design:
    """What the training sample shows of how slates are drawn."""

    is_uniform: bool = False
    is_product: bool = False  # whether the logger fills each position independently
    independent: frozenset[str] = frozenset()  # the candidates taken to do so too

    @classmethod
    def of(cls, rank: Callable[["Design"], "Rankings"]) -> "Design":
        first = rank(cls())
        layout, decisions = first.layout, first.given_above
        chunk, propensity = decisions.logging.chunk, decisions.logging.propensity
        is_uniform = layout.has_paths and np.allclose(propensity, first.uniform.logged, 1e-6, 0)
        by_item = rank(cls(is_uniform)).by_item if is_uniform else first.by_item
        if by_item is None or layout.is_ranking:
            return cls(is_uniform)
        if not np.allclose(propensity, by_item.logging.propensity, ROUNDING, 0):
            return cls(is_uniform)
        repeats = at_action(items_above(chunk, len(decisions.actions)), chunk.action)
        independent = frozenset(
            name
            for name in decisions.config.candidates
            if name not in first.marginals
            if not repeats.any() or decisions.choices[name].logged[repeats].any()
        )
        return cls(is_uniform, True, independent)


@dataclass(frozen=True)
class Rankings:
    layout: Layout
    is_by_item: bool  # whether the headline weights a reward by its own item alone
    given_above: Decisions  # at each position, after the logged items above it
    marginals: dict[str, Choice]  # at each position, whatever is above, where that is known
    by_item: Decisions | None  # the same, if it is known for the logger
    uniform: Choice

    @classmethod
    def of(
        cls, kind: Discrete, layout: Layout, design: Design, chunk: Chunk, is_by_item: bool
    ) -> "Rankings":
        config, actions = kind.config, kind.actions
        if chunk.propensity is None:
            chunk = replace(chunk, propensity=chunk.marginal_propensity)
        logging, taken = kind.logging_policy(chunk), items_above(chunk, len(actions))
        taken &= layout.is_distinct
        zero = layout.absent[chunk.steps] & (chunk.logging is None)
        zero |= False if logging.zero_propensity is None else logging.zero_propensity
        ranker = Ranker(config, actions, chunk, Choice(logging.propensity), taken=taken)
        uniform, marginal = ranker.uniform(), chunk.marginal_propensity
        if marginal is None and layout.longest == 1:
            marginal = logging.propensity
        elif marginal is None and design.is_uniform and ranker.uniform_by_item:
            marginal = ranker.uniform_by_item.logged
        table = uniform.table if design.is_uniform else logging.table if layout.has_paths else None
        ranker = replace(
            ranker, logging=Choice(logging.propensity, table), logged_marginal=marginal
        )
        ranked = {LOGGER: (ranker.logging, None if marginal is None else Choice(marginal))}
        for name in config.policies:
            ranked[name] = ranker.rank(name, name in design.independent or layout.longest == 1)
        conditional = replace(logging, table=table, zero_propensity=zero | taken)
        given_above = Decisions(config, actions, conditional, {n: r[0] for n, r in ranked.items()})
        marginals, by_item = {n: r[1] for n, r in ranked.items() if r[1] is not None}, None
        if marginal is not None:
            own = replace(logging, propensity=marginal, table=None, zero_propensity=zero & ~taken)
            by_item = Decisions(config, actions, own, marginals)
        for name in ranked.keys() - marginals.keys() if is_by_item else ():
            raise ConfigError(
                f"policies.{name}.marginal_prob: missing. This log is judged item by item, and "
                "an item's chance of its position does not follow from the policy's form."
            )
        return cls(layout, is_by_item, given_above, marginals, by_item, uniform)

    @property
    def chunk(self) -> Chunk:
        return self.given_above.logging.chunk

    @cached_property
    def log_weights(self) -> dict[str, Floats]:
        propensity, step = self.given_above.logging.propensity, self.chunk.steps
        choices = self.given_above.choices
        return {n: running_log_product(step, c.logged / propensity) for n, c in choices.items()}

    def weight(self, policy: str) -> Floats:
        return np.exp(np.minimum(self.log_weights[policy], LOG_HUGE))

    def prefix_weight(self, policy: str) -> Floats:
        """The weight of the items above."""
        return np.where(self.chunk.steps == 0, 1, np.roll(self.weight(policy), 1))

    def marginal_weight(self, policy: str) -> Floats | None:
        if self.by_item is None:
            return None
        own = self.marginals.get(policy)
        return (own.logged if own else np.nan) / self.by_item.logging.propensity

    def own_values(self, policy: str, q: Predictions, mean: Floats) -> dict[str, Any]:
        """The model of each row's own reward. Unless items are judged alone, it is `mean`."""
        if not (self.is_by_item and self.by_item):
            return {"own_v": mean, "own_q": mean, "own_imputed": None}
        if (choice := self.by_item.choices[policy]).table is None:
            return {"own_v": q.mean, "own_q": q.mean, "own_imputed": None}
        imputed = choice.imputed(q, self.by_item.logging)
        return {"own_v": choice.v_hat(q), "own_q": q.q_hat, "own_imputed": imputed}

    def weights(self, policy: str) -> Weights:
        if self.is_by_item and self.by_item:
            return self.by_item.weights(policy)
        weights = self.given_above.weights(policy)
        if weights["unsupported"] is not None:  # it counts only after items that it would show
            lost = weights["unsupported"] * (self.prefix_weight(policy) > 0)
            weights["unsupported"] = lost if lost.any() else None
        return weights

    def usage(self, held_out: dict[str, Bools] | None = None) -> Usage:
        """A policy's own slates tell more than the logged ones, where its marginals show them."""
        if self.is_by_item and self.by_item:
            return self.by_item.usage(held_out)
        decisions, logging = self.given_above, self.given_above.logging
        reached = {n: c.scaled(self.prefix_weight(n)) for n, c in decisions.choices.items()}
        usage = replace(decisions, choices=reached).usage(held_out)
        # Other zeros may be due to the logged items above, which the policy would not have shown.
        unseen = self.layout.absent[self.chunk.steps] | logging.support.never
        assert logging.zero_propensity is not None
        zero = logging.zero_propensity & unseen & ~items_above(self.chunk, len(decisions.actions))
        whole = {name: each for name, each in self.marginals.items() if each.table is not None}
        anywhere = replace(logging, zero_propensity=zero)
        direct = replace(decisions, logging=anywhere, choices=whole).usage(held_out)
        unsupported = {
            name: max(direct.unsupported.get(name, own), own, key=lambda u: u.by_action.total())
            for name, own in usage.unsupported.items()
        }
        return replace(usage, unsupported=unsupported, volumes=usage.volumes | direct.volumes)


def _is_deterministic(choice: Choice) -> bool:
    return choice.table is not None and bool(((choice.table == 0) | (choice.table == 1)).all())
