"""Keeps MLflow from migrating a database in place, which locks older versions out of it."""

from pathlib import Path
from urllib.parse import urlsplit

from wouldbe.errors import StoreError
from wouldbe.util.redaction import redact


def is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.split("+")[0] in ("sqlite", "postgresql", "mysql", "mssql")


def sqlite_file(uri: str) -> Path | None:
    from sqlalchemy import make_url

    if not uri.startswith("sqlite:") or (url := make_url(uri)).query.get("uri"):
        return None
    return Path(url.database).resolve() if url.database else None


def require_current_schema(uri: str) -> None:
    """Passes a server, a database of this MLflow's version, and one that MLflow has never used.

    It fails at once if the database is down, where MLflow would retry for 100 seconds.
    """
    if not is_database(uri) or ((file := sqlite_file(uri)) and not file.exists()):
        return
    import mlflow
    import sqlalchemy
    from alembic.migration import MigrationContext
    from mlflow.store.db.utils import _get_latest_schema_revision
    from mlflow.store.tracking.dbmodels.initial_models import Base

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        tables = set(sqlalchemy.inspect(connection).get_table_names())
        found = ", ".join(MigrationContext.configure(connection).get_current_heads())
    needed = _get_latest_schema_revision()  # type: ignore[no-untyped-call]
    if found != needed and (found or tables & set(Base.metadata.tables)):
        raise StoreError(
            f"The database {redact(uri)} has schema {found or 'unknown'}, and MLflow "
            f"{mlflow.__version__} needs {needed}. It is left as it is, since a migration would "
            "lock other versions of MLflow out. Set MLFLOW_TRACKING_URI to the address of its "
            "tracking server, or back it up and run `mlflow db upgrade` on it."
        )
