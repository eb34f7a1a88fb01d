"""The config: its keys, and how it is read."""

from wouldbe.config.loading import json_schema, load_config
from wouldbe.config.schema import LOGGER, Config, Decision, Metric, Policy, denominator

__all__ = [
    "LOGGER",
    "Config",
    "Decision",
    "Metric",
    "Policy",
    "denominator",
    "json_schema",
    "load_config",
]
