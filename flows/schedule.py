"""Runs the flow on a schedule from this process, with no work pool or worker."""

from pathlib import Path

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.types.entrypoint import EntrypointType

from wouldbe.flows.evaluation import evaluation
from wouldbe.util.names import safe_name


def serve_nightly(config: Path, name: str, cron: str) -> None:
    """Until stopped, which pauses the schedule. Runs can also be started from Prefect's UI."""
    deployment = RunnerDeployment.from_flow(
        evaluation,
        name=f"{safe_name(name.replace('.', '-'))}-nightly",
        cron=cron,
        paused=False,
        parameters={"config": str(config)},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    serve(deployment, limit=1, print_starting_message=False)
