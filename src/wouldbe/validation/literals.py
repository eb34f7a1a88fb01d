"""Where the config's SQL would be quietly false: on 'Pro' for 'pro', or on an absent column."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from wouldbe.logs.labels import fold
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation
from wouldbe.util.wording import listing
from wouldbe.validation.judge import Finding

MAX_LABELS = 10_000  # a column with more holds ids or free text
EQUALITIES = "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"
ABSENT, ALSO_RESPELT, ONLY_RESPELT = 1, 2, 3  # as the suite grades them


def literal_findings(mapping: Mapping) -> Iterator[Finding]:
    policies = {column: name for name, column in mapping.choices.items()}
    labels = cache(_labels)
    for key, origin in mapping.origins.items():
        relation, policy = origin.relation, policies.get(key)
        whose = f"Policy {policy!r}" if policy else repr(origin.text)
        for column, named in _columns_read(relation, origin.text).items():
            if files := _lacking(relation, column):
                fault = f"{whose} reads {column!r}, which is null on every row of {listing(files)}"
                yield Finding("sql_columns", 1, f"{fault}: no such column is there.", policy=policy)
            for label in sorted(named) if named and labels(relation, column) else ():
                grade, but = _mismatch(label, named, labels(relation, column))
                fault = f"{whose} compares {column!r} with {label!r}, {but}"
                fine = "The log holds every label that the config's SQL compares it with."
                yield Finding("sql_labels", grade, fault, fine, policy)


def _lacking(relation: Relation, name: str) -> list[str]:
    """The files without a column that others have."""
    files = [
        part.name
        for part in relation.parts
        if column_key(name) not in map(column_key, (*part.columns, *part.partitions))
    ]
    return files if len(files) < len(relation.parts) else []


def _mismatch(label: str, named: set[str], held: list[str]) -> tuple[int, str]:
    if others := [each for each in held if fold(each) == fold(label) and each not in named]:
        return ALSO_RESPELT if label in held else ONLY_RESPELT, (
            f"which is not equal to the log's {listing(map(ascii, others))}. Name each spelling, "
            "or compare lower(trim(column))."
        )
    if label in held:
        return 0, ""
    return ABSENT, f"which no row holds. Its values are {listing(map(repr, held), 10)}."


def _labels(relation: Relation, name: str) -> list[str]:
    column = relation.column(name)
    if column is None or column.type != "VARCHAR":
        return []
    rows = relation.database.run("tally", view=relation.view, label=column.sql, limit=MAX_LABELS)
    return sorted(label for label, _ in rows if label is not None) if len(rows) < MAX_LABELS else []


def _columns_read(relation: Relation, text: str) -> dict[str, set[str]]:
    """An expression's columns, each with the texts that it is held equal or unequal to."""
    found: dict[str, set[str]] = {}

    def note(node: dict[str, Any]) -> dict[str, Any]:  # called on inner nodes first
        if node.get("type") == "COLUMN_REF":
            found.setdefault(node["column_names"][0], set())
        elif node.get("type") in EQUALITIES:
            sides = node.get("children") or [node["left"], node["right"]]
            literals = [side.get("literal", {}) for side in sides]
            texts = {each["text"] for each in literals if each.get("kind") == "STRING"} - {""}
            for name, *fields in filter(None, (side.get("column_names") for side in sides)):
                found[name] |= set() if fields else texts
        return node

    if not relation.column(text):
        [(tree,)] = relation.database.run("parse", expression=text)
        json.loads(tree, object_hook=note)
    return found
