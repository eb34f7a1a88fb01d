"""Settings for large catalogues, slates and continuous actions."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from wouldbe.config.base import Section, Text
from wouldbe.config.sources import Source


class Catalogue(Section):
    """A table with a row for each action, named in a column called as `columns.action` is."""

    source: Source
    features: list[Text] = []
    """Its columns that describe an action. The reward model shares their effects."""
    embedding: list[Text] = []
    """Its columns for `mips`: actions that agree on all of them form a category."""
    categories: PositiveInt | None = None
    """For an embedding that is a vector: how many categories k-means should make of it."""


class CatalogueSettings(Section):
    catalogue: Catalogue | None = None
    reward_depends_on: Literal["item", "above", "slate"] | None = None
    """For slates, what can move a position's reward: its own item, those above too, or any."""
    bandwidth: PositiveFloat | None = None
    """The kernel's half-width for a continuous action; by default chosen from the data."""
