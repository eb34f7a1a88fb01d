"""Policies in MLflow's model format: loading candidates, and saving learned ones."""

import os
import re
import warnings
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
from mlflow.exceptions import MlflowException

from wouldbe.config import Config
from wouldbe.errors import ConfigError
from wouldbe.tracking.store import is_store_chosen, require_store_of
from wouldbe.util.redaction import describe

if TYPE_CHECKING:
    import pandas as pd

_MOVING = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<stage>(?!\d+$)[^/]+))")
_NEEDED_TO_PREDICT = ("cloudpickle", "numpy", "pandas", "scikit-learn")


def load_model(uri: str) -> "Callable[[pd.DataFrame], Any]":
    if uri.startswith(("models:", "runs:")) and not is_store_chosen():
        raise ConfigError(f"Set MLFLOW_TRACKING_URI to the MLflow store that holds {uri}.")
    require_store_of(uri)
    try:
        predict: Callable[[pd.DataFrame], Any] = mlflow.pyfunc.load_model(uri).predict
    except (MlflowException, OSError) as error:
        raise ConfigError(f"Cannot load the model {uri}: {describe(error)}") from error
    return predict


def resolve_models(config: Config, known: Mapping[str, str]) -> dict[str, str]:
    """For each of the config's model URIs, one that will always mean the same model."""
    uris = [policy.mlflow for policy in config.policies.values() if policy.mlflow]
    return {uri: known.get(uri) or _resolve(uri) for uri in uris}


def with_models(config: Config, models: Mapping[str, str]) -> Config:
    policies = {
        name: policy.model_copy(update={"mlflow": models[policy.mlflow]})
        for name, policy in config.policies.items()
        if policy.mlflow
    }
    return config.model_copy(update={"policies": config.policies | policies})


def _resolve(uri: str) -> str:
    if not (moving := _MOVING.fullmatch(uri)):
        return uri
    client, name, stage = mlflow.MlflowClient(), moving["name"], moving["stage"]
    try:
        if moving["alias"]:
            found = [client.get_model_version_by_alias(name, moving["alias"])]
        else:
            found = client.get_latest_versions(name, None if stage.lower() == "latest" else [stage])
    except MlflowException as error:
        raise ConfigError(f"Cannot find {uri} in the model registry: {describe(error)}") from error
    if not found:
        raise ConfigError(f"The model registry has no version that {uri} stands for.")
    return f"models:/{name}/{max(int(model.version) for model in found)}"


def save_policy(policy: Any, folder: Path) -> None:
    """As an MLflow model, which can be registered, served, or named as a candidate."""
    from mlflow.pyfunc.model import PythonModel

    # Else MLflow copies the working directory's pyproject.toml and uv.lock into the model.
    os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
    # Listing them saves MLflow many seconds of finding out in a subprocess.
    requirements = [f"{package}=={version(package)}" for package in _NEEDED_TO_PREDICT]
    with warnings.catch_warnings(action="ignore"):  # it asks for type hints, to read as a schema

        class Greedy(PythonModel):  # local, so that it is pickled along with the policy
            def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
                return policy.predict(model_input)

        mlflow.pyfunc.save_model(str(folder), python_model=Greedy(), pip_requirements=requirements)
