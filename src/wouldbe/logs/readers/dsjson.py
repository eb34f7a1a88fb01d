"""Vowpal Wabbit's DSJSON events as flat rows."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wouldbe.errors import DataError


def is_dsjson(line: str) -> bool:
    return line.lstrip().startswith("{") and any(
        f'"{key}"' in line for key in ("_label_cost", "RewardValue", "_multi")
    )


def decisions(lines: Iterable[str], file: str, left_out: Counter[str]) -> Iterator[str]:
    """A JSON line for each decision. Other events are counted in `left_out`."""
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
            if event.get("_skipLearn") or ("RewardValue" in event and "a" not in event):
                left_out[file] += 1
            else:
                yield json.dumps(_row(event)) + "\n"
        except (ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
            message = (
                f"Line {number} of {file} is not a whole contextual-bandit DSJSON event, with "
                f"_label_cost, a, p and c ({type(error).__name__}: {error}). Mend or remove it."
            )
            raise DataError.of("files", message) from None


def _row(event: dict[str, Any]) -> dict[str, Any]:
    context = dict(event["c"])
    offered = context.pop("_multi", None)
    labels = [offered[place - 1].get("_tag", place) if offered else place for place in event["a"]]
    if len(set(labels)) < len(labels):
        raise ValueError("two actions share a _tag")
    return {
        **dict(_flatten("c", context)),
        "id": event.get("EventId"),
        "time": event.get("Timestamp"),
        "action": labels[0],
        "propensity": event["p"][0],
        "reward": 0.0 - event.get("_original_label_cost", event["_label_cost"]),
        "weight": 1 / (1 - event.get("pdrop", 0)),
        **{f"p_{label}": p for label, p in zip(labels, event["p"], strict=True)},
        **{f"can_{label}": True for label in labels},
    }


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten(f"{name}_{key}", inner)
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            yield from _flatten(name if isinstance(inner, dict) else f"{name}_{place}", inner)
    else:
        yield name, value
