"""Words the facts of how the log's rows were selected and read."""

from collections.abc import Iterator
from datetime import timedelta

from wouldbe.logs import Log
from wouldbe.logs.selection import Repeats, in_words
from wouldbe.util.wording import count
from wouldbe.validation.rows.files import file_findings
from wouldbe.validation.rows.rule import CONFLICTING
from wouldbe.validation.suite import Finding


def selection_findings(log: Log) -> Iterator[Finding]:
    if period := log.period:
        if last := period.last_decision:
            age, said = period.as_of - last, f"The last decision is from {in_words(last)}"
            before = f"{age / timedelta(days=1):.1f} days before {in_words(period.as_of)}"
            fault = f"The feed has stopped. {said}, {before}, so this result is not fresh."
            yield Finding(
                "freshness", {"staleness": age / log.config.stale_after}, fault, f"{said}."
            )
        for strays in period.strays:
            fault = (
                f"The time lies far beyond the rest of the data on {count(strays.rows, 'row')}, "
                f"such as {strays.first}. The as-of date stays {in_words(period.as_of)}. Mend "
                "those times, or give `--as-of` if they are right."
            )
            yield Finding("stray_times", {"rows_with_a_stray_time": strays.rows}, fault)
    if log.repeats:
        yield _repeat_finding(log.repeats, str(log.config.columns.id))


def reading_findings(log: Log) -> Iterator[Finding]:
    yield from file_findings(log)
    if lines := log.lines_left_out:
        fault = f"Left out as not decisions (_skipLearn, or a reward alone): {lines:,} lines."
        yield Finding("not_decisions", {"rows_left_out": lines}, fault)


def _repeat_finding(repeats: Repeats, name: str) -> Finding:
    if conflict := repeats.conflict:
        fault = (
            f"{conflict.ids:,} values of {name!r} stand on rows that differ, such as "
            f"{' and '.join(conflict.rows)} (in {conflict.column!r}). An id must name one "
            "row: keep one version of each, or map `columns.id` to a column that does."
        )
        return Finding("conflicting_repeats", {CONFLICTING: conflict.ids}, fault)
    fault = f"{repeats.rows:,} rows repeat an earlier row with the same {name!r} and were dropped."
    fine = f"No two rows share a {name!r}."
    return Finding("repeats", {"rows_left_out": repeats.rows}, fault, fine)
