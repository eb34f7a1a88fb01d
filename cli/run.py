"""`wouldbe run`: the flow, on a Prefect server of its own unless the user has one."""

import gc
import importlib
import os
from contextlib import suppress
from pathlib import Path

from wouldbe.cli.terminal import Exit, Terminal
from wouldbe.errors import ConfigError, DataError
from wouldbe.flows.server import starting_server
from wouldbe.runs.home import find_home
from wouldbe.runs.request import requested_config
from wouldbe.runs.runs import Run
from wouldbe.tracking.store import connect, is_embedded
from wouldbe.util.progress import logger


def run(
    terminal: Terminal,
    path: str,
    logs: str | None = None,
    snapshot: str | None = None,
    as_of: str | None = None,
    gate: str | None = None,
    as_json: bool = False,
) -> Exit:
    config = requested_config(path, logs, snapshot, as_of)
    if gate is not None and gate not in config.policies:
        raise ConfigError(f"--gate {gate!r} is none of the policies: {', '.join(config.policies)}.")
    home = find_home(config.folder)
    logger.info("Starting Prefect and MLflow")
    with starting_server(home) as server:
        _prepare(home)
        with server.connected():
            from wouldbe.flows.evaluation import evaluation
            from wouldbe.tasks.boundary import IncompleteRunError, original_errors

            try:
                with original_errors():
                    kept = evaluation(os.path.abspath(path), logs, snapshot, as_of)
            except IncompleteRunError as error:
                kept = error.run
            return _show(terminal, kept, gate, as_json)


def _prepare(home: Path) -> None:
    """Does the slow work that needs no Prefect server while that server starts."""
    gc.disable()  # saves 1.5 s: imports make little garbage, and many objects to search for it
    try:
        for module in ("wouldbe.flows.evaluation", "great_expectations", "mlflow.pyfunc"):
            importlib.import_module(module)
        if is_embedded(home):
            with suppress(Exception):  # delivery tries again, and reports
                connect(home)
    finally:
        gc.freeze()
        gc.enable()


def _show(terminal: Terminal, kept: Run, gate: str | None, as_json: bool) -> Exit:
    from wouldbe.report.terminal import render_terminal

    assert kept.result
    result = kept.result.revealed()
    if as_json:
        terminal.show_json(
            result.to_dict() | {"snapshot": result.snapshot, "run_id": result.run_id}
        )
    else:
        terminal.show(render_terminal(result))
    if kept.record.status == "refused":
        causes = f"\n{DataError(result.checks)}" if as_json else ""
        terminal.complain(f"The logs were refused.{causes}")
        return Exit.REFUSED
    if gate is not None and (verdict := result.policies[gate].verdict) != "launch":
        terminal.complain(f"The gate is not met: the verdict on {gate!r} is {verdict}.")
        return Exit.GATE_NOT_MET
    return Exit.OK if kept.record.delivered else Exit.NOT_DELIVERED
