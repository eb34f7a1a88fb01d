"""Turns any name into one that MLflow and file systems accept."""

import hashlib
import re

LONGEST = 60
_PLAIN = re.compile(r"\w([\w .-]*\w)?")
_MARKED = re.compile(r".*-[0-9a-f]{10}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:10]


def safe_name(name: str) -> str:
    """An ordinary name is kept. Others gain a hash of the original, so no two meet."""
    ordinary = len(name) <= LONGEST and _PLAIN.fullmatch(name) and not _MARKED.fullmatch(name)
    return name if ordinary else _marked(name)


def file_name(name: str) -> str:
    """As `safe_name`, and distinct on a file system that ignores case."""
    return safe_name(name) if name.isascii() and name == name.lower() else _marked(name)


def _marked(name: str) -> str:
    readable = re.sub(r"\W+", "_", name)[:LONGEST]
    return f"{readable}-{digest(name)}"
