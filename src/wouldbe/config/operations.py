"""How unattended runs are carried out."""

from wouldbe.config.base import Section, Text


class OperationSettings(Section):
    name: Text = "wouldbe"
    """The MLflow experiment."""
