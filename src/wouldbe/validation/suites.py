"""Runs a team's own Great Expectations suites on the log's own columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wouldbe.errors import ConfigError
from wouldbe.logs.database import first_line
from wouldbe.logs.mapping import Mapping
from wouldbe.result import Check
from wouldbe.validation.judge import (
    blocks_launch,
    exception_in,
    parse_suite,
    run_expectations,
    status,
)

MAX_CELLS = 20_000_000  # Great Expectations needs the rows in memory


def own_checks(mapping: Mapping, rows: int) -> Iterator[Check]:
    config, log = mapping.config, mapping.log
    if not config.suites:
        return
    share = min(1.0, MAX_CELLS / (rows * len(log.types)))
    values = {"view": log.view, "columns": list(log.types), "coded": mapping.view, "share": share}
    frame = (
        log.database.table("own_rows", **values).to_pandas().set_index("__place").rename_axis(None)
    )
    scope = "" if share == 1 else f" (on a sample of {len(frame):,} rows)"
    for path in config.suites:
        results = _run(config.folder / path, frame)
        name = f"suite {Path(path).stem}"
        failed = [result for result in results if not result.success]
        for result in sorted(failed, key=_title):
            rule = result.expectation_config
            message = f"{_title(result)} in {path} is not met{scope}: {_evidence(result, mapping)}."
            yield Check(
                name=name, status=status(rule), message=message, blocks_launch=blocks_launch(rule)
            )
        if not failed:
            message = f"All {len(results)} expectations of {path} are met{scope}."
            yield Check(name=name, status="pass", message=message)


def _run(path: Path, frame: Any) -> list[Any]:
    from great_expectations.exceptions.exceptions import GreatExpectationsError

    try:
        results = run_expectations(parse_suite(path.read_bytes()), frame, "SUMMARY")
    except (OSError, ValueError, LookupError, TypeError, GreatExpectationsError) as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise ConfigError(f"suites: {path.name} is not a usable suite ({cause}).") from None
    for result in results:
        if cause := exception_in(result) or "":
            raise ConfigError(f"suites: {_title(result)} in {path.name} could not run: {cause}")
    return results


def _title(result: Any) -> str:
    rule = result.expectation_config
    return str(rule.type) + (f" on {rule.kwargs['column']!r}" if "column" in rule.kwargs else "")


def _evidence(result: Any, mapping: Mapping) -> str:
    found = result.result
    if "unexpected_count" not in found:
        return f"found {str(found.get('observed_value'))[:200]}"
    row_indices = found.get("partial_unexpected_index_list") or []
    some = ", ".join(mapping.log.locate(row_index) for row_index in row_indices[:5])
    return f"{found['unexpected_count']:,} rows break it" + (f", such as {some}" if some else "")
