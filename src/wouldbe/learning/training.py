"""The rows that a learner may see, with a doubly robust score for every action."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wouldbe.config import Config, denominator
from wouldbe.learning.effects import Effects
from wouldbe.learning.fences import Fences
from wouldbe.learning.subjects import Subjects
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder
from wouldbe.models.folds import TrainingSplit
from wouldbe.models.learners import Layer
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import LoggingPolicy
from wouldbe.util.arrays import Bools, Floats, at_action, row_dot


@dataclass(frozen=True)
class Training:
    """No outcome of a held-out row informs anything here.

    Tables are rows by actions. Every metric is turned so that more is better.
    """

    log: Log  # for its config, actions and columns; no learner reads its other rows' outcomes
    logging: LoggingPolicy  # on the training rows
    encoder: Encoder
    layers_for: Callable[[Encoder, int], list[Layer]]  # of a reward model for so many rows
    split: TrainingSplit  # which of the log's rows these are
    sample: Chunk  # these rows among held-out ones, without outcomes
    baseline: Choice  # the logger's, if the baseline is itself learned
    _effects: dict[str, Effects] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.log.config

    @property
    def rows(self) -> Chunk:
        return self.logging.chunk

    @cached_property
    def in_sample(self) -> Bools:
        """Which of the sample's rows these are."""
        return self.split.holds(self.sample.split_hash)

    @cached_property
    def allowed(self) -> Bools:
        """True where the action was eligible and the logger could have taken it."""
        zero = self.logging.zero_propensity
        return self.eligible(self.rows) if zero is None else ~zero

    def eligible(self, rows: Chunk) -> Bools:
        shape = len(rows), len(self.log.actions)
        return np.ones(shape, bool) if rows.eligible is None else rows.eligible

    @cached_property
    def subjects(self) -> Subjects:
        return Subjects.of(self.log, self.rows)

    @cached_property
    def fences(self) -> Fences:
        return Fences.of(lambda: self.subjects, ~self.allowed, self.eligible(self.rows))

    @property
    def latecomers(self) -> dict[int, int]:
        """The actions now on offer that are fenced off, each with the last day of its absence."""
        return {
            action: last
            for action, (_, last) in self.logging.support.spells.items()
            if last < self.rows.day.max() and action in self.fences.rules
        }

    def costs(self, metric: str) -> Floats:
        cost = self.config.metrics[metric].cost
        return np.array([cost.get(label, 0.0) for label in self.log.actions])

    @cached_property
    def scores(self) -> Floats:
        """The primary metric's, net of costs (Dudík and others, 2011).

        Weigh rows by `rows.counts`. A score says nothing where the action is not `allowed`.
        """
        primary = self.config.primary
        table = self.effects(primary).plain.table
        return table + self.corrections(primary, table) - self.costs(primary)

    def corrections(self, metric: str, table: Floats) -> Floats:
        """1[a = A] (r − q(x, A)) / μ: what makes a model's table doubly robust."""
        action, corrections = self.rows.action, np.zeros(table.shape)
        residual = self.effects(metric).target - at_action(table, action)
        corrections[np.arange(len(action)), action] = residual / self.logging.propensity
        return corrections

    def baseline_scores(self, metric: str, scores: Floats) -> Floats:
        """What the baseline earns on each row, given the metric's scores net of costs."""
        if self.baseline.table is not None:
            return row_dot(self.baseline.table, scores)
        net = self.effects(metric).target - self.costs(metric)[self.rows.action]
        return np.asarray(net * self.baseline.logged / self.logging.propensity)

    def standard_error(self, terms: Floats) -> float:
        """Of the mean over these rows."""
        weight, cluster = self.rows.counts / self.rows.counts.sum(), self.rows.cluster
        terms = weight * (terms - weight @ terms)
        return float(np.linalg.norm(terms if cluster is None else np.bincount(cluster, terms)))

    def effects(self, metric: str) -> Effects:
        """The models of a metric before costs. A ratio is linearised at its logged value."""
        if metric not in self._effects:
            config, rows, sign = self.config, self.rows, self.config.metrics[metric].sign
            target = sign * rows.outcomes[metric]
            if (per := rows.outcomes.get(denominator(metric))) is not None and rows.counts @ per:
                net = rows.counts @ (target - self.costs(metric)[rows.action])
                target = target - net / (rows.counts @ per) * per
            is_users = config.models.reward is not None or config.catalogue is not None
            layers = self.layers_for(self.encoder, len(rows))
            self._effects[metric] = Effects(config, rows, target, self.encoder, layers, is_users)
        return self._effects[metric]
