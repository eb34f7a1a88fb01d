"""Where fitting and scoring happen: in the flow's process, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from prefect import Task

from wouldbe.config import Config
from wouldbe.config.operations import DaskSettings
from wouldbe.errors import ConfigError
from wouldbe.logs import Log
from wouldbe.runs.runs import Run
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.shards import Scored
from wouldbe.tasks.fit import fit_fold
from wouldbe.tasks.score import score
from wouldbe.util.progress import logger

if TYPE_CHECKING:
    from prefect_dask.task_runners import DaskTaskRunner


@dataclass(frozen=True)
class Workers:
    run: Run
    cluster: "DaskTaskRunner | None" = None
    shards: int = 1
    # Prefect sends workers the arguments of a task that submits another. So the flow submits.
    flow_context: Context = field(default_factory=copy_context)

    def map_folds(self, function: Callable[..., Any], *folds: Iterable[Any]) -> list[Any]:
        calls = [{"work": partial(function, *fold)} for fold in zip(*folds, strict=False)]
        return self._map(fit_fold, calls)

    def score(self, log: Log, fitted: Fitted) -> list[Scored]:
        logger.info("Scoring the candidates")
        shared = {"log": log, "fitted": fitted, "home": self.run.home, "folder": self.run.scratch}
        calls = [shared | {"shard": shard, "shards": self.shards} for shard in range(self.shards)]
        return self._map(score, calls)

    def _map(self, task: Task[..., Any], calls: list[dict[str, Any]]) -> list[Any]:
        if self.cluster is None:
            return [task(**call) for call in calls]
        futures = [self.flow_context.copy().run(self.cluster.submit, task, call) for call in calls]
        return [future.result() for future in futures]


@contextmanager
def workers_for(config: Config, run: Run) -> Iterator[Workers]:
    if config.dask is None:
        yield Workers(run)
        return
    with _task_runner(config.dask, run) as cluster:
        try:
            client = cluster.client
        except OSError as error:
            raise ConfigError(f"Cannot reach the Dask cluster: {error}") from error
        shards = max(len(client.nthreads()), 1)
        logger.info("Working on %d Dask workers", shards)
        yield Workers(run, cluster, shards)


def _task_runner(settings: DaskSettings, run: Run) -> "DaskTaskRunner":
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise ConfigError("`dask` needs wouldbe to be installed with its dask extra.") from None
    if settings.address:
        return DaskTaskRunner(address=settings.address)
    # Dask's own defaults listen on every interface and look up an outside route.
    loopback = "127.0.0.1"
    return DaskTaskRunner(
        cluster_kwargs={
            "n_workers": settings.workers,
            "threads_per_worker": 1,
            "processes": True,
            "host": loopback,
            "dashboard_address": f"{loopback}:0",
            "worker_dashboard_address": f"{loopback}:0",
            "security": True,  # one-time TLS keys: else any local user could submit code
            "local_directory": str(run.scratch),
        }
    )
