"""Larger one-step worlds: a logger built on one model, and a candidate built on a better one."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import expit, softmax
from worlds.one_step import as_log, draw_actions, truth_of

TRUTH, ERROR = np.random.default_rng(11).normal(size=(2, 5, 5)) / np.sqrt(5)


@dataclass(frozen=True)
class BetterModel:
    """Five actions and five features. The logger is a softmax with no floor, or ε-greedy."""

    rows: int = 20_000
    outcome: str = "click"  # or "revenue", "normal"
    epsilon: float | None = None
    whole: bool = True

    def means(self, x):
        if self.outcome == "normal":
            return 10 + 2 * x[:, :1] + np.tanh(0.15 * x @ TRUTH)
        return expit(-3.2 + 0.45 * x @ TRUTH) * (40 if self.outcome == "revenue" else 1)

    def logging(self, x):
        scores = 2 * x @ (0.5 * TRUTH + ERROR)
        if self.epsilon is None:
            return softmax(scores, axis=1)
        return (1 - self.epsilon) * np.eye(5)[scores.argmax(axis=1)] + self.epsilon / 5

    def target(self, x):
        return np.eye(5)[(x @ (TRUTH + 0.2 * ERROR)).argmax(axis=1)]

    def __call__(self, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(self.rows, 5))
        action = draw_actions(rng, logging := self.logging(x))
        mean = self.means(x)[np.arange(len(x)), action]
        if self.outcome == "normal":
            reward = rng.normal(mean)
        elif self.outcome == "click":
            reward = 1.0 * (rng.random(len(x)) < mean)
        else:
            reward = (rng.random(len(x)) < mean / 40) * 40 * rng.lognormal(-0.5, 1, len(x))
        log = as_log(x, action, reward, logging, self.target(x), self.whole)
        return *log, *_truth(replace(self, rows=0))


@cache
def _truth(world):
    x = np.random.default_rng(2**31).normal(size=(1_000_000, 5))
    return truth_of(world.target(x), world.logging(x), world.means(x))


def few_noisy_rows(seed, rows=4_000):
    """The candidate differs from the logger on 1% of rows, whose revenue is large and skewed."""
    rng = np.random.default_rng(seed)
    large = rng.random(rows) < 0.01
    logging = np.tile([0.7, 0.3], (rows, 1))
    action, target = draw_actions(rng, logging), np.where(large[:, None], [0, 1.0], logging)
    reward = np.where(large, 100 + 30 * action, 10) * rng.gamma(1.5, 1 / 1.5, rows)
    x = np.column_stack([large, rng.normal(size=rows)])
    return *as_log(x, action, reward, logging, target), 0.01 * 0.7 * 30, 9.9 + 1.3


WORLDS = {
    "softmax, clicks": BetterModel(),
    "softmax, clicks, chosen probability only": BetterModel(whole=False),
    "softmax, revenue": BetterModel(outcome="revenue"),
    "softmax, normal": BetterModel(rows=10_000, outcome="normal"),
    "ε-greedy at 0.05, clicks": BetterModel(epsilon=0.05),
    "ε-greedy at 0.05, normal": BetterModel(rows=10_000, outcome="normal", epsilon=0.05),
    "a few noisy rows": few_noisy_rows,
}
