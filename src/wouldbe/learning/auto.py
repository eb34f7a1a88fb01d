"""`learn: auto`: the tree, `greedy` or the flexible model, whichever does best out of fold."""

import numpy as np

from wouldbe.learning.base import LearnedPolicy
from wouldbe.learning.effects import Stack
from wouldbe.learning.greedy import best_by_model, learn_greedy
from wouldbe.learning.limits import limits_for, prices_of
from wouldbe.learning.rules import leaves_of
from wouldbe.learning.subjects import facts_of
from wouldbe.learning.training import Training
from wouldbe.learning.tree import fallback_of, grower_of, learn_tree
from wouldbe.models.greedy import predict_rows
from wouldbe.util.arrays import Floats, Ints, at_action

# The flexible model is best on average, and scores are noisy. A simpler learner wins only if that
# model itself sees little loss in it, or if its doubly robust scores are clearly higher.
TIE, BETTER = 0.05, 1.5  # standard errors


def learn_auto(training: Training, name: str) -> LearnedPolicy:
    config, rows = training.config, training.rows
    effects, costs = training.effects(config.primary), training.costs(config.primary)
    table, usable = (
        effects.flexible.table,
        training.fences.usable(facts_of(rows), training.eligible(rows)),
    )
    charges = _charges(training, name)
    chosen = {
        "tree": _trees_out_of_fold(training, name, charges),
        "greedy": np.where(usable, effects.plain.table - costs - charges, -np.inf).argmax(axis=1),
        "flexible": np.where(usable, table - costs - charges, -np.inf).argmax(axis=1),
    }
    corrections, flexible = training.corrections(config.primary, table), chosen.pop("flexible")
    tie = TIE * training.standard_error(at_action(corrections, flexible))
    for learner, action in chosen.items():
        expected, correction = (
            at_action(each, action) - at_action(each, flexible)
            for each in (table - costs - charges, corrections)
        )
        gain, error = expected + correction, training.standard_error(expected + correction)
        is_as_good = np.average(expected, weights=rows.counts) >= -tie
        if is_as_good or np.average(gain, weights=rows.counts) > BETTER * error:
            return (learn_tree if learner == "tree" else learn_greedy)(training, name)
    return best_by_model(training, name, "flexible", effects.flexible_stack)


def _charges(training: Training, name: str) -> Floats | float:
    """What the limits' prices add to each action's cost, so that learners compare within them."""
    config, own = training.config, training.in_sample
    if not config.has_limits:
        return 0.0
    sample, stack = training.sample, training.effects(config.primary).flexible_stack
    worth = predict_rows(stack, training.encoder, sample.features) - training.costs(config.primary)
    usable = training.fences.usable(facts_of(sample), training.eligible(sample))
    limits = limits_for(training, name, np.where(usable, worth, -np.inf).argmax(axis=1)[own])
    prices = prices_of(limits, worth, usable)
    return sum((p * each.expected[own] for p, each in zip(prices, limits, strict=True)), 0.0)


def _trees_out_of_fold(training: Training, name: str, charges: Floats | float) -> Ints:
    """Each row's action by a tree that owes nothing to its fold."""
    effects, rows = training.effects(training.config.primary), training.rows
    wanted, codes = np.zeros(len(rows), np.intp), training.subjects.codes

    def fill(index: int, stack: Stack) -> None:
        own, others = (np.flatnonzero((effects.fold == index) == side) for side in (True, False))
        if len(others):
            table = predict_rows(stack, training.encoder, rows.features)
            grower = grower_of(training, name, table, others, charges)
            tree = grower.tree(grower.objective.tables[0])
            wanted[own] = leaves_of(tree, codes, own)

    effects.by_fold(fill, effects.flexible.stacks)
    return np.asarray(at_action(fallback_of(training, name).table(rows), wanted))
