"""Ten worlds written without sight of the interval method, and never tuned to its results.

Each returns a log, a config, the candidate's true gain and value. The truth is a Monte Carlo mean
over four million contexts or episodes, computed once in a process.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from worlds.one_step import as_log, draw_actions, truth_of

BATCHES, BATCH_ROWS = 40, 100_000
TRUTH_SEED = 2**40 + 17


@dataclass(frozen=True)
class OneStep:
    """`draw` gives features, mean rewards, both policies, and a sampler of the cells taken."""

    draw: Callable
    rows: int
    whole: bool = True
    binary: bool = False

    def __call__(self, seed: int):
        rng = np.random.default_rng(seed)
        x, _, logging, target, outcome = self.draw(rng, self.rows)
        action = draw_actions(rng, logging)
        reward = outcome((np.arange(self.rows), action)).astype(float)
        log, config = as_log(x, action, reward, logging, target, whole=self.whole)
        if self.binary:
            config["metrics"]["reward"]["bounds"] = [0, 1]
        return log, config, *one_step_truth(self.draw)


@dataclass(frozen=True)
class Episodes:
    """`play` yields each step's live episodes, state, both policies, actions and rewards."""

    play: Callable
    rows: int

    def __call__(self, seed: int):
        steps = []
        played = self.play(np.random.default_rng(seed), self.rows, follow_target=False)
        for step, (live, x, logging, target, action, reward) in enumerate(played):
            episode = np.arange(self.rows)
            log, config = as_log(x, action, reward, logging, target, episode=episode, step=step)
            steps.append(log[live])
        config["columns"] |= {"episode": "episode", "step": "step"}
        return pd.concat(steps, ignore_index=True), config, *episode_truth(self.play)


@cache
def one_step_truth(draw):
    rng, truths = np.random.default_rng(TRUTH_SEED), []
    for _ in range(BATCHES):
        _, means, logging, target, _ = draw(rng, BATCH_ROWS)
        truths.append(truth_of(target, logging, means))
    return tuple(np.mean(truths, axis=0).tolist())


@cache
def episode_truth(play):
    def value(follow_target):
        rng = np.random.default_rng(TRUTH_SEED)  # shared draws make the gain more exact
        steps = (step for _ in range(BATCHES) for step in play(rng, BATCH_ROWS, follow_target))
        return float(sum(reward[live].sum() for live, *_, reward in steps) / BATCHES / BATCH_ROWS)

    candidate = value(follow_target=True)
    return candidate - value(follow_target=False), candidate


def greedy(scores, epsilon=0.0):
    actions = scores.shape[1]
    return (1 - epsilon) * np.eye(actions)[scores.argmax(axis=1)] + epsilon / actions


