"""Holds a config's keys and values against the schema, in words its author can act on."""

import os
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wouldbe.config.problems import Place, Problem, nearest, suggestion
from wouldbe.config.schema import Columns, Config, Decision, Metric, Policy
from wouldbe.util.redaction import redact_fragment

SECTIONS: dict[str, type[BaseModel]] = {
    "at the top level": Config,
    "under columns": Columns,
    "under a metric": Metric,
    "under a policy": Policy,
    "under decision": Decision,
}
EXPECTED = {
    "string": "text (in quotes, if it starts with a bracket or holds a colon)",
    "list": "a list, such as [a, b]",
    "tuple": "a list, such as [0, 1]",
    "dict": "keys with values, such as {key: value}",
    "model": "keys with values, such as {key: value}",
    "float": "a plain number, such as 0.25",
    "int": "a whole number",
    "bool": "true or false",
    "time": "a length of time, such as 7d",
    "datetime": "a date or time, such as 2026-01-31",
}


def respelled(value: Any, annotation: Any, place: Place, problems: list[Problem]) -> Any:
    """A copy with unknown keys reported, then mended or dropped so that the rest can be checked."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, Mapping):
        return value
    for option in _options(annotation):
        if get_origin(option) is dict:
            inner = get_args(option)[1]
            return {k: respelled(v, inner, (*place, str(k)), problems) for k, v in value.items()}
        if isinstance(option, type) and issubclass(option, BaseModel):
            return _section(value, option, place, problems)
    return value


def _options(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _options(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _options(member)
    else:
        yield annotation


def _section(
    given: Mapping[Any, Any], model: type[BaseModel], place: Place, problems: list[Problem]
) -> dict[str, Any]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    names = [name for name, field in fields.items() if not field.exclude]
    section = {}
    for key, value in given.items():
        here, name = (*place, str(key)), key
        if key not in fields:
            homes = [where for where, other in SECTIONS.items() if key in other.model_fields]
            name = nearest(str(key), names)
            advice = [f"It belongs {' or '.join(homes)}."] if homes else []
            advice += [suggestion(str(key), names)] if name or not homes else []
            problems.append(Problem(here, " ".join(["unknown key.", *advice])))
            if homes or name is None or name in given:
                continue
        section[name] = respelled(value, fields[name].annotation, here, problems)
    return section


def invalid_values(error: ValidationError, content: Mapping[str, Any]) -> list[Problem]:
    """One problem a value, though each member of a union has its own complaint."""
    messages: dict[Place, list[str]] = {}
    for details in error.errors():
        messages.setdefault(_place(details, content), []).append(_message(details))
    parents = {place[:depth] for place in messages for depth in range(len(place))}
    return [
        Problem(place, _joined(found)) for place, found in messages.items() if place not in parents
    ]


def _place(details: ErrorDetails, content: Any) -> Place:
    """Pydantic's location, less the names it gives to the members of a union."""
    place: list[str | int] = []
    for key in details["loc"]:
        if isinstance(content, Mapping) and key in content:
            place.append(str(key))
        elif isinstance(content, list | tuple) and isinstance(key, int) and key < len(content):
            place.append(key)
        else:
            continue
        content = content[key]
    return (*place, details["loc"][-1]) if details["type"] == "missing" else tuple(place)


def _message(details: ErrorDetails) -> str:
    kind, value = details["type"], details["input"]
    if kind == "missing":
        return "missing, and required"
    if value is None:
        if details["loc"] and isinstance(details["loc"][-1], int):
            return "is empty. If it is the word null, put it in quotes"
        return "has no value. Give one, or remove the key"
    if kind == "too_short":
        return "needs at least one entry"
    if expected := EXPECTED.get(kind.partition("_")[0]) if _is_type_fault(kind) else None:
        return f"must be {expected}"
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return redact_fragment(message.rstrip("."))


def _is_type_fault(kind: str) -> bool:
    return kind.endswith(("_type", "_parsing", "_from_float"))


def _joined(messages: list[str]) -> str:
    first, *others = dict.fromkeys(messages)
    return ", or ".join([first, *(other.removeprefix("must be ") for other in others)]) + "."
