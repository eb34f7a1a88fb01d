"""Writes logs.csv: support conversations, in which a bot chooses each next move.

    uv run python examples/episodes/simulate.py

Prints each policy's exact gain, to hold the estimates against.
"""

from pathlib import Path

import numpy as np
import pandas as pd

CONVERSATIONS, TURNS = 1_000, 5
STAGES = np.array(["vague", "understood", "frustrated"])
MOVES = np.array(["ask", "suggest", "hand_over"])
COSTS, SOLVED = np.array([0.2, 0.2, 6.0]), 10.0
# By stage and move: the chance of each next stage, then of being solved, then of leaving.
OUTCOMES = np.array(
    [
        [[0.2, 0.7, 0.05, 0, 0.05], [0.2, 0, 0.5, 0.2, 0.1], [0, 0, 0, 0.9, 0.1]],
        [[0, 0.7, 0.25, 0, 0.05], [0, 0.2, 0.05, 0.7, 0.05], [0, 0, 0, 0.95, 0.05]],
        [[0, 0.1, 0.4, 0, 0.5], [0, 0, 0.4, 0.1, 0.5], [0, 0, 0, 0.85, 0.15]],
    ]
)
LOGGER = np.array([[0.35, 0.5, 0.15], [0.2, 0.6, 0.2], [0.5, 0.5, 0]])
POLICIES = {
    "ask_first": np.eye(3)[[0, 1, 1]],
    "always_suggest": np.eye(3)[[1, 1, 1]],
    "rescue": np.eye(3)[[0, 1, 2]],
}


def conversations(rng):
    for conversation in range(1, CONVERSATIONS + 1):
        stage = 0
        for turn in range(1, TURNS + 1):
            move = rng.choice(len(MOVES), p=LOGGER[stage])
            outcome = rng.choice(OUTCOMES.shape[2], p=OUTCOMES[stage, move])
            yield {
                "conversation": conversation,
                "turn": turn,
                "stage": STAGES[stage],
                "move": MOVES[move],
                "margin": SOLVED * (outcome == len(STAGES)) - COSTS[move],
            } | {f"p_{name}": chance for name, chance in zip(MOVES, LOGGER[stage], strict=True)}
            if (stage := outcome) >= len(STAGES):
                break


def exact_value(policy):
    value = np.zeros(len(STAGES))
    for _ in range(TURNS):
        value = (policy * (OUTCOMES @ [*value, SOLVED, 0] - COSTS)).sum(axis=1)
    return value[0]


if __name__ == "__main__":
    log = pd.DataFrame(conversations(np.random.default_rng(0)))
    log.to_csv(Path(__file__).with_name("logs.csv"), index=False)
    for name, policy in POLICIES.items():
        print(f"{name}: {exact_value(policy) - exact_value(LOGGER):+.2f}")
