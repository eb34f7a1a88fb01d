"""Has Great Expectations judge a profile: a small table of statistics, a column for each check."""

import json
import math
import threading
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import pandas as pd

from wouldbe.result import Check

Profile = tuple[tuple[str, tuple[float, ...]], ...]
_LOCK = threading.Lock()  # Great Expectations keeps the batch under test in shared state


class Finding(NamedTuple):
    check: str  # the column that an expectation of the suite names
    statistic: float
    fault: str  # what to say if the suite rejects the statistic
    fine: str = ""
    policy: str | None = None


def judge(suite: str, findings: Sequence[Finding]) -> list[Check]:
    """One check for each failing finding, or one passing check for each name.

    A check may have two expectations, a warning and a critical one; the graver counts.
    A statistic that is NaN is reported as skipped.
    """
    groups: dict[str, list[Finding]] = {}
    checks = []
    for finding in findings:
        if math.isnan(finding.statistic):
            message = f"The check {finding.check} could not be computed on these logs."
            checks.append(_check(finding, "skipped", message))
        else:
            groups.setdefault(finding.check, []).append(finding)
    skipped = {check.name for check in checks}
    profile = tuple((name, tuple(float(f.statistic) for f in groups[name])) for name in groups)
    breaches = _breaches(suite, profile) if profile else {}
    for name, group in groups.items():
        failed = [
            _check(finding, status(rule), finding.fault, blocks_launch(rule))
            for row, finding in enumerate(group)
            if (rule := breaches.get((name, row)))
        ]
        checks += failed
        if not failed and name not in skipped:
            fine = next((finding.fine for finding in group if finding.fine), "")
            checks.append(Check(name=name, status="pass", message=fine))
    return checks


def status(expectation: Any) -> Literal["fail", "warn"]:
    return "fail" if expectation.severity == "critical" else "warn"


def blocks_launch(expectation: Any) -> bool:
    return bool((expectation.meta or {}).get("blocks_launch"))


def parse_suite(text: str | bytes) -> list[Any]:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    return [ExpectationConfiguration(**entry) for entry in json.loads(text)["expectations"]]


def run_expectations(expectations: Iterable[Any], table: pd.DataFrame, detail: str) -> list[Any]:
    """Great Expectations' results, in no set order. `detail` is its result format."""
    from great_expectations.core.batch import Batch
    from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
    from great_expectations.validator.validator import Validator

    with _LOCK:
        batch = Batch(data=table)
        validator = Validator(PandasExecutionEngine(), batches=[batch], data_context=_context())
        settings = {"catch_exceptions": True, "result_format": detail}
        return validator.graph_validate(list(expectations), settings)


def exception_in(result: Any) -> str | None:
    """Great Expectations reports its own exceptions as failed expectations."""
    info = result.exception_info or {}
    for entry in [info] if "raised_exception" in info else info.values():
        if entry["raised_exception"]:
            return str(entry["exception_message"])
    return None


def _check(finding: Finding, status: Any, message: str, blocks: bool = False) -> Check:
    return Check(
        name=finding.check,
        status=status,
        message=message,
        blocks_launch=blocks,
        policy=finding.policy,
    )


@lru_cache(maxsize=256)  # healthy logs share one profile: all counts are zero
def _breaches(suite: str, profile: Profile) -> dict[tuple[str, int], Any]:
    """The gravest expectation that each (check, row) breaks."""
    expectations = [rule for name, _ in profile for rule in _suite(suite)[name]]
    table = pd.DataFrame({name: pd.Series(values) for name, values in profile})
    breaches = {}
    results = run_expectations(expectations, table, "COMPLETE")
    for result in sorted(results, key=lambda result: _gravity(result.expectation_config)):
        rule = result.expectation_config
        if cause := exception_in(result):
            raise RuntimeError(f"Great Expectations could not run the suite {suite}: {cause}")
        for row in [] if result.success else result.result["unexpected_index_list"]:
            breaches[rule.kwargs["column"], row] = rule
    return breaches


def _gravity(expectation: Any) -> tuple[bool, bool]:
    return status(expectation) == "fail", blocks_launch(expectation)


@cache
def _suite(name: str) -> dict[str, list[Any]]:
    by_check: dict[str, list[Any]] = {}
    for rule in parse_suite(files("wouldbe.expectations").joinpath(f"{name}.json").read_bytes()):
        by_check.setdefault(rule.kwargs["column"], []).append(rule)
    return by_check


@cache
def _context() -> Any:
    from great_expectations.data_context.data_context.ephemeral_data_context import (
        EphemeralDataContext,
    )
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return EphemeralDataContext(config)
