"""Where the logs are and how to read them."""

from wouldbe.config.base import Section


class SourceSettings(Section):
    logs: str | list[str] | None = None
    """A file, folder or glob, or a list of them."""
