"""What is wrong with a config, and where."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from wouldbe.errors import ConfigError
from wouldbe.util.redaction import redact_fragment
from wouldbe.util.wording import count

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Problem(NamedTuple):
    place: Place
    message: str


def refusal(source: str, problems: Iterable[Problem], lines: Mapping[Place, int]) -> ConfigError:
    """One error that lists every problem, in the file's order."""
    found = [(_line(place, lines), place, message) for place, message in dict.fromkeys(problems)]
    listed = [
        f"  {f'line {line}, ' if line else ''}{dotted(place)}: {message}"
        for line, place, message in sorted(found, key=lambda entry: entry[0])
    ]
    return ConfigError("\n".join([f"{source} has {count(len(listed), 'problem')}:", *listed]))


def quoted(value: object) -> str:
    """The user's text, safe to print: no credentials and no control characters."""
    # In braces, a comma in a password cuts the rest of the URL loose as a key of its own.
    return repr(redact_fragment(str(value)))


def dotted(place: Place) -> str:
    parts = (
        f"[{key}]" if isinstance(key, int) else f".{key if key.isidentifier() else quoted(key)}"
        for key in place
    )
    return "".join(parts).removeprefix(".") or "the top level"


def nearest(name: str, names: Iterable[str]) -> str | None:
    folded = {known.casefold(): known for known in names}
    matches = get_close_matches(name.strip().casefold(), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def suggestion(name: str, names: Iterable[str]) -> str:
    known = list(names)
    if match := nearest(name, known):
        return f"Did you mean {quoted(match)}?"
    return f"Choose from {', '.join(map(quoted, known[:30]))}{', …' if known[30:] else '.'}"


def _line(place: Place, lines: Mapping[Place, int]) -> int:
    """Finds the line of the key or, if that is absent, of its section."""
    return next((lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in lines), 0)
