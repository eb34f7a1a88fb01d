"""Keeps passwords and tokens out of whatever is shown, stored or sent."""

import re
from typing import Any

HIDDEN = "***"
# A password that was never escaped may hold a slash or an at sign, so the last at sign ends it.
_USER = re.compile(r"://(?!/)(?:[^/@:]*:(?P<password>.*)|[^/]*)@")
_QUERY = re.compile(r"(?P<key>[?&][^?&=/]+=)(?P<value>[^&]*)")
_KEYWORD = re.compile(r"(?i)\b(password|pwd) ?=.*")
_SQL_SECRET = re.compile(r"(?i)\b(\w*(?:password|secret|token|key_id))\s+'(?:[^']|'')*'")
_URL = re.compile(r"\S+://\S+")


def redact(address: str) -> str:
    """An address without its user, password and query values."""
    if "://" not in address:
        return _KEYWORD.sub(rf"\1={HIDDEN}", address)
    return _QUERY.sub(rf"\g<key>{HIDDEN}", _USER.sub(f"://{HIDDEN}@", address))


def redact_fragment(text: str) -> str:
    """Like `redact`, for what may be only the tail of an address, cut inside its password."""
    return re.sub(r"^[^\s/]+@", f"{HIDDEN}@", redact(text))


def redact_urls(text: str) -> str:
    """Prose in which each URL is redacted."""
    return _URL.sub(lambda url: redact(url[0]), text)


def redact_document(value: Any) -> Any:
    """JSON data in which no text, be it an address or SQL, holds a credential."""
    if isinstance(value, dict):
        return {key: redact_document(each) for key, each in value.items()}
    if isinstance(value, list):
        return [redact_document(each) for each in value]
    if isinstance(value, str):
        return _SQL_SECRET.sub(rf"\1 '{HIDDEN}'", _KEYWORD.sub(rf"\1={HIDDEN}", redact_urls(value)))
    return value


def describe(error: BaseException) -> str:
    """An error's message, without credentials."""
    return redact_urls(str(error) or type(error).__name__)


def without_user(url: str) -> str:
    """A URL that still works as a link, for someone who has a password of their own."""
    return _USER.sub("://", url)


def holds_credential(address: str) -> bool:
    """Whether a URL spells out a password or a query value. ${NAME} only refers to one."""
    if "://" not in address:
        return False
    values = [user["password"] for user in _USER.finditer(address)]
    values += [query["value"] for query in _QUERY.finditer(address)]
    return any(value is not None and not value.startswith("${") for value in values)
