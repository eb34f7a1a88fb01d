"""Scores the whole log a chunk at a time, so that memory never holds rows × actions."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wouldbe.kinds.base import Assessment, ScoredLog
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.decisions import Usage
from wouldbe.scoring.aggregates import PolicyAggregates, aggregate_policies
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.limits import Observed
from wouldbe.scoring.segments import SegmentAggregates, aggregate_segments
from wouldbe.util.merging import Mergeable
from wouldbe.util.spilling import spilled
from wouldbe.util.workers import has_workers

SCORES_HELD = 20_000_000  # rows × policies × outcomes kept in memory; more go to files


@dataclass(frozen=True)
class Scored(Mergeable):
    parts: list[Callable[[], ScoredChunk]] = field(default_factory=list)
    aggregates: dict[str, PolicyAggregates] = field(default_factory=dict)
    segments: dict[tuple[str, str], SegmentAggregates] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    clusters: int = 0
    observed: dict[str, Observed] = field(default_factory=dict)  # by outcome
    sums: Any = None  # the kind's own, which only its scorer reads


def score(log: Log, fitted: Fitted, folder: Path) -> Scored:
    """`folder` must outlast the result. Workers leave their scores there, for the later passes."""
    size = log.rows * len(fitted.sample.scores)
    spill = folder if size > SCORES_HELD or has_workers() else None
    return fitted.scorer.kind.fold_chunks("Scoring", log, partial(_score_chunk, fitted, spill))


def assess(log: Log, fitted: Fitted, scored: Scored) -> Assessment:
    """Has the kind add what the whole log shows to what it found on the sample."""
    own, assessment = scored.aggregates, deepcopy(fitted.assessment)
    weights = {name: each.weights for name, each in own.items()}
    unsupported = {name: each.unsupported_share for name, each in own.items()}
    whole = ScoredLog(log, scored.parts, scored.usage, scored.sums, weights, unsupported)
    fitted.scorer.assess(whole, assessment)
    return assessment


def _score_chunk(fitted: Fitted, spill: Path | None, chunk: Chunk) -> Scored:
    config, (scored, usage, sums) = fitted.scorer.kind.config, fitted.scorer.score(chunk)
    primary, usual = chunk.outcomes[config.primary], fitted.usual_value
    is_event = np.zeros(len(chunk), bool) if usual is None else primary != usual
    aggregates = aggregate_policies(config, fitted.tunings, scored, is_event)
    segments = aggregate_segments(config, fitted.tunings, scored)
    observed = {outcome: Observed.of(chunk, scored, outcome) for outcome in config.outcomes}
    clusters = len(chunk) if chunk.cluster is None else int(chunk.cluster[-1]) + 1
    return Scored(
        [_keep(scored.lean(), spill)], aggregates, segments, usage, clusters, observed, sums
    )


def _keep(scored: ScoredChunk, spill: Path | None) -> Callable[[], ScoredChunk]:
    if spill is None:
        return scored.lean  # a fresh copy for each pass, so that no pass keeps another's caches
    return spilled(scored, spill)
