"""Settings for large catalogues and continuous actions."""

from pydantic import PositiveFloat

from wouldbe.config.base import Section


class CatalogueSettings(Section):
    bandwidth: PositiveFloat | None = None
    """The kernel's width for a continuous action; by default chosen from the data."""
