"""Finds and loads candidates that are MLflow models. Only they wait for MLflow's import."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from wouldbe.config import Config
from wouldbe.errors import ConfigError
from wouldbe.policies.mlflow_schema import require_current_schema
from wouldbe.util.redaction import describe

_MOVING = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<stage>(?!\d+$)[^/]+))")


@lru_cache(maxsize=32)
def load_model(uri: str) -> Callable[[Any], Any]:
    import mlflow

    require_store_of(uri)
    try:
        predict: Callable[[Any], Any] = mlflow.pyfunc.load_model(uri).predict
    except (mlflow.MlflowException, OSError) as error:
        raise ConfigError(f"Cannot load the model {uri}: {describe(error)}") from error
    return predict


def resolve_models(config: Config, known: Mapping[str, str]) -> dict[str, str]:
    """For each of the config's model URIs, one that will always mean the same model."""
    load_model.cache_clear()  # a folder or a store may hold another model by now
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
    import mlflow

    require_store_of(uri)
    client, name, stage = mlflow.MlflowClient(), moving["name"], moving["stage"]
    try:
        if moving["alias"]:
            found = [client.get_model_version_by_alias(name, moving["alias"])]
        else:
            found = client.get_latest_versions(name, None if stage.lower() == "latest" else [stage])
    except mlflow.MlflowException as error:
        raise ConfigError(f"Cannot find {uri} in the model registry: {describe(error)}") from error
    if not found:
        raise ConfigError(f"The model registry has no version that {uri} stands for.")
    return f"models:/{name}/{max(int(model.version) for model in found)}"


def is_in_store(model_uri: str) -> bool:
    return model_uri.startswith(("models:", "runs:"))


def require_store_of(model_uri: str) -> None:
    """Checks the databases that MLflow's global functions would open to find this model."""
    import mlflow

    if is_in_store(model_uri):
        if not is_store_chosen():
            raise ConfigError(
                f"Set MLFLOW_TRACKING_URI to the MLflow store that holds {model_uri}."
            )
        for uri in {mlflow.get_tracking_uri(), mlflow.get_registry_uri()}:
            require_current_schema(uri)


def is_store_chosen() -> bool:
    """Whether MLflow's global functions have been given a store."""
    import mlflow

    return bool(mlflow.is_tracking_uri_set())  # type: ignore[no-untyped-call]
