"""The database of our own Prefect server, which may be one that the user has named."""

import asyncio
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from prefect.server.database import provide_database_interface
from prefect.server.database.alembic_commands import alembic_config
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import temporary_database_config
from sqlalchemy import Connection, inspect, make_url, text

from wouldbe.errors import StoreError
from wouldbe.runs.databases import ensure_database, sqlite_url
from wouldbe.util.redaction import redact


def prepare_database() -> None:
    """Creates or migrates Prefect's database. Raises `StoreError` if it is not ours."""
    url = make_url(provide_database_interface().database_config.connection_url)
    if url.get_backend_name() != "sqlite" or url.database in (None, ":memory:") or url.query:
        asyncio.run(_migrate_if_ours())
        return
    with ensure_database(Path(str(url.database)), _create):
        asyncio.run(_migrate_if_ours())


def _create(draft: Path) -> None:
    url = sqlite_url(draft, driver="sqlite+aiosqlite")
    with temporary_database_config(AioSqliteConfiguration(connection_url=url)):
        asyncio.run(provide_database_interface().create_db())


async def _migrate_if_ours() -> None:
    database = provide_database_interface()
    async with (await database.engine()).connect() as connection:
        if await connection.run_sync(_is_current):
            return
        if not await connection.run_sync(_is_ours):
            raise StoreError(
                f"The database {redact(database.database_config.connection_url)} belongs to "
                "another version of Prefect. It is left as it is, since a migration would lock "
                "that version out. Unset PREFECT_HOME or the database's URL, or back it up and "
                "run `prefect server database upgrade`."
            )
    await database.create_db()


def _is_current(connection: Connection) -> bool:
    settings = alembic_config()
    settings.set_main_option(
        "version_locations", str(provide_database_interface().orm.versions_dir).replace("%", "%%")
    )
    needed = ScriptDirectory.from_config(settings).get_heads()
    return set(MigrationContext.configure(connection).get_current_heads()) == set(needed)


def _is_ours(connection: Connection) -> bool:
    """A database is ours if it is empty, or has known our flow and no other."""
    tables = inspect(connection).get_table_names()
    if "flow" not in tables:
        return not tables
    return set(connection.scalars(text("select name from flow"))) == {"wouldbe"}
