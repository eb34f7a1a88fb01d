"""Finds SQL in the config that is quietly false: on 'Pro' for 'pro', or on an absent column."""

from collections.abc import Iterator
from functools import cache

from wouldbe.logs import Log
from wouldbe.logs.expressions import columns_read
from wouldbe.logs.labels import fold
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation
from wouldbe.util.private import private
from wouldbe.util.wording import listing
from wouldbe.validation.suite import Finding

MAX_LABELS = 10_000  # a column with more holds ids or free text


def literal_findings(log: Log) -> Iterator[Finding]:
    labels = cache(_labels)
    for relation, text, policy in _expressions(log):
        if relation.column(text):
            continue  # a bare column is no SQL, and the row rules see its nulls
        whose = f"Policy {policy!r}" if policy else repr(text)
        for column, named in columns_read(relation, text).items():
            if files := _lacking(relation, column):
                fault = f"{whose} reads {column!r}, which is null on every row of {listing(files)}"
                fault += ": no such column is there."
                yield Finding(
                    "sql_columns", {"files_lacking_a_column": len(files)}, fault, "", policy
                )
            for label in sorted(named) if named and labels(relation, column) else ():
                found, but = _mismatch(label, named, labels(relation, column))
                fault = f"{whose} compares {column!r} with {label!r}, {but}"
                fine = "The log holds every label that the config's SQL compares it with."
                yield Finding("sql_labels", {"label_in_log": found}, fault, fine, policy)


def _expressions(log: Log) -> Iterator[tuple[Relation, str, str | None]]:
    """Each with the table that it reads, and the policy whose it is."""
    policies = {column: name for name, column in log.mapping.choices.items()}
    for key, origin in log.mapping.origins.items():
        yield origin.relation, origin.text, policies.get(key)
    if events := log.reward_events:
        for each in events.settings.columns.values():
            yield events.relation, each.column, None


def _lacking(relation: Relation, name: str) -> list[str]:
    """The files without a column that others have."""
    files = [
        part.name
        for part in relation.parts
        if column_key(name) not in map(column_key, (*part.columns, *part.partitions))
    ]
    return files if len(files) < len(relation.parts) else []


def _mismatch(label: str, named: set[str], held: list[str]) -> tuple[str, str]:
    """Says how the log holds the label: in the suite's words, and for the message."""
    if others := [each for each in held if fold(each) == fold(label) and each not in named]:
        spellings = private(listing(map(ascii, others)), "other spelling of it")
        return "also respelt" if label in held else "only respelt", (
            f"which is not equal to the log's {spellings}. Name each spelling, "
            "or compare lower(trim(column))."
        )
    if label in held:
        return "as written", ""
    values = private(f" Its values are {listing(map(repr, held), 10)}.")
    is_near = any(_shares_a_stem(label, each) for each in held if each not in named)
    return "only a near one" if is_near else "absent", f"which no row holds.{values}"


def _shares_a_stem(one: str, other: str) -> bool:
    """As 'refunded' and 'Refund' do."""
    shorter, longer = sorted((fold(one), fold(other)), key=len)
    return longer.startswith(shorter) and longer[len(shorter) :].isalpha() and len(shorter) > 3


def _labels(relation: Relation, name: str) -> list[str]:
    column = relation.column(name)
    if column is None or (column.type != "VARCHAR" and not column.spelling):
        return []
    rows = relation.database.run("tally", view=relation.view, label=column.label, limit=MAX_LABELS)
    return sorted(label for label, _ in rows if label is not None) if len(rows) < MAX_LABELS else []
