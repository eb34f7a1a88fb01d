"""Marks the log's own cells inside a message, so that only their owner sees them.

A message is composed with its marks in place. The terminal and `evaluate` reveal it. Whatever is
stored or sent, to the report, MLflow, Prefect or a notification, is concealed first.
"""

import re

_OPEN, _ELSE, _CLOSE = "\ufdd0", "\ufdd1", "\ufdd2"  # noncharacters, which Unicode keeps for this
_MARKED = re.compile(f"{_OPEN}([^{_ELSE}]*){_ELSE}([^{_CLOSE}]*){_CLOSE}")
_NO_MARKS = str.maketrans("", "", _OPEN + _ELSE + _CLOSE)


def private(text: str, otherwise: str = "") -> str:
    """`text` for the log's owner, and `otherwise` for everyone else."""
    shown, stand_in = (each.translate(_NO_MARKS) for each in (reveal(text), conceal(otherwise)))
    return f"{_OPEN}{shown}{_ELSE}{stand_in}{_CLOSE}"


def reveal(message: str) -> str:
    return _MARKED.sub(r"\1", message)


def conceal(message: str) -> str:
    """A message that was cut short inside a mark loses the rest."""
    return _MARKED.sub(r"\2", message).partition(_OPEN)[0]
