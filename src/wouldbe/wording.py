"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable


def number(value: float | None, signed: bool = False) -> str:
    """Three significant digits, without an exponent where one can be avoided."""
    if value is None or not math.isfinite(value):
        return "unknown"
    sign = "+" if signed else ""
    return format(value, f"{sign},.0f" if 100 <= abs(value) < 1e15 else f"{sign}.3g")


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def count(how_many: float, noun: str) -> str:
    return f"{how_many:,.0f} {noun}{'' if round(how_many) == 1 else 's'}"


def listing(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
