"""Which MLflow store is used: the user's, or else the one embedded in the home."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from wouldbe.config import Config
from wouldbe.runs.databases import creating_database, sqlite_url
from wouldbe.runs.records import Record
from wouldbe.util.redaction import without_user

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_PORT = 5057  # links in Prefect rely on it, and MLflow's own 5000 is often taken
CLIENT_DEFAULTS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # its links include the URI's password
    # MLflow's own defaults wait minutes for a server that is down. We deliver later instead.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


def tracking_uri(home: Path) -> str:
    if configured := os.environ.get("MLFLOW_TRACKING_URI"):
        return configured
    return _embedded_uri(home)


def is_embedded(home: Path) -> bool:
    return tracking_uri(home) == _embedded_uri(home)


def server_address(home: Path) -> str | None:
    """Of the user's tracking server, if the store is one."""
    uri = tracking_uri(home)
    return without_user(uri).rstrip("/") if uri.startswith("http") else None


def artifact_root(home: Path) -> str | None:
    """A server chooses its own. A bare database would choose the working directory."""
    return (home / "mlartifacts").as_uri() if _is_database(tracking_uri(home)) else None


def connect(home: Path) -> "MlflowClient":
    import sqlalchemy
    from mlflow import MlflowClient

    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = tracking_uri(home)
    if is_embedded(home):
        with creating_database(home / "mlflow.db"):
            return MlflowClient(uri)
    if _is_database(uri) and not uri.startswith("sqlite"):
        # Fails at once if the database is down; MLflow would retry for 100 seconds.
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
    return MlflowClient(uri)


@contextmanager
def models_from(home: Path, config: Config) -> Iterator[None]:
    """Makes the config's `models:/` URIs refer to this home's store."""
    if not any(policy.mlflow for policy in config.policies.values()):
        yield
        return
    import mlflow

    connect(home)
    if is_store_chosen():
        yield
        return
    mlflow.set_tracking_uri(tracking_uri(home))
    try:
        yield
    finally:
        mlflow.set_tracking_uri(None)  # type: ignore[arg-type]


def is_store_chosen() -> bool:
    """Whether MLflow's global functions have been given a store."""
    import mlflow

    return bool(mlflow.is_tracking_uri_set())  # type: ignore[no-untyped-call]


def run_link(address: str, record: Record) -> str:
    """Opens on the report, if there is one."""
    path = f"experiments/{record.experiment_id}/runs/{record.run_id}"
    if record.has_result:
        path += "/artifacts/report.html"
    # Without the query, a fresh browser opens the GenAI view, which shows no runs.
    return f"{address}/#/{path}?workflowType=machine_learning"


def _is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.split("+")[0] in ("sqlite", "postgresql", "mysql", "mssql")


def _embedded_uri(home: Path) -> str:
    return sqlite_url(home / "mlflow.db")
