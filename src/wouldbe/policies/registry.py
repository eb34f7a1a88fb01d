"""Finds and loads candidates that are MLflow models. Only they wait for MLflow's import."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from wouldbe.config import Config
from wouldbe.config.registered import NEVER, Registered, in_utc
from wouldbe.errors import ConfigError
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.inputs import inputs_for
from wouldbe.policies.mlflow_schema import require_current_schema
from wouldbe.policies.signatures import signed_inputs
from wouldbe.result import Look
from wouldbe.util.private import private
from wouldbe.util.redaction import describe, redact
from wouldbe.util.wording import listing

_MOVING = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<stage>(?!\d+$)[^/]+))")
_VERSION = re.compile(r"models:/(?P<name>[^/@]+)/(?P<version>\d+)")


@dataclass(frozen=True)
class LoadedModel:
    uri: str
    pyfunc: Any

    def __call__(self, inputs: Any) -> Any:
        output = self.pyfunc.predict(inputs)
        is_one_tensor = isinstance(output, dict) and len(output) == 1
        return next(iter(output.values())) if is_one_tensor else output

    def inputs(self, chunk: Chunk, frame: pd.DataFrame) -> Any:
        """Only what the model wants: by its signature, or else by what it was fitted on."""
        if (self.pyfunc.metadata.metadata or {}).get("learned_by") == "wouldbe":
            frame = frame.assign(
                **{n: _with_offsets(frame[n], t) for n, t in chunk.utc_times.items()}
            )
        if schema := self.pyfunc.metadata.get_input_schema():
            return signed_inputs(schema, chunk, frame)
        try:
            return inputs_for(self.pyfunc.get_raw_model(), chunk, frame)
        except NotImplementedError:
            return frame


def _with_offsets(local: pd.Series, utc: Any) -> pd.Series:
    """As text, the way the log wrote them. A learned policy would take a bare time for UTC."""
    minutes = (local - utc).dt.total_seconds() / 60
    offsets = {
        m: "{}{:02.0f}:{:02.0f}".format("+-"[int(m < 0)], *divmod(abs(m), 60))
        for m in minutes.dropna().unique()
    }
    return local.dt.strftime("%Y-%m-%d %H:%M:%S.%f") + minutes.map(offsets).astype("str")


@lru_cache(maxsize=32)
def load_model(uri: str) -> LoadedModel:
    import mlflow

    require_store_of(uri)
    try:
        return LoadedModel(uri, mlflow.pyfunc.load_model(uri))
    except (mlflow.MlflowException, OSError) as error:
        raise ConfigError(f"Cannot load the model {redact(uri)}: {describe(error)}") from error
    except Exception as error:  # unpickling runs the model's own code, which may raise anything
        cause = type(error).__name__ + private(f": {error}")
        message = f"Cannot load the model {redact(uri)}: {cause}.{version_advice(uri)}"
        raise ConfigError(message) from error


def located(uri: str, folder: Path) -> str:
    """A path starts at the config's folder or, if nothing is there, at the working directory."""
    path = folder / Path(uri).expanduser()
    return str(path) if not urlsplit(uri).scheme and path.exists() else uri


def version_advice(uri: str) -> str:
    """A sentence on the Python and the packages that the model was saved with, if ours differ."""
    import mlflow

    try:
        pinned = Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text("utf-8")
        flavour = mlflow.models.get_model_info(uri).flavors.get("python_function", {})
    except (mlflow.MlflowException, OSError):
        return ""
    differing = [
        f"{name} {then} (here {now})"
        for name, then in re.findall(r"^([\w.-]+)==([\w.+]+)", pinned, re.MULTILINE)
        if name != "mlflow" and (now := _installed(name)) != then
    ]
    # A pickled class holds bytecode, which another minor release cannot run.
    ours = python_version()
    if (theirs := flavour.get("python_version", ours)).split(".")[:2] != ours.split(".")[:2]:
        differing.insert(0, f"Python {theirs} (here {ours})")
    remedy = "Run wouldbe beside those versions, save it again, or give its choices as a `column`."
    return f" It was saved with {listing(differing)}. {remedy}" if differing else ""


def _installed(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "missing"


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


def with_registrations(config: Config, looks: Mapping[str, Sequence[Look]]) -> Config:
    """Marks each registry version of whose training the config says nothing, with its date.

    `looks` has each candidate's. A `trained_until` says nothing of this version if it has not
    moved since an earlier one.
    """
    policies = dict(config.policies)
    for name, earlier in looks.items() if config.columns.time else ():
        policy = policies[name]
        if policy.held_out or not policy.mlflow:
            continue
        if cut := in_utc(policy.trained_until):
            models = (e.model for e in earlier if e.model and (e.trained_until or NEVER) >= cut)
            if next(models, policy.mlflow) == policy.mlflow:
                continue
        if registered := _registered_at(policy.mlflow):
            dates = {"trained_until": None, "registered": max(registered, cut or NEVER)}
            policies[name] = Registered.model_validate(vars(policy) | dates)
    return config.model_copy(update={"policies": policies})


def _registered_at(uri: str) -> datetime | None:
    """When the version was registered. None if the URI is not a version in the registry."""
    if not (found := _VERSION.fullmatch(uri)):
        return None
    import mlflow

    require_store_of(uri)
    try:
        model = mlflow.MlflowClient().get_model_version(found["name"], found["version"])
    except mlflow.MlflowException as error:
        raise ConfigError(f"Cannot find {uri} in the model registry: {describe(error)}") from error
    return datetime.fromtimestamp(model.creation_timestamp / 1000, UTC)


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
