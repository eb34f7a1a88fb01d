"""Learns each policy that the config leaves to be learned, each on a split that suits it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from wouldbe.learning.auto import learn_auto
from wouldbe.learning.base import LearnedPolicy
from wouldbe.learning.greedy import learn_greedy
from wouldbe.learning.ranking_cut_off import learn_ranking, ranking_split
from wouldbe.learning.training import Training
from wouldbe.learning.tree import learn_tree
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.folds import TrainingSplit
from wouldbe.util.arrays import at_action

# By a policy's `learner`. Each takes the training rows and the policy's name.
LEARNERS: dict[str, Callable[[Training, str], LearnedPolicy]] = {
    "tree": learn_tree,
    "auto": learn_auto,
    "greedy": learn_greedy,
    "score": learn_ranking,
}
SAMPLE_CELLS, SAMPLE_ROWS = 10_000_000, 400_000
GREEDY_SHARE, USUAL_SHARE, MOST_SHARE = 1 / 2, 2 / 3, 0.85  # of the log, to learn from
AMPLE = 6.0  # the standard errors of gain that the held-out rows are left to show
MIN_HELD_OUT = 400  # clusters


class Learned(NamedTuple):
    policy: LearnedPolicy
    split: TrainingSplit
    rows: int  # those it learned from
    latecomers: dict[int, int]  # actions that it passed over, with the last day of their absence


def learn_policies(
    log: Log, training_on: Callable[[Chunk, TrainingSplit, Chunk], Training]
) -> dict[str, Learned]:
    """`training_on` takes the training rows, their split, and the sample that they came from."""
    width = len(log.config.columns.features) + 2 * len(log.actions)
    size = min(SAMPLE_CELLS // max(width, 1), SAMPLE_ROWS, log.rows)

    @cache
    def training(rows: int, share: float) -> Training:
        sample = log.sample(rows)
        if log.mediators and log.config.arms:  # the trial never moved a cluster between arms
            sample = log.mediators.hidden(sample)
        split = TrainingSplit(float(sample.split_hash.max()), share)
        if not len(own := np.flatnonzero(split.holds(sample.split_hash))):
            return training(rows, 1.0)  # so short a log leaves no rows to judge on
        return training_on(sample.take(own), split, replace(sample, outcomes={}, truth=None))

    def on_share(of_log: float) -> Training:
        return training(size, min(of_log * log.rows / size, MOST_SHARE))

    def training_for(learner: str) -> Training:
        if learner == "score":
            return training(*ranking_split(log))
        if learner == "greedy":
            return on_share(GREEDY_SHARE)
        usual = on_share(USUAL_SHARE)
        return usual if usual.split.share >= MOST_SHARE else on_share(_affordable_share(usual))

    def learn(name: str, learner: str) -> Learned:
        own = training_for(learner)
        latecomers = {} if learner == "score" else own.latecomers  # its actions are given
        return Learned(LEARNERS[learner](own, name), own.split, len(own.rows), latecomers)

    return {name: learn(name, p.learner) for name, p in log.config.policies.items() if p.learner}


def _affordable_share(training: Training) -> float:
    """More of the log, if these rows show that the verdict can spare it.

    No held-out outcome has a say, so the rows that remain judge the policy as fairly as before.
    """
    config, rows = training.config, training.rows
    if config.has_limits:
        return USUAL_SHARE
    worth = training.effects(config.primary).plain.table - training.costs(config.primary)
    chosen = np.where(training.allowed, worth, -np.inf).argmax(axis=1)
    scores = training.scores
    gains = at_action(scores, chosen) - training.baseline_scores(config.primary, scores)
    margin = np.average(gains, weights=rows.counts) - config.decision.min_gain
    if margin <= 0:
        return USUAL_SHARE
    clusters = len(rows) if rows.cluster is None else rows.cluster.max() + 1
    needed = max((AMPLE * training.standard_error(gains) / margin) ** 2, MIN_HELD_OUT / clusters)
    share = 1 - needed * len(rows) / training.log.rows
    return min(share, MOST_SHARE) if share > USUAL_SHARE + 0.05 else USUAL_SHARE
