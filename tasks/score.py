"""Applies the models and the candidates to the rows."""

from pathlib import Path

from wouldbe import pipeline
from wouldbe.logs import Log
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.shards import Scored
from wouldbe.tasks.stage import stage
from wouldbe.tracking.store import models_from


@stage
def score(log: Log, fitted: Fitted, home: Path, folder: Path, shard: int, shards: int) -> Scored:
    with models_from(home, log.config):  # a Dask worker does not share the flow's setting
        return pipeline.score(log, fitted, folder, shard, shards)
