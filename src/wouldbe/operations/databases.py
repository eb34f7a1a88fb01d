"""Creates the SQLite databases of Prefect and MLflow in a home.

Left to themselves, both replay every migration they ever had, which takes seconds. The files
`empty_LIBRARY_VERSION.sql` hold the outcome, and are used for that very version only.
`.ci/dump-databases` writes them.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock


def sqlite_url(path: Path, driver: str = "sqlite") -> str:
    from sqlalchemy import URL

    return URL.create(driver, database=str(path)).render_as_string()


def dump_of(library: str) -> Path:
    return Path(__file__).with_name(f"empty_{library}_{version(library)}.sql")


@contextmanager
def creating_database(path: Path, library: str) -> Iterator[None]:
    """Guards the library's opening of its database, which may take many transactions.

    One process does it at a time, and what an interrupted creation left is thrown away.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(f"{path}.unfinished")
    with FileLock(f"{path}.lock"):
        if unfinished.exists():
            for suffix in ("", "-journal", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        if not path.exists():
            unfinished.touch()
            if (dump := dump_of(library)).exists():
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(dump.read_text("utf-8"))
        yield
        unfinished.unlink(missing_ok=True)
