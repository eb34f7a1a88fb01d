"""`wouldbe check`: the checks of a run, without its models or its files."""

from wouldbe.cli.terminal import Exit, Terminal
from wouldbe.config import Config
from wouldbe.errors import DataError
from wouldbe.result import Result
from wouldbe.runs.home import find_home
from wouldbe.runs.request import requested_config
from wouldbe.tracking.store import models_from


def check(terminal: Terminal, path: str, logs: str | None, as_json: bool) -> Exit:
    result = _validate(requested_config(path, logs)).revealed()
    from wouldbe.report.terminal import render_terminal

    if as_json:
        terminal.show_json(result.to_dict())
    else:
        terminal.show(render_terminal(result))
    return Exit.REFUSED if any(check.status == "fail" for check in result.checks) else Exit.OK


def _validate(config: Config) -> Result:
    from wouldbe.logs import open_log
    from wouldbe.pipeline import validate

    try:
        with models_from(find_home(config.folder), config), open_log(None, config) as log:
            validation = validate(log)
            return Result(name=config.name, rows=validation.log.rows, checks=validation.checks)
    except DataError as error:
        return Result(name=config.name, checks=error.checks)
