"""Blocking checks that the config accepts."""

import json
from collections.abc import Iterator
from importlib.resources import files

from wouldbe.config import Config
from wouldbe.config.problems import quoted, suggestion
from wouldbe.errors import ConfigError
from wouldbe.result import Check


def with_acceptances(config: Config, checks: list[Check]) -> list[Check]:
    """An accepted check still warns, and carries the user's reason."""
    for name in config.accept:
        if name not in (known := sorted({*_blocking_checks(), *(each.name for each in checks)})):
            advice = suggestion(name, known)
            raise ConfigError(f"accept: {quoted(name)} is not a check that blocks. {advice}")
    return [
        check.model_copy(update={"blocks_launch": False, "accepted": config.accept[check.name]})
        if check.blocks_launch and check.name in config.accept
        else check
        for check in checks
    ]


def _blocking_checks() -> Iterator[str]:
    for suite in files("wouldbe.expectations").iterdir():
        if suite.name.endswith(".json"):
            for expectation in json.loads(suite.read_bytes())["expectations"]:
                if expectation["meta"].keys() & {"blocks_launch", "can_be_accepted"}:
                    yield from expectation["meta"]["checks"]
