"""Reads a config, and reports all that is wrong with it at once."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from wouldbe.config.schema import Config
from wouldbe.errors import ConfigError


def load_config(source: Config | Mapping[str, Any] | str | os.PathLike[str]) -> Config:
    if isinstance(source, Config):
        return source
    if not isinstance(source, Mapping):
        path = Path(source).resolve()
        source = {**yaml.safe_load(path.read_bytes()), "folder": path.parent}
    try:
        return Config.model_validate(source)
    except ValidationError as error:
        raise ConfigError(str(error)) from None
