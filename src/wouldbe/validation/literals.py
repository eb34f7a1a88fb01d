"""Labels in the config's SQL that the log spells otherwise: `plan = 'pro'` is false for 'Pro'."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from wouldbe.logs.labels import fold
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.relation import Relation
from wouldbe.validation.judge import Finding
from wouldbe.wording import listing

MOST_LABELS = 10_000  # a column with more holds ids or free text
EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"}
ABSENT, ALSO_RESPELT, ONLY_RESPELT = 1, 2, 3  # as the suite grades them


def literal_findings(mapping: Mapping) -> Iterator[Finding]:
    policies = {column: name for name, column in mapping.choices.items()}
    held: dict[tuple[Relation, str], list[str]] = {}
    for key, origin in mapping.origins.items():
        relation, policy = origin.relation, policies.get(key)
        whose = f"Policy {policy!r}" if policy else repr(origin.text)
        for column, named in _compared(relation, origin.text).items():
            if (relation, column) not in held:
                held[relation, column] = _labels(relation, column)
            for label in sorted(named) if held[relation, column] else ():
                grade, but = _mismatch(label, named, held[relation, column])
                fault = f"{whose} compares {column!r} with {label!r}, {but}"
                fine = "The log holds every label that the config's SQL compares it with."
                yield Finding("sql_labels", grade, fault, fine, policy)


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
    rows = relation.database.run("tally", view=relation.view, label=column.sql, limit=MOST_LABELS)
    return (
        sorted(label for label, _ in rows if label is not None) if len(rows) < MOST_LABELS else []
    )


def _compared(relation: Relation, text: str) -> dict[str, set[str]]:
    """The texts that an expression holds each column equal or unequal to."""
    found = defaultdict[str, set[str]](set)

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(kind := node.get("type"), str) and kind in EQUALITIES:
            sides = node.get("children") or [node["left"], node["right"]]
            literals = [side.get("literal", {}) for side in sides]
            texts = {each["text"] for each in literals if each.get("kind") == "STRING"} - {""}
            for name, *fields in filter(None, (side.get("column_names") for side in sides)):
                if texts and not fields:
                    found[name] |= texts
        return node

    if "'" in text and not relation.column(text):
        [(tree,)] = relation.database.run("parse", expression=text)
        json.loads(tree, object_hook=note)
    return found
