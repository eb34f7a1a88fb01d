"""Loads what a config names as "file.py:name" or "package.module:name"."""

import importlib
import sys
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from wouldbe.errors import ConfigError


def load_object(reference: str, folder: Path, key: str) -> Any:
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise ConfigError(f"{key}: write 'file.py:name' or 'module:name', not {reference!r}")
    try:
        if module.endswith(".py"):
            path = (folder / module).resolve()
            return getattr(_run_file(path, path.read_bytes()), name)
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise ConfigError(f"{key}: cannot load {reference!r}: {problem}") from error


@lru_cache(maxsize=64)
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Cached by content, so that a long-lived process sees edits."""
    module = ModuleType(f"wouldbe_user_{sha256(bytes(path) + source).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(path.parent))  # the file may import its neighbours
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    finally:
        sys.path.remove(str(path.parent))
        del sys.modules[module.__name__]  # so that its classes travel to workers by value
    return module


def load_estimator(setting: Any, folder: Path, key: str) -> Any:
    """The user's scikit-learn estimator, from itself or from a reference to it or to its maker."""
    found = load_object(setting, folder, key) if isinstance(setting, str) else setting
    if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")):
        found = found()
    if found is not None and not (hasattr(found, "fit") and hasattr(found, "get_params")):
        raise ConfigError(f"{key}: {setting!r} is not a scikit-learn estimator")
    return found
