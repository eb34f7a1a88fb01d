"""Vowpal Wabbit's DSJSON events as flat rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wouldbe.errors import DataError
from wouldbe.util.private import private

TELLING_EVENTS = 10  # so many in a row with Apprentice mode's costs are no coincidence
_has_event = re.compile(r'(?m)^\s*\{.*"(_label_cost|_multi|_skipLearn)"\s*:').search


def is_dsjson(text: str) -> bool:
    return text.lstrip().startswith(("{", "[")) and bool(_has_event(text))


def decisions(lines: Iterable[str], file: str, left_out: Counter[str]) -> Iterator[str]:
    """A JSON line for each decision. Checkpoints and other events are counted in `left_out`."""
    telling, all_imitate = 0, True
    for number, line in enumerate(lines, 1):
        try:
            event = None if line.lstrip().startswith("[") else json.loads(line)
            if (
                not event
                or event.get("_skipLearn")
                or ("RewardValue" in event and "a" not in event)
            ):
                left_out[file] += 1
                continue
            row, cost = _row(event), event["_label_cost"]
        except (ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
            cause = private(f"{type(error).__name__}: {error}", type(error).__name__)
            message = (
                f"Line {number} of {file} is not a whole contextual-bandit DSJSON event, with "
                f"_label_cost, a, p and c ({cause}). Mend or remove it."
            )
            raise DataError.of("files", message) from None
        # An apprentice is paid 1 for choosing the first action, which is the baseline's.
        imitates = cost == -(event["a"][0] == 1)
        telling = telling + (cost != -row["reward"]) if imitates else 0
        all_imitate &= imitates
        if telling >= TELLING_EVENTS:
            break
        yield json.dumps(row) + "\n"
    if telling >= TELLING_EVENTS or (telling and all_imitate):
        message = (
            f"{file} holds events from Personalizer's Apprentice mode, in which users saw the "
            "baseline's action and not the logged one. Use only events from Online mode."
        )
        raise DataError.of("files", message)


def _row(event: dict[str, Any]) -> dict[str, Any]:
    context = dict(event["c"])
    offered = context.pop("_multi", None)
    labels = [offered[place - 1].get("_tag", place) if offered else place for place in event["a"]]
    chances: dict[Any, float] = {}
    for label, chance in zip(labels, event["p"], strict=True):  # those that share a tag are one
        chances[label] = min(chances.get(label, 0) + chance, max(chance, 1))
    return {
        **dict(_flatten("c", context)),
        "id": event.get("EventId"),
        "time": event.get("Timestamp"),
        "action": labels[0],
        "propensity": chances[labels[0]],
        "reward": 0.0 - event.get("_original_label_cost", event["_label_cost"]),
        "weight": 1 / (1 - event.get("pdrop", 0)),
        **{f"p_{label}": p for label, p in chances.items()},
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
