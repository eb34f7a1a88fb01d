"""Where the passes over a log happen: in the flow's process, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from wouldbe.config import Config
from wouldbe.config.operations import DaskSettings
from wouldbe.errors import ConfigError
from wouldbe.runs.runs import Run
from wouldbe.tasks.boundary import original_errors
from wouldbe.tasks.shard import shard
from wouldbe.util.progress import logger
from wouldbe.util.workers import Workers, working_on

if TYPE_CHECKING:
    from prefect_dask.task_runners import DaskTaskRunner


@contextmanager
def workers_for(config: Config, run: Run) -> Iterator[None]:
    if config.dask is None:
        yield
        return
    # Prefect sends workers the arguments of a task that submits another. So the flow submits.
    flow_context = copy_context()

    def submit(calls: list[Callable[[], Any]]) -> list[Any]:
        tasks = ({"work": call, "home": run.home, "config": config} for call in calls)
        futures = [flow_context.copy().run(cluster.submit, shard, each) for each in tasks]
        with original_errors():
            return [future.result() for future in futures]

    with _task_runner(config.dask, run) as cluster:
        try:
            client = cluster.client
        except OSError as error:
            raise ConfigError(f"Cannot reach the Dask cluster: {error}") from error
        shards = max(len(client.nthreads()), 1)
        logger.info("Working on %d Dask workers", shards)
        with working_on(Workers(submit, shards)):
            yield


def _task_runner(settings: DaskSettings, run: Run) -> "DaskTaskRunner":
    try:
        from prefect_dask.task_runners import DaskTaskRunner

        from wouldbe.flows.worker_security import WorkerSecurity
    except ImportError:
        raise ConfigError("`dask` needs wouldbe to be installed with its dask extra.") from None
    if settings.address:
        return DaskTaskRunner(address=settings.address)
    # Dask's own defaults listen on every interface and look up an outside route.
    loopback = "127.0.0.1"
    keys = WorkerSecurity.temporary()  # type: ignore[no-untyped-call]
    return DaskTaskRunner(
        cluster_kwargs={
            "n_workers": settings.workers,
            "threads_per_worker": 1,
            "processes": True,
            "host": loopback,
            "dashboard_address": f"{loopback}:0",
            "worker_dashboard_address": f"{loopback}:0",
            "security": keys,  # one-time TLS keys: else any local user could submit code
            "local_directory": str(run.scratch),
        }
    )
