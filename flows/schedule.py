"""Names a project's deployments, and runs one on a schedule with no work pool or worker."""

import os
import re
from pathlib import Path

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.types.entrypoint import EntrypointType

from wouldbe.config import load_config
from wouldbe.flows.evaluation import SERVED, evaluation
from wouldbe.util.names import LONGEST, digest


def name_project(config: str) -> dict[str, str]:
    """A build step of prefect.yaml, whose `name` is shared by no other config's deployments.

    Prefect replaces a deployment by any later one of its name, and configs' names may be equal.
    """
    path = Path(config).resolve()
    readable = re.sub(r"\W+", "-", load_config(path).name)[:LONGEST]
    return {"name": f"{readable}-{digest(str(path))}"}


def nightly_deployment(config: Path, cron: str) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        evaluation,
        name=f"{name_project(str(config))['name']}-nightly",
        cron=cron,
        paused=False,
        parameters={"config": str(config)},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def serve_nightly(config: Path, cron: str) -> None:
    """Serves until stopped, which pauses the schedule. Prefect's UI can start runs too."""
    os.environ[SERVED] = "1"
    serve(nightly_deployment(config, cron), limit=1, print_starting_message=False)
