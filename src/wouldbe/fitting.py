"""Everything that is learned from the training sample, before the whole log is scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wouldbe.errors import ConfigError
from wouldbe.kinds import kind_for
from wouldbe.kinds.base import Kind
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.folds import MapFolds, study_rows
from wouldbe.scored import ScoredChunk
from wouldbe.util.threads import without_blas_threads
from wouldbe.validation import Validation

TRAINING_CELLS = 16_000_000
USUAL_SHARE = 0.7  # if one value fills this much of the primary metric, the others are events


@dataclass(frozen=True)
class Fitted:
    validation: Validation
    kind: Kind
    sample: Chunk
    scored_sample: ScoredChunk
    thresholds: dict[tuple[str, str, str], float]  # by estimator, policy and outcome
    usual_value: float | None

    @property
    def learned(self) -> dict[str, Any]:
        return self.kind.learned


def fit(log: Log, validation: Validation, map_folds: MapFolds = map) -> Fitted:
    config, kind = log.config, kind_for(log, validation.support)
    if config.estimators != "all" and (unknown := set(config.estimators) - set(kind.registry)):
        raise ConfigError(f"estimators: {', '.join(sorted(unknown))} cannot be used on this log")
    training = log.sample(
        min(kind.training_rows, TRAINING_CELLS // kind.width if _has_tables(log) else log.rows)
    )
    sample = training.first_drawn(study_rows(kind.width))
    with without_blas_threads():
        kind.fit(training, map_folds)
        scored, _ = kind.score(sample)
    values, counts = np.unique(training.outcomes[config.primary], return_counts=True)
    usual = float(values[counts.argmax()]) if counts.max() >= USUAL_SHARE * len(training) else None
    return Fitted(validation, kind, sample, scored, _thresholds(kind, scored), usual)


def _has_tables(log: Log) -> bool:
    columns, policies = log.config.columns, log.config.policies.values()
    tables = columns.logging_probs, columns.eligible, columns.predictions, columns.truth
    return any(tables) or any(policy.probs for policy in policies)


def _thresholds(kind: Kind, sample: ScoredChunk) -> dict[tuple[str, str, str], float]:
    config, share = kind.config, len(sample.row_index) / kind.rows
    thresholds = {}
    for name, estimator in kind.estimators.items():
        for (policy, outcome), scores in sample.scores.items() if estimator.threshold else ():
            if name in config.thresholds or not callable(estimator.threshold):
                threshold = config.thresholds.get(name, config.clip)
            else:
                threshold = estimator.threshold(scores, sample.sample_weight, share)
            thresholds[name, policy, outcome] = threshold
    return thresholds
