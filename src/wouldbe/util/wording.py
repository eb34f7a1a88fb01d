"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable


def number(value: float | None, signed: bool = False, digits: int = 3) -> str:
    """Shows so many significant digits, without an exponent where one can be avoided."""
    if value is None or not math.isfinite(value):
        return "unknown"
    text = fixed(value, max(places_for(value, digits), 0), signed)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def places_for(size: float, digits: int) -> int:
    """The decimal places that show `size` to so many significant digits."""
    return digits - 1 - math.floor(math.log10(abs(size))) if size else 0


def fixed(value: float, places: int, signed: bool = False) -> str:
    """Negative `places` round to tens, hundreds and so on."""
    sign = "+" if signed and value else ""
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-6:
        text = f"{value:{sign}.3g}"
    elif abs(value) >= 1e6 and places < -2:
        power, suffix = (9, "B") if abs(value) >= 1e9 else (6, "M")
        text = fixed(value / 10**power, places + power, signed) + suffix
    else:
        text = f"{round(value, places) if value else 0:{sign},.{max(places, 0)}f}"
    return text.replace("-", "−")


def with_range(
    middle: float | None, low: float | None, high: float | None, signed: bool = True
) -> list[str]:
    """The three to two digits of the range's width, or more if an end would read as 0."""
    values = [n if n is not None and math.isfinite(n) else None for n in (middle, low, high)]
    (middle, low, high), size = values, max(abs(value or 0) for value in values)
    places = places_for(size, 3)
    if low is not None and high is not None and (width := high - low) > size * 1e-9:
        places = max(places_for(width, 2), places_for(middle or size, 2))
        places = min(places, places_for(width, 3))
    return [
        "" if n is None else fixed(n, places if round(n, places) else places_for(n, 1), signed)
        for n in values
    ]


def rough(total: float) -> str:
    """A projected total, to two digits."""
    return fixed(total, places_for(total, 2), signed=True)


def baseline_in_words(name: str, is_logger: bool, is_trial: bool) -> str:
    if not is_logger:
        return repr(name)
    return "the mix of all arms" if is_trial else "the current policy"


def percent(share: float | None) -> str:
    """Never rounds a small share to 0% or a large one to 100%."""
    if share is None or not math.isfinite(share):
        return "unknown"
    if 0 < share < 1e-4:
        return "<0.01%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return number(100 * share, digits=3 if 0.9 < share < 1 else 2) + "%"


def count(how_many: float, noun: str) -> str:
    return f"{how_many:,.0f} {noun}{'' if round(how_many) == 1 else 's'}"


def listing(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def by_clock(clock: str, message: str) -> str:
    """The message of a finding that takes an unmapped column for the time."""
    return (
        f"By the column {clock!r}: {message} If {clock!r} is the decisions' time, map it as "
        "`columns.time` first. If it is not, list it as a feature or leave it out of the log."
    )
