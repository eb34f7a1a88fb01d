"""One policy's scores on a chunk of one-step decisions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wouldbe.estimators.scores import Scores
from wouldbe.kinds.base import Kind
from wouldbe.models.encoding import Inputs
from wouldbe.models.reward import RewardModel
from wouldbe.policies.choices import Predictions
from wouldbe.policies.decisions import Decisions, Weights, context_values
from wouldbe.util.arrays import Bools, Floats, Ints, at_action, row_dot


@dataclass(frozen=True)
class LazyPredictions(Predictions):
    """Asks the model for what is needed, and never for rows × actions. `table` holds the costs."""

    model: RewardModel
    inputs: Inputs
    fold: Ints

    @cached_property
    def mean(self) -> Floats:
        return self.part_of_mean(np.ones(len(self.table), bool), np.arange(len(self.fold)))

    def at(self, action: Ints) -> Floats:
        return self.model.at(self.inputs, self.fold, action) - self.table[action]

    def part_of_mean(self, actions: Bools, rows: Ints) -> Floats:
        shares = actions / len(actions)
        gross = self.model.mixed(self.inputs.take(rows), self.fold[rows], shares)
        return np.asarray(gross - self.table @ shares)


def one_step_scores(
    kind: Kind,
    decisions: Decisions,
    policy: str,
    outcome: str,
    weights: Weights,
    q: Predictions,
) -> Scores:
    config, chunk, choice = kind.config, decisions.logging.chunk, decisions.choices[policy]
    values, truth = decisions.values(policy, q), None
    if config.form(policy) == "prob":
        values = context_values(decisions.logging_value(q), weights)
    if chunk.truth is not None and outcome == config.primary:
        means, truth = chunk.truth - kind.costs(outcome), np.full(len(chunk), np.nan)
        if choice.table is not None and not choice.unseen:
            truth = row_dot(choice.table, means)
        elif config.is_logger(policy):
            truth = at_action(means, chunk.action)
    return Scores(reward=kind.net_reward(chunk, outcome), true_value=truth, **weights, **values)
