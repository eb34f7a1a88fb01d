"""Lets the config's SQL see local times, and labels as they were spelt."""

import json
import re
from collections.abc import Iterator
from typing import Any

from wouldbe.logs.database import Database, identifier
from wouldbe.logs.parts import column_key

Node = dict[str, Any]
EQUALITIES = "COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"
LIKES = "~~", "!~~", "~~*", "!~~*"
TEXT_FUNCTIONS = *LIKES, "starts_with", "ends_with", "contains", "lower", "upper", "trim", "concat"
_ends_with_offset = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$").search


def rewritten(
    database: Database, sql: str, spellings: dict[str, str], clocks: dict[str, str]
) -> str:
    """`spellings` and `clocks` name, by a column's key, the column that can stand in for it."""
    if not any(key in column_key(sql) for key in (*spellings, *clocks)):
        return sql
    changed = False

    def parsed(text: str) -> Any:
        return json.loads(database.run("parse", expression=text)[0][0])

    def visit(node: Node) -> None:
        nonlocal changed
        operands = list(_operands(node))
        texts = [each["literal"]["text"] for each in operands if _is_text(each)]
        times = [each for each in operands if _key(each) in clocks]
        function = node.get("function_name", "")
        target = node.get("type_expr", {}).get("type_name", "").lower()
        wants_text = function in TEXT_FUNCTIONS or target in ("varchar", "text", "string")
        wants_text |= bool(texts) and node.get("type") in EQUALITIES
        # These ask about the moment, which is the same in every zone.
        wants_moment = function.startswith("epoch") or "epoch" in texts or function == "timezone"
        wants_moment |= len(times) > 1 and (function in ("-", "date_diff") or "left" in node)
        wants_moment |= any(map(_ends_with_offset, texts)) or target == "timestamptz"
        for operand in operands:
            key, stand_in = _key(operand), None
            if key in spellings and wants_text:
                stand_in = identifier(spellings[key])
            elif key in clocks and not wants_moment:
                stand_in = identifier(clocks[key])
            elif key in clocks and function == "timezone" and texts != ["UTC"]:
                stand_in = f"{identifier(key)}::timestamptz"
            if stand_in:
                operand.clear()
                operand |= parsed(stand_in)["statements"][0]["node"]["select_list"][0]
                changed = True
            else:
                visit(operand)

    tree = parsed(sql)
    visit(tree)
    if not changed:
        return sql
    [(text,)] = database.run("unparse", tree=json.dumps(tree))
    return f"({text.removeprefix('SELECT ')})"


def _operands(value: Any) -> Iterator[Node]:
    """The nearest expressions below a node."""
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict) and "class" in inner:
            yield inner
        elif isinstance(inner, dict | list):
            yield from _operands(inner)


def _key(node: Node) -> str:
    return column_key(".".join(node.get("column_names", [])))


def _is_text(node: Node) -> bool:
    return bool(node.get("literal", {}).get("kind") == "STRING")
