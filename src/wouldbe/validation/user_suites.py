"""Runs a team's own Great Expectations suites on every row of the log's own columns."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wouldbe.errors import ConfigError
from wouldbe.logs import Log
from wouldbe.logs.database import first_line
from wouldbe.result import Check
from wouldbe.util.private import private
from wouldbe.util.wording import count, listing
from wouldbe.validation.gx import Document, build_suite, exception_in, run_suite
from wouldbe.validation.suite import SuiteRun, unmet_check

MAX_EXAMPLES = 5
COUNTS = "element_count", "missing_count", "unexpected_count", "unexpected_percent"
ON_HEADERS = "expect_table_column", "expect_column_to_exist"  # how such types begin
TEXT_WORDS = "regex", "lengths", "strftime", "parseable"  # in the types that read text


class _Needs(NamedTuple):
    columns: tuple[str, ...]
    rows: bool = True
    as_text: str | None = None  # one of the columns


def run_user_suites(log: Log) -> Iterator[SuiteRun]:
    for path in log.config.suites:
        name, results = f"suite {Path(path).stem}", _results(log, log.config.folder / path)
        checks = [
            unmet_check(
                name,
                f"{_title(result)} in {path} is not met: {_evidence(result, log)}.",
                result["expectation_config"],
            )
            for result in sorted(results, key=_title)
            if not result["success"]
        ]
        message = f"All {len(results)} expectations of {path} are met."
        kept = {"suite_name": name, "success": not checks, "results": [*map(_counts, results)]}
        yield SuiteRun(checks or [Check(name=name, status="pass", message=message)], kept)


def _results(log: Log, path: Path) -> list[Document]:
    """Great Expectations holds its rows in memory, so it gets a few columns at a time."""
    from great_expectations.exceptions.exceptions import GreatExpectationsError

    groups: dict[_Needs, list[Document]] = {}
    try:
        for expectation in json.loads(path.read_bytes())["expectations"]:
            groups.setdefault(_needs(expectation, log.columns), []).append(expectation)
        suites = {needs: build_suite(path.stem, group) for needs, group in groups.items()}
    except (OSError, ValueError, LookupError, TypeError, GreatExpectationsError) as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise ConfigError(f"suites: {path.name} is not a usable suite ({cause}).") from None
    results = [
        result
        for needs, suite in suites.items()
        for result in run_suite(suite, log.own_columns(*needs))["results"]
    ]
    for result in results:
        if exception := exception_in(result):
            cause = private(f": {exception}", ". `wouldbe check` shows why.")
            raise ConfigError(f"suites: {_title(result)} in {path.name} could not run{cause}")
    return results


def _needs(expectation: Document, columns: Sequence[str]) -> _Needs:
    kind, arguments = str(expectation["type"]), dict(expectation["kwargs"])
    if kind.startswith(ON_HEADERS):
        return _Needs(tuple(columns), rows=False)
    named = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    named += arguments.get("column_list", [])
    if not (named or kind.startswith("expect_table_row_count")):
        return _Needs(tuple(columns))
    condition = str(arguments.get("row_condition") or "")
    named += [name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition)]
    as_text = arguments.get("column") if _is_about_text(kind, arguments) else None
    return _Needs(tuple(name for name in columns if name in named), as_text=as_text)


def _is_about_text(kind: str, arguments: Document) -> bool:
    """A CSV file cannot say that 12345 is a postcode, but an expectation of it can."""
    values = arguments.get("value_set") or []
    types = [arguments.get("type_"), *(arguments.get("type_list") or [])]
    return (
        any(word in kind for word in TEXT_WORDS)
        or any(isinstance(value, str) for value in values)
        or "str" in types
    )


def _title(result: Document) -> str:
    expectation = result["expectation_config"]
    column = expectation["kwargs"].get("column")
    return str(expectation["type"]) + ("" if column is None else f" on {column!r}")


def _evidence(result: Document, log: Log) -> str:
    found = result["result"]
    if found.get("unexpected_count") is None or "observed_value" in found:
        return _aggregate_evidence(found)
    row_indices = (found.get("partial_unexpected_index_list") or [])[:MAX_EXAMPLES]
    some = ", ".join(map(log.mapping.log.locate, row_indices))
    return f"{found['unexpected_count']:,} rows break it" + (f", such as {some}" if some else "")


def _aggregate_evidence(found: Document) -> str:
    """An expectation about distinct values lists those at fault, and observes no one value."""
    faults = [
        count(found[f"{fault}_count"], f"{fault} value")
        + private(f", such as {listing(map(repr, found[f'partial_{fault}_list']))}")
        for fault in ("unexpected", "missing")
        if found.get(f"partial_{fault}_list")
    ]
    observed = private(str(found.get("observed_value"))[:200], "something else")
    return "found " + ("; ".join(faults) or observed)


def _counts(result: Document) -> Document:
    """Keeps a result's counts. Its observed and unexpected values are cells of the log."""
    counts = {key: value for key, value in result["result"].items() if key in COUNTS}
    return {key: result[key] for key in ("success", "expectation_config")} | {"result": counts}
