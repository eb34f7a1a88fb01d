"""What the config's SQL expressions read, and what to say when one fails on a row."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from wouldbe.errors import ConfigError
from wouldbe.logs.database import first_line
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation
from wouldbe.logs.rewriting import EQUALITIES
from wouldbe.util.private import private


def columns_read(relation: Relation, text: str) -> dict[str, set[str]]:
    """Finds the columns that a column's name or an expression reads, in DuckDB's parse tree.

    Each is spelt as `text` spells it, and comes with the texts that it is held equal or unequal to.
    """
    if relation.column(text):
        return {text: set()}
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

    [(tree,)] = relation.database.run("parse", expression=text)
    json.loads(tree, object_hook=note)
    return found


def log_columns_read(relation: Relation, text: str) -> set[str]:
    """The columns that `text` reads, spelt as the log spells them."""
    keys = {column_key(name) for name in columns_read(relation, text)}
    return {name for name in relation.types if column_key(name) in keys}


@contextmanager
def blaming_expressions() -> Iterator[None]:
    """Our own conversions never raise, so one that does is in the config's SQL."""
    try:
        yield
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        cause = private(f": {first_line(error)}")  # DuckDB quotes the cell
        remedy = "try_cast() or try() gives null in place of an error."
        message = f"A SQL expression of the config fails on some row{cause}. {remedy}"
        raise ConfigError(message) from None
