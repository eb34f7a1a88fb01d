"""Everything that is learned from the training sample, before the whole log is scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wouldbe.estimators.calibrated import Tunings
from wouldbe.kinds.base import Assessment, Kind, Scorer
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.logs import Log
from wouldbe.models.folds import diagnostic_rows
from wouldbe.scoring.limits import Observed, limits_of
from wouldbe.scoring.tuning import tune
from wouldbe.util.threads import without_blas_threads

TRAINING_CELLS = 16_000_000
MANY_FEATURES = 300  # beyond these, the training sample has fewer rows, and no more cells
USUAL_SHARE = 0.7  # if one value fills this much of the primary metric, the others are events


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer[Any]
    sample: ScoredChunk  # a part of the training sample, for tuning and planning
    assessment: Assessment  # from that sample
    thresholds: dict[tuple[str, str, str], float]  # by estimator, policy and outcome
    tunings: dict[tuple[str, str], Tunings]  # of the headline, by policy and outcome
    usual_value: float | None


def fit(log: Log, kind: Kind) -> Fitted:
    config = log.config
    with without_blas_threads():
        kind = kind.with_learned_policies(log)
    affordable = TRAINING_CELLS // kind.width if config.has_tables else log.rows
    rows = kind.training_rows * MANY_FEATURES // max(len(config.columns.features), MANY_FEATURES)
    training = log.sample(min(rows, affordable))
    sample = training.subsample(diagnostic_rows(kind.width))
    with without_blas_threads():
        scorer = kind.fit(training)
        scored, _, _ = scorer.score(sample)
        assessment = scorer.examine(sample, scored)
        limits = {o: limits_of(scorer, o, Observed.of(sample, scored, o)) for o in config.outcomes}
        tunings = {(p, o): tune(scorer, scored, p, o, limits[o]) for p, o in scored.scores}
    values, counts = np.unique(training.outcomes[config.primary], return_counts=True)
    usual = float(values[counts.argmax()]) if counts.max() >= USUAL_SHARE * len(training) else None
    return Fitted(scorer, scored.lean(), assessment, _thresholds(scorer, scored), tunings, usual)


def _thresholds(scorer: Scorer[Any], sample: ScoredChunk) -> dict[tuple[str, str, str], float]:
    config, share = scorer.kind.config, len(sample.row_index) / scorer.kind.rows
    thresholds = {}
    for name, estimator in scorer.estimators.items():
        for (policy, outcome), scores in sample.scores.items() if estimator.threshold else ():
            if name in config.thresholds or not callable(estimator.threshold):
                threshold = config.thresholds.get(name, config.clip)
            else:
                threshold = estimator.threshold(scores, sample.sample_weight, share)
            thresholds[name, policy, outcome] = threshold
    return thresholds
