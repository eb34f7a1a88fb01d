"""Episode worlds. Each returns a log, a config, the candidate's true gain and value.

The truth is exact, by dynamic programming.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class World:
    """Whatever probability a row of `moves` lacks is the chance that the episode ends there."""

    start: np.ndarray  # by state
    moves: np.ndarray  # by state, action and next state
    rewards: np.ndarray  # the mean, by state and action
    logger: np.ndarray
    target: np.ndarray
    seen: np.ndarray  # by state: all that the log shows of it
    horizon: int
    episodes: int = 1000
    noise: float = 1.0
    gamma: float = 1.0
    markov: bool = False
    logs_every_probability: bool = False

    def __call__(self, seed: int):
        value = self.value(self.target)
        return self.log(seed), self.config, value - self.value(self.logger), value

    def value(self, policy: np.ndarray) -> float:
        value = np.zeros(len(self.start))
        for _ in range(self.horizon):
            value = (policy * (self.rewards + self.gamma * self.moves @ value)).sum(axis=1)
        return float(self.start @ value)

    def log(self, seed: int) -> pd.DataFrame:
        rng, steps = np.random.default_rng(seed), []

        def draw(cumulative: np.ndarray) -> np.ndarray:
            return (rng.random((len(cumulative), 1)) > cumulative).sum(axis=1)

        episode, moves, logger = (
            np.arange(self.episodes),
            self.moves.cumsum(2),
            self.logger.cumsum(1),
        )
        state = rng.choice(len(self.start), self.episodes, p=self.start)
        for step in range(self.horizon):
            action = draw(logger[state, :-1])
            steps.append((episode, np.full(len(episode), step), state, action))
            state = draw(moves[state, action])
            episode, state = episode[state < len(self.start)], state[state < len(self.start)]
        episode, step, state, action = map(np.concatenate, zip(*steps, strict=True))
        return pd.DataFrame(
            {"episode": episode, "step": step, "state": self.seen[state], "action": action}
            | {"reward": rng.normal(self.rewards[state, action], self.noise)}
            | {"propensity": self.logger[state, action]}
            | {f"target_{a}": each for a, each in enumerate(self.target[state].T)}
            | {f"p_{a}": each for a, each in enumerate(self.logger[state].T)}
        )

    @property
    def config(self) -> dict:
        columns = {key: key for key in ("episode", "step", "action", "propensity")}
        if self.logs_every_probability:
            columns["logging_probs"] = "p_{action}"
        return {
            "columns": columns | {"features": ["state"]},
            "metrics": {"reward": {"column": "reward"}},
            "policies": {"candidate": {"probs": "target_{action}", "held_out": True}},
            "estimators": ["drl" if self.markov else "wdr"],  # the others move no headline
            "gamma": self.gamma,
            "markov": self.markov,
        }


def two(first) -> np.ndarray:
    return np.column_stack([first, 1 - np.asarray(first)])


def three_steps(episodes: int) -> World:
    """The hand exercise of docs/episodes.md: three states in a row, whatever the actions."""
    moves, rewards = np.stack([np.eye(3, k=1)] * 2, axis=1), np.array([[1, 2], [2, 3], [1, 4]])
    logger, target, seen = two([0.9, 0.8, 0.5]), two([0.2, 0.3, 0.5]), np.array(["s1", "s2", "s3"])
    return World(np.eye(3)[0], moves, rewards, logger, target, seen, 3, episodes, noise=0)


def model_fail() -> World:
    """One choice, paid a step later in a state that the log cannot tell from the other."""
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 1] = moves[0, 1, 2] = 1
    rewards = np.array([[0, 0], [1, 1], [-1, -1]])
    logger, target = two([0.88, 1, 1]), two([0.12, 1, 1])
    return World(np.eye(3)[0], moves, rewards, logger, target, np.zeros(3), horizon=2, noise=0)


def chain(horizon: int, **settings) -> World:
    """After ModelWin: the action at home tilts a coin between winning 1 and losing 1."""
    moves = np.zeros((3, 2, 3))
    moves[0], moves[1:, :, 0] = [[0, 0.4, 0.6], [0, 0.6, 0.4]], 1
    rewards = np.array([[0, 0], [1, 1], [-1, -1]])
    logger, target = two([0.73, 0.5, 0.5]), two([0.27, 0.5, 0.5])
    seen = np.array(["home", "win", "lose"])
    return World(np.eye(3)[0], moves, rewards, logger, target, seen, horizon, noise=0, **settings)


def gridworld(**settings) -> World:
    """Four by four and slippery. Each step costs 1, a pit 3 more, and the far corner ends it."""
    row, column = np.divmod(np.arange(15), 4)
    offsets = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    ends = [(row + down).clip(0, 3) * 4 + (column + right).clip(0, 3) for down, right in offsets]
    aimed = np.eye(16)[np.array(ends).T][:, :, :15]
    moves = 0.85 * aimed + 0.15 * aimed.mean(axis=1, keepdims=True)
    rewards = np.tile(-1 - 3.0 * np.isin(np.arange(15), [5, 9])[:, None], 4)
    best = np.eye(4)[(column == 3).astype(int)]
    logger, target = (greed * best + (1 - greed) / 4 for greed in (0.4, 0.8))
    seen = np.array([f"{r},{c}" for r, c in zip(row, column, strict=True)])
    return World(np.eye(15)[0], moves, rewards, logger, target, seen, horizon=40, **settings)


def drift(horizon: int, **settings) -> World:
    """A position that each action nudges, on a grid too fine for any model to tell from a line."""
    x = np.linspace(-4, 4, 401)
    centres = 0.8 * x[:, None] + np.array([0.35, -0.35])
    moves = np.exp(-0.5 * ((x - centres[:, :, None]) / 0.5) ** 2)
    start, rewards = np.exp(-2 * x**2), np.sin(2 * x)[:, None] + 0.5 * x[:, None] * [1, 0.5]
    logger, target = two(0.2 + 0.6 * expit(-x)), two(0.1 + 0.8 * expit(1 - x))
    moves /= moves.sum(axis=2, keepdims=True)
    return World(start / start.sum(), moves, rewards, logger, target, x, horizon, **settings)


def conversation(lean: float, **settings) -> World:
    """Five moods, of which the log shows only two kinds; the worse, the likelier it is to end."""
    mood = np.arange(5)
    shifted = np.eye(5)[(mood[:, None] + [-1, 0, 1]).clip(0, 4)]
    stays = np.array([0.6, 0.75, 0.85, 0.9, 0.92])[:, None, None]
    moves = stays * (0.7 * shifted + 0.3 * shifted.mean(axis=1, keepdims=True))
    rewards = 0.5 * mood[:, None] - [0, 0.2, 0.5]
    logger = np.where(mood[:, None] < 2, [0.3, 0.3, 0.4], [0.45, 0.3, 0.25])
    target = (1 - lean) * logger + lean * np.eye(3)[2]
    seen = np.where(mood < 2, "cross", "calm")
    return World(np.eye(5)[2], moves, rewards, logger, target, seen, horizon=25, **settings)


def endless(world: World, horizon: int) -> World:
    return replace(world, moves=world.moves / world.moves.sum(2, keepdims=True), horizon=horizon)


WORLDS = {
    "ModelFail": model_fail(),
    "Chain, 10 steps": chain(10),
    "Chain, 50 steps, markov": chain(50, markov=True, episodes=300),
    "Gridworld": gridworld(logs_every_probability=True),
    "Gridworld, markov": gridworld(markov=True, episodes=500, logs_every_probability=True),
    "Continuous, 8 steps": drift(8, gamma=0.9, episodes=500),
    "Continuous, 15 steps, markov": drift(15, markov=True, episodes=250),
    "Varying length": conversation(0.1),
    "Varying length, weak overlap": conversation(0.3),
    "Hidden state, 12 steps, weak overlap": endless(conversation(0.35), 12),
}
LONG = {
    "Chain": chain(50, markov=True, episodes=500),
    "Continuous": drift(50, markov=True, episodes=500),
}