def coefficients(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def banner_clicks(rng, n):
    """Clicks are rare, and a retrained ranker replaces an epsilon-greedy one."""
    x = rng.normal(size=(n, 5))
    appeal, stale = x @ coefficients(1, 5, 6), x @ coefficients(2, 5, 6)
    means = expit(-5.6 + 0.25 * x[:, :1] + 0.27 * appeal)
    logging, target = greedy(appeal + 2.5 * stale, 0.05), greedy(appeal + 0.3 * stale)
    return x, means, logging, target, lambda taken: rng.random(n) < means[taken]


def checkout_coupons(rng, n):
    """About one visit in twenty-five buys, with a log-normal basket."""
    x = np.column_stack([rng.normal(size=(n, 3)), rng.random(n) < 0.3])
    discount = np.array([0, 0.05, 0.1, 0.2])
    buys = expit(-3.4 + 0.3 * x[:, :1] + 0.4 * x[:, 3:] + discount * (1.5 + 2 * x[:, 1:2]))
    means = buys * 60 * np.exp(0.2 * x[:, 2:3]) * (1 - discount)
    logging = np.tile([0.55, 0.2, 0.15, 0.1], (n, 1))
    target = np.eye(4)[np.digitize(x[:, 1], [0, 0.3, 0.6])]

    def revenue(taken):
        mean, chance = means[taken], buys[taken]
        return (rng.random(n) < chance) * mean / chance * rng.lognormal(-(1.1**2) / 2, 1.1, n)

    return x, means, logging, target, revenue


def credit_limits(rng, n):
    """Profit is a small margin or, after a rare default, a large loss."""
    x = rng.normal(size=(n, 4))
    limit = np.array([0.5, 1, 2, 4])
    default = expit(-3.6 + 0.8 * x[:, :1] + 0.3 * x[:, 1:2] + 0.05 * limit)
    margin = 40 * limit * np.exp(0.15 * x[:, 2:3])
    means = (1 - default) * margin - default * 600 * limit
    usual = 1.3 - 0.5 * x[:, :1]
    logging = softmax(-0.8 * (np.arange(4) - usual) ** 2, axis=1)
    target = softmax(-2 * (np.arange(4) - usual - 0.15 + 0.2 * x[:, 1:2]) ** 2, axis=1)

    def profit(taken):
        loss = limit[taken[1]] * 1000 * rng.beta(3, 2, n)
        return np.where(
            rng.random(n) < default[taken], -loss, margin[taken] * rng.gamma(4, 0.25, n)
        )

    return x, means, logging, target, profit


def watch_time(rng, n):
    """Habit sets most of the minutes watched, and the logger is a softmax with no floor."""
    x = rng.normal(size=(n, 6))
    taste, error = x[:, 1:] @ coefficients(3, 5, 10), x[:, 1:] @ coefficients(4, 5, 10)
    means = 20 * np.exp(0.7 * x[:, :1]) * (1 + 0.06 * np.tanh(taste / 3))
    logging = softmax(0.6 * (taste + error), axis=1)
    target = softmax(1.2 * taste + 0.3 * error, axis=1)
    return x, means, logging, target, lambda taken: means[taken] * rng.gamma(16, 1 / 16, n)


def courier_dispatch(rng, n):
    """A trip's margin follows its length, with heavy-tailed noise and epsilon-greedy logging."""
    x = np.column_stack([rng.gamma(3, 1.5, n), rng.normal(size=(n, 3)), rng.integers(24, size=n)])
    fit, error = x[:, 1:4] @ coefficients(5, 3, 4), x[:, 1:4] @ coefficients(6, 3, 4)
    rush = np.abs(x[:, 4:] - 18) < 3
    means = 1.6 * x[:, :1] - 3 - 2 * rush + 0.3 * fit
    logging, target = greedy(fit + error, 0.05), greedy(fit + 0.3 * error)
    return x, means, logging, target, lambda taken: means[taken] + 0.8 * rng.standard_t(4, n)


def renewal_offers(rng, n):
    """Most accounts plainly renew or plainly leave, and only the chosen propensity is logged."""
    x = np.column_stack([rng.normal(size=(n, 4)), rng.poisson(2, n)])
    health = 2.2 + 2.6 * x[:, :1] + 1.1 * x[:, 1:2] - 0.3 * x[:, 4:]
    response = np.column_stack([np.zeros(n), 0.15 + 0.4 * x[:, 2], 0.25 - 0.4 * x[:, 3]])
    logging = 0.85 * softmax(np.array([0, -0.3, -0.7]) * (x[:, :1] + 1.5), axis=1) + 0.05
    means = expit(health + response)
    return x, means, logging, greedy(response), lambda taken: rng.random(n) < means[taken]


def subject_lines(rng, n):
    """A Thompson sampler has nearly settled, and the features say little about opens."""
    x = np.column_stack([rng.integers(3, size=n), rng.normal(size=(n, 2))])
    audience = x[:, 0].astype(int)
    quality = coefficients(7, 3, 5)[audience]
    belief = 0.6 * quality + 0.8 * coefficients(9, 3, 5)[audience]
    means = expit(-1.4 + 0.2 * quality + 0.1 * x[:, 1:2])
    logging = softmax(belief * (1 + 0.3 * np.tanh(x[:, 2:])), axis=1)
    return x, means, logging, greedy(quality, 0.1), lambda taken: rng.random(n) < means[taken]


def practice_sets(rng, n):
    """A small uniform trial counts the exercises that a pupil completes, with overdispersion."""
    x = rng.normal(size=(n, 8))
    mismatch = (np.array([-1, 0, 1]) - 0.7 * x[:, :1]) ** 2
    means = np.exp(0.8 + 0.1 * x[:, 1:2] - 0.11 * mismatch)
    logging, target = np.full((n, 3), 1 / 3), np.eye(3)[np.digitize(x[:, 0], [-0.5, 0.9])]
    zeal = rng.gamma(1.2, 1 / 1.2, n)
    return x, means, logging, target, lambda taken: rng.poisson(means[taken] * zeal)


def trial_nudges(rng, n, follow_target):
    """A trial of up to five days ends with one subscription or none, and intent is hidden."""
    intent, live = rng.normal(size=n), np.ones(n, dtype=bool)
    usage, fatigue = 0.6 * intent + rng.normal(0, 0.8, n), np.zeros(n)
    for _ in range(5):
        scores = np.column_stack([np.zeros(n), -0.8 * usage - 0.2, 1.2 * usage - fatigue])
        logging = softmax(0.2 * scores + [0.4, 0, -0.2], axis=1)
        target = softmax(1.8 * scores + [0.1, 0, 0.1], axis=1)
        action = draw_actions(rng, target if follow_target else logging)
        tip, pitch = action == 1, action == 2
        odds = -3 + 0.5 * intent + 0.3 * usage + pitch * (0.5 + 0.5 * usage) - 0.3 * fatigue
        subscribes = rng.random(n) < expit(odds)
        yield live, np.column_stack([usage, fatigue]), logging, target, action, 1.0 * subscribes
        live = live & ~subscribes & (rng.random(n) > expit(-2.3 - 0.4 * usage + 0.5 * fatigue))
        usage = 0.7 * usage + 0.2 * intent + 0.4 * tip * (usage < 0) + rng.normal(0, 0.5, n)
        fatigue = 0.6 * fatigue + 0.3 * tip + pitch


def shelf_restocking(rng, n, follow_target):
    """A shop orders stock for six weeks, and its profit follows its size."""
    size, stock = rng.lognormal(0, 0.5, n), rng.uniform(0, 2, n)
    orders, live = np.array([0, 0.8, 1.6]), np.ones(n, dtype=bool)
    for _ in range(6):
        forecast = rng.lognormal(0, 0.25, n)
        cover = (stock - forecast)[:, None] + orders
        logging = 0.91 * softmax(-1.5 * (cover - 0.1) ** 2, axis=1) + 0.03
        target = softmax(-2.5 * (cover - 0.42) ** 2, axis=1)
        action = draw_actions(rng, target if follow_target else logging)
        shelf = stock + orders[action]
        sold = np.minimum(shelf, forecast * rng.gamma(12, 1 / 12, n))
        profit = 100 * size * (sold - 0.55 * orders[action] - 0.15 * (shelf - sold))
        yield live, np.column_stack([size, stock, forecast]), logging, target, action, profit
        stock = 0.8 * (shelf - sold)


WORLDS = {
    "banner_clicks": OneStep(banner_clicks, 300_000, binary=True),
    "checkout_coupons": OneStep(checkout_coupons, 100_000),
    "credit_limits": OneStep(credit_limits, 8_000),
    "watch_time": OneStep(watch_time, 12_000),
    "courier_dispatch": OneStep(courier_dispatch, 8_000),
    "renewal_offers": OneStep(renewal_offers, 2_000, whole=False, binary=True),
    "subject_lines": OneStep(subject_lines, 20_000, binary=True),
    "practice_sets": OneStep(practice_sets, 2_000),
    "trial_nudges": Episodes(trial_nudges, 3_000),
    "shelf_restocking": Episodes(shelf_restocking, 2_000),
}
PREDICTABLE = {"watch_time", "courier_dispatch", "renewal_offers", "shelf_restocking"}
