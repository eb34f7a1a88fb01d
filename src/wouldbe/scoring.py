"""Scores the whole log a chunk at a time, so that memory never holds rows × actions."""

import pickle
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from wouldbe.fitting import Fitted
from wouldbe.inference.reducer import merge
from wouldbe.kinds.base import Usage
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.scored import Scope, ScoredChunk
from wouldbe.tallies import PolicyTally, tally_policies
from wouldbe.util.progress import with_progress
from wouldbe.util.threads import without_blas_threads

SCORES_HELD = 20_000_000  # rows × policies × outcomes kept in memory; more go to files


@dataclass(frozen=True)
class Scored:
    parts: list[Callable[[], ScoredChunk]] = field(default_factory=list)
    tallies: dict[tuple[str, Scope], PolicyTally] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    clusters: int = 0

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(**merge(vars(self), vars(other)))


def score(log: Log, fitted: Fitted, folder: Path, shard: int = 0, shards: int = 1) -> Scored:
    """One shard of the log. `folder` must outlast the result."""
    size = log.rows * len(fitted.scored_sample.scores)
    spill = folder if size > SCORES_HELD or shards > 1 else None
    chunks = log.chunks(shard, shards, fitted.kind.width)
    chunks = with_progress("Scoring", chunks, log.rows // shards)
    with without_blas_threads():
        return sum(fitted.kind.each(partial(_score_chunk, fitted, spill), chunks), Scored())


def _score_chunk(fitted: Fitted, spill: Path | None, chunk: Chunk) -> Scored:
    scored, usage = fitted.kind.score(chunk)
    primary, usual = chunk.outcomes[fitted.kind.config.primary], fitted.usual_value
    is_event = np.zeros(len(chunk), bool) if usual is None else primary != usual
    tallies = tally_policies(fitted.kind, scored, is_event)
    clusters = len(chunk) if chunk.cluster is None else int(chunk.cluster[-1]) + 1
    return Scored([_keep(scored.lean(), spill)], tallies, usage, clusters)


def _keep(scored: ScoredChunk, spill: Path | None) -> Callable[[], ScoredChunk]:
    if spill is None:
        return scored.lean  # a fresh copy for each pass, so that no pass keeps another's caches
    path = spill / f"{uuid.uuid4().hex}.scores"
    with path.open("wb") as file:
        pickle.dump(scored, file, pickle.HIGHEST_PROTOCOL)
    return partial(_load, path)


def _load(path: Path) -> ScoredChunk:
    with path.open("rb") as file:
        scored: ScoredChunk = pickle.load(file)
    return scored
