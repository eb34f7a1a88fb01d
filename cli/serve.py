"""`wouldbe serve`: the nightly schedule from one command."""

import os
from pathlib import Path

from wouldbe.cli.ports import choose_port
from wouldbe.cli.terminal import Exit, Terminal
from wouldbe.errors import ConfigError
from wouldbe.flows.server import starting_server
from wouldbe.runs.home import find_home
from wouldbe.runs.request import requested_config
from wouldbe.util.progress import logger

PREFECT_PORT = 4200


def serve(terminal: Terminal, path: str, cron: str, port: int | None) -> Exit:
    config = requested_config(path)
    # Prefect's log of each run is this command's only progress.
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "INFO"
    logger.propagate = False
    logger.info("Starting Prefect")
    port = choose_port(port, PREFECT_PORT)
    with starting_server(find_home(config.folder), port) as server:
        _check_cron(cron)
        from wouldbe.flows.schedule import serve_nightly

        with server.password_file(port) as password, server.connected():
            from prefect.settings import get_current_settings

            terminal.show(f"Evaluating {config.name} on the schedule {cron!r} (UTC) until stopped.")
            terminal.show(f"Prefect: {get_current_settings().ui_url}")
            if password:
                terminal.show(f"Its password is in {password}")
            serve_nightly(Path(path).resolve(), cron)
    return Exit.OK


def _check_cron(cron: str) -> None:
    from prefect.client.schemas.schedules import CronSchedule

    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise ConfigError(f"--cron {cron!r} is not a cron expression like '0 2 * * *'.") from None
